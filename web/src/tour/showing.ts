import type { Progress, Step } from 'mctiny';
import { type Order, READING_MS, type RigState } from '../../../lib/src/demo/terms.js';
import type { Host, Scene, Stop } from './scene.js';
import type { Conversation } from './visits.js';

export interface Screen {
  show(picture: HTMLElement): void;
  say(text: string): void;
  cue(label: string, press: () => void): void;
  /** The reports of the showing's exchange have grown. */
  record(steps: Step[], reports: Progress[]): void;
}

/** Orders go one at a time, so that none from an earlier showing can follow the next one's reset. */
let lastOrder: Promise<unknown> = Promise.resolve();
/** A reset waits for the earlier showing's client to fall silent. */
let lastVisit: Promise<unknown> = Promise.resolve();

function visiting<Result>(visit: Promise<Result>): Promise<Result> {
  lastVisit = Promise.allSettled([lastVisit, visit]);
  return visit;
}

/** One showing of a stop, which starts from a reset rig and ends with `signal`. */
export class Showing implements Scene {
  #hasRig = false;

  constructor(
    private readonly host: Host,
    private readonly screen: Screen,
    private readonly signal: AbortSignal,
  ) {}

  /** Resolves to the stop's verdict, or to nothing if this host cannot show it. */
  async play(stop: Stop): Promise<string | undefined> {
    await lastVisit;
    this.#hasRig = await this.host.hasRig();
    if (this.#hasRig) await this.order('reset');
    else if (stop.needs) return undefined;
    return stop.play(this);
  }

  async keyCheckOf(ticket: string): Promise<string | undefined> {
    return this.#hasRig ? this.host.keyCheckOf(ticket) : undefined;
  }

  show(picture: HTMLElement): void {
    if (!this.signal.aborted) this.screen.show(picture);
  }

  say(text: string): void {
    if (!this.signal.aborted) this.screen.say(text);
  }

  cue(label: string): Promise<void> {
    return new Promise((resolve) => {
      if (!this.signal.aborted) this.screen.cue(label, resolve);
    });
  }

  order(order: Order): Promise<RigState> {
    const state = lastOrder.then(() => {
      this.signal.throwIfAborted();
      return this.host.order(order);
    });
    lastOrder = state.catch(() => undefined);
    return state;
  }

  async watch(isOver: (state: RigState) => boolean): Promise<RigState> {
    for (;;) {
      const state = await this.order('read');
      if (isOver(state)) return state;
      await this.sleep(READING_MS);
    }
  }

  async converse(onBlock: (index: number) => void): Promise<Conversation> {
    const steps = await this.host.steps();
    const reports: Progress[] = [];
    const onProgress = (progress: Progress): void => {
      if (this.signal.aborted) return;
      reports.push(progress);
      this.screen.record(steps, reports);
      for (const { type, step } of progress.events) {
        if (type === 'answered' && steps[step]?.kind === 'block') onBlock(steps[step].index);
      }
    };
    this.signal.throwIfAborted();
    return visiting(this.host.converse(onProgress, this.signal));
  }

  download(onChunk: (chunk: Uint8Array) => void): Promise<void> {
    this.signal.throwIfAborted();
    return visiting(this.host.download(onChunk, this.signal));
  }

  /** It never resolves once the showing has ended. */
  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => {
      setTimeout(() => {
        if (!this.signal.aborted) resolve();
      }, ms);
    });
  }
}
