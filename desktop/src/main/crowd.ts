import type { CrowdState, Emit } from '../shared/api.js';
import type { BundledServer } from './bundled-server.js';
import { Utility } from './utility.js';

/** One crowd at a time, in a process of its own so that it does not delay the user's exchange. */
export class Crowd {
  readonly #utility = new Utility('crowd');
  #running: AbortController | undefined;

  constructor(
    private readonly server: BundledServer,
    private readonly emit: Emit,
  ) {}

  /** Resolves when the crowd has left. */
  async run(): Promise<void> {
    if (this.#running) throw new Error('A crowd is already at the server.');
    const { signal } = (this.#running = new AbortController());
    let state: CrowdState = { running: true, clients: 0, bytes: 0 };
    const show = (update: CrowdState): void => {
      this.emit('crowd', (state = update));
    };
    show(state);
    try {
      const { port, key, lost } = await this.server.endpoint();
      lost.addEventListener('abort', this.stop);
      await this.#utility.run({ port, key }, show, signal);
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      this.#utility.stop();
      this.#running = undefined;
      show({ ...state, running: false });
    }
  }

  readonly stop = (): void => {
    this.#running?.abort();
  };
}
