// Gets one request to a server that answers, and never runs it twice unless that is harmless.
import { performance } from '../shared/clock.js';
import { diagnose } from '../shared/diagnostics.js';
import { type ErrorCode, McTinyError, timeoutError, unknownOutcome } from '../shared/errors.js';
import { ignore, Semaphore, withDeadline } from '../shared/waiting.js';
import { Call } from './call.js';
import type { Head, StartParser } from './parser.js';
import { DOUBT_MS, type HttpConnection, Standby, StreamPool } from './pool.js';
import { type HttpRequest, isSource } from './request.js';

/** Only these go again once they may have arrived: anyone on the path can make a stream look lost. */
const SAFE_METHODS = ['GET', 'HEAD', 'OPTIONS'];
/** A new stream that ends so was ended by its handler, and the next would fare no better. */
const DELIBERATE: readonly unknown[] = ['ABORTED', 'HANDLER_FAILED', 'INCOMPLETE_RESPONSE'];
const CUT_OFF: readonly ErrorCode[] = ['STREAM_RESET', 'NOT_AUTHORIZED', 'TIMEOUT'];
const MAX_STREAMS_TRIED = 4;
/** As in Node's `fetch`. */
const LEAST_PATIENCE_MS = 300_000;

export interface DispatcherOptions {
  maxStreams: number;
  timeoutMs: number;
  hasReplicas: boolean;
  serverName: string;
  open: (signal: AbortSignal) => Promise<HttpConnection>;
  loadParser(signal: AbortSignal): Promise<StartParser>;
}

/** Of a call of `fetch`, across its redirects. */
export interface Fate {
  mayHaveRun: boolean;
}

const isSafe = ({ method, body }: HttpRequest): boolean =>
  SAFE_METHODS.includes(method) && !isSource(body);

export class Dispatcher {
  readonly #pool: StreamPool;
  readonly #turns: Semaphore;
  readonly #closing = new AbortController();
  /** Calls that have their turn, and no stream yet. */
  #seeking = 0;

  constructor(private readonly options: DispatcherOptions) {
    this.#pool = new StreamPool(options.open, options.timeoutMs);
    this.#turns = new Semaphore(options.maxStreams);
  }

  /** Resolves once the response has begun. */
  async send(request: HttpRequest, fate: Fate): Promise<[Call, Head]> {
    // A stream's server may have frozen a moment ago. With another to go to, it pays to ask each time.
    const trustMs = isSafe(request) ? Infinity : this.options.hasReplicas ? 0 : DOUBT_MS;
    const [first, startParser] = await this.#admit(request, trustMs);
    const leave = this.#turns.release.bind(this.#turns);
    try {
      let connection = first;
      for (let tried = 1; ; tried++) {
        const result = await this.#try(request, connection, startParser, tried, fate);
        if (Array.isArray(result)) {
          void result[0].over.then(leave);
          return result;
        }
        connection = result ?? (await this.#wait(request, Infinity, this.options.open));
      }
    } catch (error) {
      leave();
      throw error;
    }
  }

  /** The calls that have streams end as those do. */
  close(): void {
    this.#closing.abort(new McTinyError('CLOSED', 'The client is closed.'));
    this.#pool.close();
  }

  #wait<T>(
    { signal }: HttpRequest,
    timeoutMs: number,
    task: (stopped: AbortSignal) => Promise<T>,
  ): Promise<T> {
    const closed = this.#closing.signal;
    return withDeadline(timeoutMs, [signal, closed], task).catch((error: unknown) => {
      closed.throwIfAborted();
      throw error;
    });
  }

  /** Waits for a turn and a stream. Without a queue, the client's own deadlines say more. */
  #admit(request: HttpRequest, trustMs: number): Promise<[HttpConnection, StartParser]> {
    const { options } = this;
    const [isQueued, startedAt] = [!this.#turns.hasRoom, performance.now()];
    return this.#wait(request, isQueued ? options.timeoutMs : Infinity, async (signal) => {
      let queuedMs: number | undefined;
      let connection: HttpConnection | undefined;
      try {
        await this.#turns.acquire(signal);
        queuedMs = performance.now() - startedAt;
        // It loads while the stream opens.
        const parser = options.loadParser(signal);
        parser.catch(ignore);
        this.#seeking++;
        connection = await this.#pool.take(signal, trustMs).finally(() => this.#seeking--);
        return [connection, await parser];
      } catch (error) {
        if (connection) this.#pool.giveBack(connection, 0);
        if (queuedMs !== undefined) this.#turns.release();
        throw signal.aborted ? this.#timeoutInQueue(queuedMs) : error;
      }
    });
  }

  /** `queuedMs` is left out for a call that never got its turn. */
  #timeoutInQueue(queuedMs: number | undefined): McTinyError {
    const { timeoutMs, maxStreams } = this.options;
    const cause =
      queuedMs === undefined && this.#seeking === 0
        ? 'Read or cancel their responses, or raise maxFetchStreams.'
        : 'Meanwhile the server accepted no new stream.';
    const text = `It waited ${Math.round(queuedMs ?? timeoutMs)} ms behind other calls of fetch, which run ${maxStreams} at a time. ${cause}`;
    return timeoutError(timeoutMs, { text, reason: 'QUEUED' });
  }

  /** If the request must go again, this resolves to the stream for that, or to nothing. */
  async #try(
    request: HttpRequest,
    connection: HttpConnection,
    startParser: StartParser,
    tried: number,
    fate: Fate,
  ): Promise<[Call, Head] | HttpConnection | undefined> {
    const isLast = tried >= MAX_STREAMS_TRIED;
    if (request.signal?.aborted || (!connection.isFit() && !isLast)) {
      this.#pool.giveBack(connection, 0);
      request.signal?.throwIfAborted();
      return undefined;
    }
    const mayRepeat = isSafe(request) && !isLast;
    const standby = mayRepeat ? new Standby(this.#pool, connection) : undefined;
    const call = new Call(request, connection, startParser(request.method === 'HEAD'), {
      patienceMs: Math.max(LEAST_PATIENCE_MS, this.options.timeoutMs),
      onDetached: () => standby?.race(),
      giveBack: (idleMs) => {
        this.#pool.giveBack(connection, idleMs);
      },
    });
    try {
      const head = await call.start();
      fate.mayHaveRun = true;
      return [call, head];
    } catch (error) {
      fate.mayHaveRun ||= !connection.wasTurnedAway;
      if (!(error instanceof McTinyError)) throw error;
      const retry = { type: 'fetch', server: this.options.serverName, error } as const;
      if (connection.wasTurnedAway) {
        if (isLast || isSource(request.body)) throw error;
        diagnose('retry', retry);
        return undefined;
      }
      const isStale = connection.isReused || connection.isDraining;
      const isLost =
        error.code === 'STREAM_RESET' && (isStale || !DELIBERATE.includes(error.reason));
      if (mayRepeat && isLost) {
        diagnose('retry', retry);
        return standby?.take();
      }
      throw !SAFE_METHODS.includes(request.method) && CUT_OFF.includes(error.code)
        ? unknownOutcome(error, error.reason ?? error.code)
        : error;
    } finally {
      standby?.close();
    }
  }
}
