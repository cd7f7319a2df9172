// One request and its response, on one stream.
import { startTicking, stopTicking, type Ticking } from '../shared/clock.js';
import { clauseOf, McTinyError, timeoutError } from '../shared/errors.js';
import { ignore, onAbort } from '../shared/waiting.js';
import type { Head, ResponseParser } from './parser.js';
import type { HttpConnection } from './pool.js';
import { bytesOf, type HttpRequest, isSource } from './request.js';
import type { Chunks } from './response.js';

/** A body this small is read whether or not anyone wants it, which frees its stream. */
const READ_AHEAD_BYTES = 2 ** 16;
/** Under the 5 s of Node's servers. */
const DEFAULT_IDLE_MS = 4000;
const MAX_IDLE_MS = 60_000;
/** A request must not cross the server's own close. */
const IDLE_MARGIN_MS = 2000;

function idleTime({ headers }: Head): number {
  const hint = headers.find(([name]) => name.toLowerCase() === 'keep-alive')?.[1];
  const serverMs = 1000 * Number(/timeout=(\d+)/i.exec(hint ?? '')?.[1]);
  if (Number.isNaN(serverMs)) return DEFAULT_IDLE_MS;
  return Math.min(Math.max(serverMs - IDLE_MARGIN_MS, serverMs / 2), MAX_IDLE_MS);
}

export interface CallTerms {
  /** How long a reader waits while no byte moves either way. */
  patienceMs: number;
  /** The stream has lost its carrier, and the response has not begun. */
  onDetached(): void;
  /** The stream is free: to keep for `idleMs`, or to abort if that is left out. */
  giveBack(idleMs?: number): void;
}

export class Call implements Ticking {
  /** For a body whose reader is not waiting. */
  onAbort: (reason: unknown) => void = ignore;
  #onOver = ignore;
  /** Resolves once its stream is free. */
  readonly over = new Promise<void>((resolve) => (this.#onOver = resolve));
  #isSent = false;
  #isOver = false;
  #failure: { error: unknown } | undefined;
  #wake: (() => void) | undefined;
  #unreadBytes = 0;
  #movedBytes = 0;
  #stillTicks = 0;
  readonly #forgetSignal: () => void;

  constructor(
    private readonly request: HttpRequest,
    private readonly connection: HttpConnection,
    private readonly parser: ResponseParser,
    private readonly terms: CallTerms,
  ) {
    this.#forgetSignal = onAbort(request.signal, () => {
      this.fail(request.signal?.reason);
      this.onAbort(request.signal?.reason);
    });
  }

  /** Sends the request, and resolves once the response has begun. */
  async start(): Promise<Head> {
    const { connection, parser } = this;
    startTicking(this);
    connection.onChange = () => {
      this.#receive();
      if (!parser.message.head && !this.#isOver && !connection.endpoint.attached)
        this.terms.onDetached();
    };
    void this.#send();
    this.#receive();
    while (!parser.message.head) await this.#change();
    return parser.message.head;
  }

  /** What arrived before a failure comes before it. */
  async *body(): Chunks {
    const { message } = this.parser;
    while (message.parts.length > 0 || !message.complete) {
      if (message.parts.length === 0) await this.#change();
      const parts = message.parts.splice(0);
      this.#unreadBytes = 0;
      this.#receive();
      yield* parts;
    }
  }

  /** Gives up whatever is left of it. */
  fail(error: unknown): void {
    if (this.#isOver) return;
    this.#failure = { error };
    this.#end();
  }

  /** The same, unless the response is whole: then the request's body may still be on its way. */
  dropResponse(reason?: unknown): void {
    if (!this.parser.message.complete) this.fail(reason);
  }

  tick(): void {
    const { deliveredBytes, takenBytes } = this.connection.endpoint;
    const moved = deliveredBytes + takenBytes;
    this.#stillTicks = this.#wake && moved === this.#movedBytes ? this.#stillTicks + 1 : 0;
    this.#movedBytes = moved;
    const { patienceMs } = this.terms;
    if (1000 * this.#stillTicks < patienceMs) return;
    const missing = this.parser.message.head ? "more of its response's body" : 'response';
    this.fail(timeoutError(patienceMs, { text: `The server sent no ${missing}.` }));
  }

  #change(): Promise<void> {
    if (this.#failure) throw this.#failure.error;
    return new Promise((resolve) => (this.#wake = resolve));
  }

  #announce(): void {
    this.#wake?.();
    this.#wake = undefined;
  }

  async #send(): Promise<void> {
    try {
      // The server may have answered before it stopped reading, and `#receive` will find out.
      for await (const bytes of bytesOf(this.request))
        if (this.#isOver || !(await this.connection.write(bytes))) return;
      this.#isSent = true;
      this.#receive();
    } catch (cause) {
      const message = `The request's body failed: ${clauseOf(cause)}.`;
      this.fail(new McTinyError('INVALID_ARGUMENT', message, { cause }));
    }
  }

  #receive(): void {
    if (this.#isOver) return;
    const { connection, parser } = this;
    const { message } = parser;
    try {
      while (!message.complete && (this.#unreadBytes < READ_AHEAD_BYTES || !message.parts[0])) {
        const chunk = connection.endpoint.read();
        if (chunk === undefined && connection.error) throw connection.error;
        if (chunk === undefined) break;
        this.#unreadBytes += chunk?.length ?? 0;
        parser.feed(chunk);
        this.#announce();
      }
    } catch (error) {
      this.fail(error);
    }
    if (message.head && message.complete) this.#settle(message.head);
  }

  /** After an early success, the request's body still goes out for as long as the server reads. */
  #settle(head: Head): void {
    const { keepAlive } = this.parser.message;
    const { endpoint, error } = this.connection;
    if (this.#isSent) this.#end(keepAlive ? idleTime(head) : 0);
    else if (!keepAlive || head.status >= 300 || error || endpoint.read() !== undefined)
      this.#end();
  }

  #end(idleMs?: number): void {
    if (this.#isOver) return;
    this.#isOver = true;
    stopTicking(this);
    this.#forgetSignal();
    this.parser.free();
    const { body } = this.request;
    if (!this.#isSent && isSource(body)) body.cancel(this.#failure?.error).catch(ignore);
    this.#announce();
    this.terms.giveBack(idleMs);
    this.#onOver();
  }
}
