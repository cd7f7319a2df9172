import { Run } from './run.js';

/** About how long the packets of a replay take on screen. */
const DURATION_MS = 12_000;
const MIN_SLOWDOWN = 2;
const LONGEST_WAIT_MS = 1200;
/** A hidden tab gets no frames, and should not come back to a finished replay. */
const LONGEST_FRAME_MS = 100;

/** Feeds a finished run's own events to a new `Run`, slowly. */
export class Replay {
  readonly run: Run;
  readonly slowdown: number;
  #next = 0;
  #lastFrameMs: number | undefined;

  constructor(private readonly original: Run) {
    this.run = new Run(original.steps);
    const packetsMs = Math.max(1, original.nowMs - (original.keyReadyAtMs ?? 0));
    this.slowdown = Math.max(MIN_SLOWDOWN, Number((DURATION_MS / packetsMs).toPrecision(1)));
  }

  get over(): boolean {
    return this.#next === this.original.events.length;
  }

  advance(frameMs: number): void {
    const { run, original, slowdown } = this;
    const passedMs = Math.min(frameMs - (this.#lastFrameMs ?? frameMs), LONGEST_FRAME_MS);
    this.#lastFrameMs = frameMs;
    let event = original.events[this.#next];
    const endOfWaitMs = (event?.atMs ?? 0) - LONGEST_WAIT_MS / slowdown;
    run.nowMs = Math.max(run.nowMs + passedMs / slowdown, endOfWaitMs);
    for (; event && event.atMs <= run.nowMs; event = original.events[++this.#next]) {
      run.record(event);
    }
  }
}
