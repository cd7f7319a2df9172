import type { Impairment, Progress } from 'mctiny';

const SILENCE_MS = 2000;
const CHECK_MS = 250;

/** A silence that is less likely than this is not put down to loss. */
const LEAST_CHANCE = 1e-4;

/** Names the loss that the user chose, for as long as that alone could have caused the silence. */
export function blameLoss(
  { delayMs, loss }: Required<Impairment>,
  silentMs: number,
): string | undefined {
  // At its slowest, the client tries once a second, or once in two long round trips.
  const tries = Math.max(1, silentMs / (1000 + 2 * delayMs));
  if ((1 - (1 - loss) ** 2) ** tries < LEAST_CHANCE) return undefined;
  return `With ${Math.round(loss * 100)}% of packets lost each way, as you chose, replies can take a long time.`;
}

/** Notices when an exchange has waited two seconds longer than its added delay for any reply. */
export class SilenceWatch {
  readonly #timer: ReturnType<typeof setInterval>;
  #since = performance.now();
  #sent = 0;
  #answered = 0;

  /** `onSilence` is called again and again for as long as it lasts. */
  constructor(
    private readonly delayMs: number,
    onSilence: (silentMs: number) => void,
  ) {
    this.#timer = setInterval(() => {
      if (this.silent) onSilence(this.silentMs);
    }, CHECK_MS);
  }

  get sentAny(): boolean {
    return this.#sent > 0;
  }

  get answeredAny(): boolean {
    return this.#answered > 0;
  }

  get silentMs(): number {
    return performance.now() - this.#since;
  }

  get silent(): boolean {
    return this.#waiting && this.silentMs > SILENCE_MS + this.delayMs;
  }

  /** With every query answered, the wait is for the client's own key. */
  get #waiting(): boolean {
    return this.#sent === 0 || this.#sent > this.#answered;
  }

  hear({ events, answered }: Progress): void {
    const sent = this.#sent + events.filter(({ type }) => type === 'sent').length;
    const firstQuery = this.#sent === 0 && sent > 0;
    if (answered > this.#answered || firstQuery || !this.#waiting) this.#since = performance.now();
    this.#sent = sent;
    this.#answered = answered;
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#since = Infinity;
  }
}
