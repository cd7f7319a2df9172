// The streams that fetch keeps between calls, and how it leaves one whose server has gone.
import { McTinyError } from '../shared/errors.js';
import { Deadline, firstToOpen, ignore, onAbort, withDeadline } from '../shared/waiting.js';
import type { Endpoint, EndpointListener } from '../stream/endpoint.js';
import { resetError } from '../stream/faults.js';

/** After this much silence a stream is pinged, and after as much again a new one races it. */
export const DOUBT_MS = 400;

interface Idle {
  connection: HttpConnection;
  until: number;
  timer: Deadline;
}

export class StreamPool {
  /** The newest is last, and goes first, so that a surplus expires. */
  readonly #idle: Idle[] = [];
  #closed = false;

  constructor(
    private readonly open: (signal: AbortSignal) => Promise<HttpConnection>,
    private readonly timeoutMs: number,
  ) {}

  /** A kept stream that has been quiet for `trustMs` must first show that its server is there. */
  async take(signal: AbortSignal, trustMs: number): Promise<HttpConnection> {
    for (let idle = this.#idle.at(-1); idle; idle = this.#idle.at(-1)) {
      const connection = this.#wake(idle);
      // A timer can be late, as after a long task or a laptop's sleep.
      if (Date.now() > idle.until) connection.close();
      else if (Math.abs(Date.now() - connection.heardAt) < trustMs) return connection;
      else return this.#confirm(connection, signal);
    }
    return this.open(signal);
  }

  /** Keeps it for `idleMs`, closes it if that is 0, or aborts it if that is left out. */
  giveBack(connection: HttpConnection, idleMs?: number): void {
    connection.onChange = () => undefined;
    if (idleMs === undefined) connection.abort();
    else if (idleMs <= 0 || this.#closed) connection.close();
    else this.#keep(connection, idleMs);
  }

  /** Resolves to `doubted` once its server is heard, or to a new stream if that opens first. */
  async race(doubted: HttpConnection, signal: AbortSignal): Promise<HttpConnection> {
    const startedAt = Date.now();
    const { records } = doubted;
    let failure: unknown;
    const confirm = async (stopped: AbortSignal): Promise<Entrant> => {
      await withDeadline(this.timeoutMs, [stopped], (late) => doubted.ping(late));
      if (doubted.error || doubted.records === records) throw new Error('It is silent.');
      return { connection: doubted, close: () => undefined };
    };
    const replace = async (stopped: AbortSignal): Promise<Entrant> => {
      const connection = await this.open(stopped).catch((error: unknown) => {
        failure = error;
        throw error;
      });
      return { connection, close: connection.close.bind(connection) };
    };
    const { connection } = await firstToOpen(
      [confirm, replace],
      (way, stopped) => way(stopped),
      DOUBT_MS,
      signal,
    ).catch((error: unknown) => {
      throw failure ?? error;
    });
    // The others that have been quiet may well lead to the same server.
    if (connection !== doubted) this.#retire((each) => each.heardAt < startedAt);
    return connection;
  }

  close(): void {
    this.#closed = true;
    this.#retire(() => true);
  }

  async #confirm(kept: HttpConnection, signal: AbortSignal): Promise<HttpConnection> {
    let connection: HttpConnection | undefined;
    try {
      return (connection = await this.race(kept, signal));
    } finally {
      if (connection !== kept) kept.close();
    }
  }

  #keep(connection: HttpConnection, idleMs: number): void {
    const retire = (): void => {
      this.#retire((each) => each === connection);
    };
    const timer = new Deadline(idleMs, retire).hold(false);
    this.#idle.push({ connection, until: Date.now() + idleMs, timer });
    connection.isReused = true;
    connection.endpoint.hold(false);
    connection.onChange = () => {
      if (!connection.isFit()) retire();
    };
    connection.onChange();
  }

  #wake(idle: Idle): HttpConnection {
    const { connection } = idle;
    idle.timer.cancel();
    this.#idle.splice(this.#idle.lastIndexOf(idle), 1);
    connection.onChange = () => undefined;
    connection.endpoint.hold(true);
    return connection;
  }

  #retire(isUnwanted: (connection: HttpConnection) => boolean): void {
    for (const idle of this.#idle.filter(({ connection }) => isUnwanted(connection)))
      this.#wake(idle).close();
  }
}

interface Entrant {
  connection: HttpConnection;
  close(): void;
}

/** Moves a request that is safe to repeat away from a server that has frozen or gone. */
export class Standby {
  readonly #timer: Deadline | undefined;
  #racing: AbortController | undefined;
  #replacement: HttpConnection | undefined;

  /** A slow handler is no fault: its server still answers a ping. */
  constructor(
    private readonly pool: StreamPool,
    private readonly connection: HttpConnection,
  ) {
    const { records, endpoint, isReused } = connection;
    if (!isReused) return;
    this.#timer = new Deadline(DOUBT_MS, () => {
      if (connection.records === records && endpoint.arrivingBytes === 0) this.race();
    });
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
    this.#timer?.cancel();
    this.#racing?.abort();
    this.take()?.close();
  }
}

/** A stream that carries one request at a time, and what is known of its health. */
export class HttpConnection implements EndpointListener {
  /** Set by whoever has it: there may be something to read, or it has lost its carrier or failed. */
  onChange = ignore;
  /** It has carried a request before, so it may have died unnoticed since. */
  isReused = false;
  isDraining = false;
  error: McTinyError | undefined;
  /** On the calendar, which counts a machine's sleep. */
  heardAt = Date.now();
  records = 0;
  #onNews = ignore;

  constructor(readonly endpoint: Endpoint) {
    endpoint.listen(this);
  }

  /** Whether the server ended it before any handler had it. A stream that runs is warned first. */
  get wasTurnedAway(): boolean {
    const { code, reason } = this.error ?? {};
    return code === 'STREAM_REFUSED' || (reason === 'CLOSING' && this.records === 1);
  }

  /** Whether a request may go on it. Anything that a server sends between responses spoils it. */
  isFit(): boolean {
    const { endpoint } = this;
    if (!endpoint.attached) return false;
    return !this.isReused || (!this.isDraining && endpoint.read() === undefined);
  }

  readable(): void {
    this.onChange();
  }

  detached(): void {
    this.onChange();
  }

  draining(): void {
    this.isDraining = true;
    this.onChange();
  }

  heard(): void {
    this.heardAt = Date.now();
    this.records++;
    this.#onNews();
  }

  failed(error: McTinyError): void {
    this.error = error;
    this.#onNews();
    this.onChange();
  }

  /** Resolves when the server is heard, the stream fails or the signal fires. */
  ping(signal: AbortSignal): Promise<void> {
    this.endpoint.ping();
    return new Promise((resolve) => {
      const forget = onAbort(signal, resolve);
      this.#onNews = () => {
        forget();
        resolve();
      };
    });
  }

  /** Resolves to whether the stream took it. */
  write(bytes: Uint8Array): Promise<boolean> {
    return new Promise((resolve) => {
      this.endpoint.write(bytes, (error) => {
        resolve(!error);
      });
    });
  }

  /** In good order if it can, so that the server logs no error. */
  close(): void {
    const { endpoint } = this;
    this.onChange = () => {
      if (endpoint.read() || !endpoint.attached) this.abort();
    };
    endpoint.hold(false);
    endpoint.end(ignore);
    this.onChange();
  }

  abort(error = new McTinyError('ABORTED', 'The stream was aborted.')): void {
    this.endpoint.hold(false);
    this.endpoint.abort('ABORTED', error);
  }
}
