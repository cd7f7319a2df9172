// The streams that fetch uses: one request at a time on each, and a queue beyond a limit.
import { onAbort } from '../abort.js';
import { clearTimeout, holdTimer, setTimeout } from '../clock.js';
import { McTinyError } from '../errors.js';
import type { Stream } from '../stream/types.js';

export type OpenStream = (signal: AbortSignal | undefined) => Promise<Stream>;

const ignore = (): void => undefined;

export class Connection {
  /** It has carried a request before, so it may have died unnoticed since. */
  reused = false;
  draining = false;
  readonly #reader: ReadableStreamDefaultReader<Uint8Array>;
  readonly #writer: WritableStreamDefaultWriter<Uint8Array>;
  #next: Promise<ReadableStreamReadResult<Uint8Array>> | undefined;

  constructor(readonly stream: Stream) {
    this.#reader = stream.readable.getReader();
    this.#writer = stream.writable.getWriter();
  }

  /** Resolves to nothing at the end. */
  async read(): Promise<Uint8Array | undefined> {
    const next = this.#next ?? this.#reader.read();
    this.#next = undefined;
    return (await next).value;
  }

  /** Calls back when there is something for `read`: bytes, the end or an error. */
  watch(onReadable: () => void): void {
    (this.#next ??= this.#reader.read()).then(onReadable, onReadable);
  }

  write(bytes: Uint8Array): Promise<void> {
    return this.#writer.write(bytes);
  }

  /** In good order, so that the server logs no error. */
  close(): void {
    this.stream.unref();
    this.#writer.close().catch(ignore);
    this.#reader.releaseLock();
    this.stream.readable.pipeTo(new WritableStream()).catch(ignore);
  }
}

interface Idle {
  connection: Connection;
  until: number;
  timer: ReturnType<typeof setTimeout>;
}

export class Pool {
  /** The newest is last, and goes first, so that a surplus expires. */
  readonly #idle: Idle[] = [];
  readonly #waiting = new Set<() => void>();
  readonly #closing = new AbortController();
  #busy = 0;

  constructor(
    private readonly open: OpenStream,
    private readonly limit: number,
  ) {}

  get closed(): AbortSignal {
    return this.#closing.signal;
  }

  /** Every connection that is taken must be given back. A `fresh` one is opened for the purpose. */
  async take(signal: AbortSignal | undefined, fresh: boolean): Promise<Connection> {
    if (this.#busy < this.limit) this.#busy++;
    else await this.#turn(signal);
    try {
      this.closed.throwIfAborted();
      for (let idle = this.#idle.at(-1); idle; idle = this.#idle.at(-1)) {
        // A timer can be late, as after a long task or a laptop's sleep.
        if (fresh || Date.now() > idle.until) this.#retire(idle.connection);
        else return this.#wake(idle);
      }
      const connection = new Connection(await this.open(signal));
      void connection.stream.draining.then(() => {
        connection.draining = true;
        this.#retire(connection);
      }, ignore);
      return connection;
    } catch (error) {
      this.#passTurn();
      throw error;
    }
  }

  /** Keeps it for `idleMs`, closes it if that is 0, or aborts it if that is left out. */
  giveBack(connection: Connection, idleMs?: number): void {
    if (idleMs === undefined) connection.stream.abort();
    else if (idleMs <= 0 || connection.draining || this.closed.aborted) connection.close();
    else this.#keep(connection, idleMs);
    this.#passTurn();
  }

  /** Calls that wait fail as their turns come. */
  close(): void {
    this.#closing.abort(new McTinyError('CLOSED', 'The client is closed.'));
    for (const { connection } of [...this.#idle]) this.#retire(connection);
  }

  #keep(connection: Connection, idleMs: number): void {
    const retire = (): void => {
      if (this.#idle.includes(idle)) this.#retire(connection);
    };
    const idle = { connection, until: Date.now() + idleMs, timer: setTimeout(retire, idleMs) };
    holdTimer(idle.timer, false);
    this.#idle.push(idle);
    connection.reused = true;
    connection.stream.unref();
    connection.watch(retire);
  }

  #wake(idle: Idle): Connection {
    clearTimeout(idle.timer);
    this.#idle.splice(this.#idle.indexOf(idle), 1);
    idle.connection.stream.ref();
    return idle.connection;
  }

  #retire(connection: Connection): void {
    const idle = this.#idle.find((each) => each.connection === connection);
    if (idle) this.#wake(idle).close();
  }

  #turn(signal: AbortSignal | undefined): Promise<void> {
    return new Promise((resolve, reject) => {
      const forget = onAbort(signal, () => {
        this.#waiting.delete(go);
        reject(signal?.reason as Error);
      });
      const go = (): void => {
        forget();
        resolve();
      };
      this.#waiting.add(go);
    });
  }

  #passTurn(): void {
    const [next] = this.#waiting;
    if (next) this.#waiting.delete(next);
    else this.#busy--;
    next?.();
  }
}
