import { concatenate } from '../shared/bytes.js';
import { clearTimeout, setTimeout } from '../shared/clock.js';
import type { PacketEvent, Progress } from './types.js';

const FRAME_MS = 16;

/** Into one buffer, since a worker would be slow to hand over a thousand. */
function copyDatagrams(events: PacketEvent[]): void {
  const all = concatenate(events.flatMap(({ datagram }) => datagram ?? []));
  let at = 0;
  for (const event of events) event.datagram = all.subarray(at, (at += event.bytes));
}

/** Gathers the core's events into one report per frame. */
export class ProgressReporter {
  #events: PacketEvent[] = [];
  #answered = 0;
  #keyReady = false;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly total: number,
    private readonly elapsedMs: () => number,
    private readonly onProgress: ((progress: Progress) => void) | undefined,
    private readonly onError: (error: unknown) => void,
    private readonly captureDatagrams: boolean,
  ) {}

  record(event: Omit<PacketEvent, 'atMs' | 'bytes'>, datagram: Uint8Array): void {
    if (!this.onProgress) return;
    if (event.type === 'answered') this.#answered++;
    const captured = this.captureDatagrams && { datagram };
    this.#events.push({ ...event, bytes: datagram.length, atMs: this.elapsedMs(), ...captured });
    this.#schedule();
  }

  keyIsReady(): void {
    this.#keyReady = true;
    if (this.onProgress) this.#schedule();
  }

  /** Reports what is still unreported, now. */
  flush(): void {
    if (this.#timer === undefined) return;
    this.stop();
    const events = this.#events;
    this.#events = [];
    if (this.captureDatagrams) copyDatagrams(events);
    try {
      this.onProgress?.({
        answered: this.#answered,
        total: this.total,
        keyReady: this.#keyReady,
        elapsedMs: this.elapsedMs(),
        events,
      });
    } catch (error) {
      this.onError(error);
    }
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  #schedule(): void {
    this.#timer ??= setTimeout(() => {
      this.flush();
    }, FRAME_MS);
  }
}
