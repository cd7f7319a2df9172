// A session: it sends requests, queues those that the core's slots cannot take yet, and gives
// streams their openings. A request that was never sent is safe to send elsewhere, so none goes to
// a server that may be gone.
import type { Core } from '../engine/core.js';
import type { DueQueries, Query } from '../engine/handshake.js';
import type { SessionState } from '../engine/session.js';
import type { Opening } from '../engine/stream.js';
import { type Bytes, bytesArgument, fromHex, wipe } from '../shared/bytes.js';
import { diagnose } from '../shared/diagnostics.js';
import {
  abortError,
  mayHaveRunError,
  McTinyError,
  timeoutError,
  unknownOutcome,
} from '../shared/errors.js';
import { Deadline, Line } from '../shared/waiting.js';
import type { OpeningSource, StreamRoute } from '../stream/opener.js';
import { isRelay, nameOf } from '../transport/route.js';
import type { Machine, RouteSet } from '../transport/route-set.js';
import type { Network } from './platform.js';
import type { Silence } from './silence.js';
import { expiredError, requestCause, sessionLostError } from './timeouts.js';
import type { Stats } from './types.js';

const MAX_WAITING = 65_536;
/** After an outage, the old session's route may come back a little later than a new one. */
const LAST_CHANCE_MS = 500;

export interface RequestTerms {
  signal: AbortSignal | undefined;
  timeoutMs: number;
  /** Whether a replayable server may have run it, on an earlier session. */
  mayHaveRun?: boolean;
}

interface Request {
  payload: Bytes;
  terms: RequestTerms;
  slot?: number | undefined;
  /** Whether the calendar said, when it was made, that the session had expired. */
  doubtful: boolean;
  deadline: Deadline;
  resolve(reply: Uint8Array): void;
  reject(error: unknown): void;
}

export class LiveSession implements Machine, OpeningSource {
  readonly streamRoute: StreamRoute;
  isOpen = true;
  /** Whether the server has said that its requests may run twice. Unknown until a ping is answered. */
  replayable: boolean | undefined;
  readonly #routes: RouteSet;
  readonly #waiting = new Line<Request>();
  /** By slot. A Map's discarded tables would keep finished requests from the young collector. */
  readonly #inFlight: (Request | undefined)[] = [];
  #slotsInUse = 0;
  #pingSlot: number | undefined;
  #lastChance: Deadline | undefined;
  /** That of the latest reply. */
  #route: number | undefined;

  /** Takes over `state` and the network's routes. */
  constructor(
    readonly core: Core,
    readonly state: SessionState,
    { routes, streams }: Network,
    readonly silence: Silence,
    readonly stats: Stats,
    readonly serverFingerprint: string,
  ) {
    if (state.isReplayable) this.replayable = true;
    this.streamRoute = { ...streams, core, source: this };
    this.#routes = routes;
    routes.attach(this);
  }

  request(given: unknown, terms: RequestTerms): Promise<Uint8Array> {
    return new Promise((resolve, reject) => {
      this.#checkOpen();
      const payload = bytesArgument('payload', given);
      const end = (aborted?: AbortSignal): void => {
        if (aborted) this.#reject(request, abortError(aborted));
        else this.#timeOut(request);
        this.#routes.pump();
      };
      const deadline = new Deadline(terms.timeoutMs, end, terms.signal);
      const doubtful = this.silence.mayHaveExpired;
      const request: Request = { payload, terms, doubtful, deadline, resolve, reject };
      const refusal = this.#refusalOf(request);
      if (refusal) {
        this.#reject(request, refusal);
        return;
      }
      const goesNow = this.#waiting.size === 0 && this.replayable !== undefined;
      if (goesNow && this.#hasFreeSlot() && this.#mayGo(request)) this.#submit(request);
      else this.#waiting.add(request);
      this.#routes.pumpSoon();
    });
  }

  ping(): void {
    if (!this.isOpen) return;
    this.state.ping();
    this.#routes.pump();
  }

  /** A new exchange has worked while this session stayed silent, so its requests end. */
  abandon(): void {
    if (!this.silence.silent) return;
    const error = sessionLostError(this.silence.serverName);
    for (const request of this.#unanswered())
      if (!this.#isStranded(request)) this.#reject(request, error);
    this.#lastChance?.cancel();
    this.#lastChance = new Deadline(LAST_CHANCE_MS, () => {
      if (this.silence.silent) this.fail(error);
      this.#routes.pump();
    });
  }

  save(): Bytes {
    this.#checkOpen();
    return this.state.save(fromHex(this.serverFingerprint), this.silence.dates);
  }

  createOpening(withService: boolean): Opening {
    this.#checkOpen();
    return this.state.createOpening(withService);
  }

  renewAfterOpening(renewal: Bytes): void {
    if (this.isOpen) this.state.renewAfterOpening(renewal);
    this.silence.heard();
  }

  close(): void {
    this.isOpen = false;
    this.#routes.close();
    this.#lastChance?.cancel();
    const error = new McTinyError('CLOSED', 'The session was closed before the reply came.');
    for (const request of this.#unanswered()) this.#reject(request, error);
    this.state.free();
  }

  next(now: number): DueQueries {
    this.#fillSlots();
    const due = this.state.nextQueries(now);
    for (const query of due.queries) if (query.silent) this.#noteSilence(query);
    return this.silence.withProbe(due);
  }

  receive(datagram: Uint8Array, route: number, now: number): void {
    const reply = this.state.receive(datagram, route, now);
    if (!reply) {
      this.silence.ignored(datagram);
      return;
    }
    if (route !== this.#route) this.#noteRoute(route);
    this.silence.accepted(datagram);
    this.silence.heard();
    if (reply === 'ping' || reply.slot === this.#pingSlot) {
      if (reply !== 'ping') this.#forgetPing();
      this.replayable = this.state.isReplayable;
      return;
    }
    const request = this.#inFlight[reply.slot];
    if (!request) return;
    this.#forget(request);
    if (reply.status) request.reject(this.#answeredError(reply.status));
    else request.resolve(reply.payload);
  }

  fail(error: unknown): void {
    this.silence.lost();
    for (const request of this.#unanswered()) this.#lose(request, error);
  }

  #noteRoute(route: number): void {
    const placeOf = (number: number): string | undefined => {
      const relay = this.streamRoute.addresses.filter(isRelay)[number];
      return relay ? nameOf(relay) : this.#routes.peerOf(number);
    };
    if (this.#route !== undefined) {
      const [from, to] = [this.#route, route].map(placeOf);
      diagnose('failover', { type: 'route', server: this.silence.serverName, from, to });
    }
    this.#route = route;
  }

  #checkOpen(): void {
    if (!this.isOpen) throw new McTinyError('CLOSED', 'The session is closed.');
  }

  #refusalOf({ payload, terms: { signal } }: Request): McTinyError | undefined {
    const limit = this.core.sizes.payload;
    if (payload.length > limit) {
      const message = `The request has ${payload.length} bytes; the limit is ${limit}.`;
      return new McTinyError('PAYLOAD_TOO_LARGE', message);
    }
    if (signal?.aborted) return abortError(signal);
    if (this.silence.expired) return expiredError();
    if (this.#waiting.size < MAX_WAITING) return undefined;
    const message = `${MAX_WAITING} requests are already waiting. Await some of them first.`;
    return new McTinyError('TOO_MANY_REQUESTS', message);
  }

  #noteSilence(query: Query): void {
    if (query.renewPorts || !this.silence.silent) this.silence.probeBeside(query);
    this.silence.lost();
    if (!this.silence.mayHaveExpired) return;
    for (const request of this.#unanswered())
      if (request.doubtful) this.#lose(request, expiredError());
  }

  #unanswered(): Request[] {
    return [...this.#inFlight, ...this.#waiting].filter((request) => request !== undefined);
  }

  #hasFreeSlot(): boolean {
    return this.#slotsInUse < this.core.sizes.requests;
  }

  /** A replayable server's request can move even if it was sent, so it need not wait for a ping. */
  #mayGo({ terms }: Request): boolean {
    if (terms.mayHaveRun && this.replayable === undefined) return false;
    return !this.silence.silent && (this.replayable === true || !this.silence.quiet);
  }

  #fillSlots(): void {
    if (this.replayable === undefined && this.#waiting.size > 0) this.#submitPing();
    for (let request; this.#hasFreeSlot() && (request = this.#waiting.first);) {
      if (!this.#mayGo(request)) {
        this.#submitPing();
        return;
      }
      this.#submit(request);
      this.#waiting.delete(request);
    }
    // A ping that nothing waits for must not keep Node running.
    if (this.#pingSlot !== undefined && this.#slotsInUse === 1) {
      this.state.cancel(this.#pingSlot);
      this.#forgetPing();
    }
  }

  #submitPing(): void {
    if (this.#pingSlot !== undefined || !this.#hasFreeSlot()) return;
    this.#pingSlot = this.state.submitPing();
    this.#slotsInUse++;
  }

  #forgetPing(): void {
    this.#pingSlot = undefined;
    this.#slotsInUse--;
  }

  #submit(request: Request): void {
    if (request.terms.mayHaveRun && !this.replayable) {
      this.#reject(request, unknownOutcome(sessionLostError(this.silence.serverName)));
      return;
    }
    const slot = this.state.submit(request.payload);
    wipe(request.payload);
    this.#inFlight[slot] = request;
    this.#slotsInUse++;
    request.slot = slot;
  }

  /** A replayable server may have run one copy before it refused another. */
  #answeredError(status: number): McTinyError {
    const error = this.core.error(status, 'The request failed');
    return error.code === 'NOT_AUTHORIZED' && !this.replayable ? error : mayHaveRunError(error);
  }

  #timeOut(request: Request): void {
    const cause = requestCause(this.silence, request.slot === undefined && !this.#hasFreeSlot());
    const error = timeoutError(request.terms.timeoutMs, cause, this.#routes.problems());
    if (this.silence.silent) this.#lose(request, error);
    else this.#reject(request, error);
  }

  #wasSent({ slot }: Request): boolean {
    return slot !== undefined && this.state.wasSent(slot);
  }

  /** Whether only this session can tell what became of it. */
  #isStranded(request: Request): boolean {
    return !this.replayable && this.#wasSent(request);
  }

  /** For a request whose session has failed it. */
  #lose(request: Request, error: unknown): void {
    this.#reject(request, this.#isStranded(request) ? unknownOutcome(error) : error);
  }

  #reject(request: Request, error: unknown): void {
    const mayHaveRun = this.#wasSent(request);
    if (request.slot !== undefined) this.state.cancel(request.slot);
    this.#forget(request);
    request.reject(mayHaveRun ? mayHaveRunError(error) : error);
  }

  #forget(request: Request): void {
    request.deadline.cancel();
    if (request.slot === undefined) {
      wipe(request.payload);
      this.#waiting.delete(request);
      return;
    }
    this.#inFlight[request.slot] = undefined;
    this.#slotsInUse--;
    request.slot = undefined;
  }
}
