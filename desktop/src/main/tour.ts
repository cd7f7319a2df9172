// The processes behind the tour. They share nothing with the rest of the app.
import { rmSync } from 'node:fs';
import type { Order } from '../../../lib/src/demo/terms.js';
import type { Emit } from '../shared/api.js';
import type { Jobs } from '../shared/jobs.js';
import { Utility } from './utility.js';

export class Tour {
  readonly #rig = new Utility('rig');
  readonly #visitor = new Utility('visitor');
  #lastOrder: Promise<unknown> = Promise.resolve();
  #lastVisit: Promise<unknown> = Promise.resolve();
  #visiting: AbortController | undefined;

  constructor(
    private readonly folder: string,
    private readonly emit: Emit,
  ) {}

  order(order: Order, ticket?: string): Promise<Jobs['rig']['result']> {
    const answer = this.#lastOrder.then(() =>
      this.#rig.run({ folder: this.folder, order, ticket }),
    );
    this.#lastOrder = answer.catch(() => undefined);
    return answer;
  }

  /** Ends the visit before it. */
  visit(wants: Jobs['visitor']['input']['wants']): Promise<Jobs['visitor']['result']> {
    this.endVisit();
    const { signal } = (this.#visiting = new AbortController());
    const result = this.#lastVisit.then(async () => {
      const { address, key } = await this.order('read');
      const report = (update: Jobs['visitor']['update']): void => {
        this.emit('visit', update);
      };
      return this.#visitor.run({ address, key, wants }, report, signal);
    });
    this.#lastVisit = result.catch(() => undefined);
    return result;
  }

  readonly endVisit = (): void => {
    this.#visiting?.abort();
  };

  stop(): void {
    this.#visitor.stop();
    this.#rig.stop();
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }
}
