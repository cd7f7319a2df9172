// Moves a request that is safe to repeat away from a server that has frozen or gone.
import { clearTimeout, setTimeout } from '../shared/clock.js';
import { resetError } from '../stream/faults.js';
import type { HttpConnection } from './connection.js';
import { DOUBT_MS, type StreamPool } from './pool.js';

export class Standby {
  readonly #timer: ReturnType<typeof setTimeout> | undefined;
  #racing: AbortController | undefined;
  #replacement: HttpConnection | undefined;

  /** A slow handler is no fault: its server still answers a ping. */
  constructor(
    private readonly pool: StreamPool,
    private readonly connection: HttpConnection,
  ) {
    const { records, endpoint, isReused } = connection;
    if (!isReused) return;
    this.#timer = setTimeout(() => {
      if (connection.records === records && endpoint.arrivingBytes === 0) this.race();
    }, DOUBT_MS);
  }

  /** Resets the stream if another opens before its server is heard. */
  race(): void {
    if (this.#racing) return;
    const { signal } = (this.#racing = new AbortController());
    const settle = (winner?: HttpConnection): void => {
      this.#racing = undefined;
      if (!winner || winner === this.connection) return;
      if (signal.aborted) {
        winner.close();
        return;
      }
      this.#replacement = winner;
      this.connection.abort(resetError('CARRIER_LOST'));
    };
    this.pool.race(this.connection, signal).then(settle, () => {
      settle();
    });
  }

  take(): HttpConnection | undefined {
    const replacement = this.#replacement;
    this.#replacement = undefined;
    return replacement;
  }

  close(): void {
    clearTimeout(this.#timer);
    this.#racing?.abort();
    this.take()?.close();
  }
}
