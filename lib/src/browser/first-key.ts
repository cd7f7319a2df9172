import { discard, type OneTimeKey } from '../client/one-time-key.js';
import { clearTimeout, setTimeout } from '../shared/clock.js';

/** A secret that nobody has asked for does not stay long. */
const KEEP_MS = 60_000;

/** A page's first one-time key, made while the server's key is still downloading. */
export class FirstKey {
  #key: Promise<OneTimeKey> | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #over = false;

  prepare(make: () => Promise<OneTimeKey>): void {
    if (this.#over || this.#key) return;
    const key = (this.#key = make());
    key.catch(() => void this.take());
    this.#timer = setTimeout(() => {
      discard(this.take() ?? key);
    }, KEEP_MS);
  }

  take(): Promise<OneTimeKey> | undefined {
    const key = this.#key;
    this.#key = undefined;
    this.#over = true;
    clearTimeout(this.#timer);
    return key;
  }
}
