// Drives the core's session: sends requests, and queues those that its slots cannot take yet.
// A request that was never sent is safe to send elsewhere, so none goes to a server that may be gone.
import type { Core } from '../engine/core.js';
import type { Block } from '../engine/engine.js';
import type { DueQueries, Query } from '../engine/operations/client.js';
import {
  sessionCancel,
  type SessionDates,
  sessionIsReplayable,
  sessionNextQueries,
  sessionPing,
  sessionReceive,
  sessionSave,
  sessionSubmit,
  sessionSubmitPing,
  sessionWasSent,
} from '../engine/operations/session.js';
import { createOpening, type Opening, renewAfterOpening } from '../engine/operations/stream.js';
import { type Bytes, copyOf, wipe } from '../shared/bytes.js';
import { clearTimeout, setTimeout } from '../shared/clock.js';
import { abortError, type Cause, McTinyError, timeoutError } from '../shared/errors.js';
import { Line } from '../shared/semaphore.js';
import { onAbort } from '../shared/waiting.js';
import type { Channel, Machine } from '../transport/route-set.js';
import type { Contact } from './contact.js';
import type { RequestTerms, Silence } from './exchange.js';
import { mayHaveRunError, sessionLostError, unknownOutcome } from './fate.js';
import { expiredError, otherKeysCause, queuedCause } from './timeouts.js';
import type { HelloWitness } from './witness.js';

const MAX_WAITING = 65_536;
/** After an outage, the old session's route may come back a little later than a new one. */
const LAST_CHANCE_MS = 500;

interface Request {
  payload: Bytes;
  terms: RequestTerms;
  slot?: number | undefined;
  /** Whether the calendar said, when it was made, that the session had expired. */
  doubtful: boolean;
  timer?: ReturnType<typeof setTimeout>;
  resolve(reply: Uint8Array): void;
  reject(error: unknown): void;
  forgetSignal(): void;
}

export class Requests implements Machine {
  readonly #waiting = new Line<Request>();
  /** By slot. A Map's discarded tables would keep finished requests from the young collector. */
  readonly #inFlight: (Request | undefined)[] = [];
  #slotsInUse = 0;
  readonly #buffer: Bytes;
  readonly #contact: Contact;
  /** Unknown until a ping is answered. */
  #replayable: boolean | undefined;
  #pingSlot: number | undefined;
  #lastChance: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly core: Core,
    private readonly session: Block,
    private readonly channel: Channel,
    private readonly serverName: string,
    private readonly witness: HelloWitness,
    contact: Contact,
  ) {
    this.#contact = contact;
    if (sessionIsReplayable(core, session)) this.#replayable = true;
    this.#buffer = core.buffer('payload');
    channel.attach(this);
  }

  request(payload: Bytes, terms: RequestTerms, signal?: AbortSignal): Promise<Uint8Array> {
    return new Promise((resolve, reject) => {
      const abort = (): void => {
        if (signal) this.#reject(request, abortError(signal));
        this.channel.pump();
      };
      const forgetSignal = onAbort(signal, abort);
      const doubtful = this.#contact.mayHaveExpired;
      const request: Request = { payload, terms, doubtful, resolve, reject, forgetSignal };
      if (signal?.aborted) {
        abort();
      } else if (this.#contact.expired) {
        this.#reject(request, expiredError());
      } else if (this.#waiting.size >= MAX_WAITING) {
        const message = `${MAX_WAITING} requests are already waiting. Await some of them first.`;
        this.#reject(request, new McTinyError('TOO_MANY_REQUESTS', message));
      } else {
        request.timer = setTimeout(() => {
          this.#timeOut(request);
        }, terms.timeoutMs);
        const goesNow = this.#waiting.size === 0 && this.#replayable !== undefined;
        if (goesNow && this.#hasFreeSlot() && this.#mayGo(request)) this.#submit(request);
        else this.#waiting.add(request);
        this.channel.pumpSoon();
      }
    });
  }

  ping(): void {
    if (this.#isClosed()) return;
    sessionPing(this.core, this.session);
    this.channel.pump();
  }

  abandon(): void {
    if (!this.#contact.silent) return;
    const error = sessionLostError(this.serverName);
    for (const request of this.#unanswered())
      if (!this.#isStranded(request)) this.#reject(request, error);
    clearTimeout(this.#lastChance);
    this.#lastChance = setTimeout(() => {
      if (this.#contact.silent) this.fail(error);
      this.channel.pump();
    }, LAST_CHANCE_MS);
  }

  async changeOfSilence(known: boolean): Promise<Silence | undefined> {
    const silent = await this.#contact.change(known);
    return silent === undefined ? undefined : { silent, replayable: this.#replayable === true };
  }

  save(serverFingerprint: Bytes, dates: SessionDates): Bytes {
    return sessionSave(this.core, this.#openSession(), serverFingerprint, dates);
  }

  createOpening(): Opening {
    return createOpening(this.core, this.#openSession());
  }

  renewAfterOpening(renewal: Bytes): void {
    if (!this.#isClosed()) renewAfterOpening(this.core, this.session, renewal);
    this.#contact.heard();
    wipe(renewal);
  }

  close(): void {
    this.channel.close();
    this.#contact.close();
    clearTimeout(this.#lastChance);
    const error = new McTinyError('CLOSED', 'The session was closed before the reply came.');
    for (const request of this.#unanswered()) this.#reject(request, error);
    this.session.free();
  }

  next(now: number): DueQueries {
    this.#fillSlots();
    const due = sessionNextQueries(this.core, this.session, now);
    for (const query of due.queries) if (query.silent) this.#noteSilence(query);
    return this.witness.join(due);
  }

  receive(datagram: Uint8Array, route: number, now: number): void {
    const reply = sessionReceive(this.core, this.#buffer, this.session, datagram, route, now);
    if (!reply) {
      this.witness.ignored(datagram);
      return;
    }
    this.witness.accepted(datagram);
    this.#contact.heard();
    if (reply === 'ping' || reply.slot === this.#pingSlot) {
      if (reply !== 'ping') this.#forgetPing();
      this.#replayable = sessionIsReplayable(this.core, this.session);
      return;
    }
    const request = this.#inFlight[reply.slot];
    if (!request) return;
    const { status, length } = reply;
    this.#forget(request);
    if (status) request.reject(this.#answeredError(status));
    else request.resolve(copyOf(this.#buffer.subarray(0, length)));
    wipe(this.#buffer);
  }

  fail(error: unknown): void {
    this.#contact.lost();
    for (const request of this.#unanswered()) this.#lose(request, error);
  }

  #isClosed(): boolean {
    return this.session.view().length === 0;
  }

  #openSession(): Block {
    if (this.#isClosed()) throw new McTinyError('CLOSED', 'The session is closed.');
    return this.session;
  }

  #noteSilence(query: Pick<Query, 'routes' | 'renewPorts'>): void {
    if (query.renewPorts || !this.#contact.silent) this.witness.askBeside(query);
    this.#contact.lost();
    if (!this.#contact.mayHaveExpired) return;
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
    if (terms.mayHaveRun && this.#replayable === undefined) return false;
    return !this.#contact.silent && (this.#replayable === true || !this.#contact.quiet);
  }

  #fillSlots(): void {
    if (this.#replayable === undefined && this.#waiting.size > 0) this.#submitPing();
    for (let request; this.#hasFreeSlot() && (request = this.#waiting.first);) {
      if (!this.#mayGo(request)) {
        this.#submitPing();
        return;
      }
      this.#waiting.delete(request);
      this.#submit(request);
    }
    // A ping that nothing waits for must not keep Node running.
    if (this.#pingSlot !== undefined && this.#slotsInUse === 1) {
      sessionCancel(this.core, this.session, this.#pingSlot);
      this.#forgetPing();
    }
  }

  #submitPing(): void {
    if (this.#pingSlot !== undefined || !this.#hasFreeSlot()) return;
    const { status, slot } = sessionSubmitPing(this.core, this.session);
    if (status) throw this.core.error(status, 'Cannot send a ping');
    this.#pingSlot = slot;
    this.#slotsInUse++;
  }

  #forgetPing(): void {
    this.#pingSlot = undefined;
    this.#slotsInUse--;
  }

  #submit(request: Request): void {
    if (request.terms.mayHaveRun && !this.#replayable) {
      this.#reject(request, unknownOutcome(sessionLostError(this.serverName)));
      return;
    }
    const { status, slot } = sessionSubmit(this.core, this.session, request.payload);
    if (status) {
      this.#reject(request, this.core.error(status, 'Cannot send the request'));
      return;
    }
    wipe(request.payload);
    this.#inFlight[slot] = request;
    this.#slotsInUse++;
    request.slot = slot;
  }

  /** A replayable server may have run one copy before it refused another. */
  #answeredError(status: number): McTinyError {
    const error = this.core.error(status, 'The request failed');
    return error.code === 'NOT_AUTHORIZED' && !this.#replayable ? error : mayHaveRunError(error);
  }

  #timeOut(request: Request): void {
    const { timeoutMs } = request.terms;
    const error = timeoutError(timeoutMs, this.#cause(request), this.channel.problems());
    if (this.#contact.silent) this.#lose(request, error);
    else this.#reject(request, error);
    this.channel.pump();
  }

  #cause({ slot }: Request): Cause {
    const { silent } = this.#contact;
    if (this.witness.answered) return otherKeysCause(this.serverName);
    if (!silent && slot === undefined && !this.#hasFreeSlot()) return queuedCause(this.serverName);
    const why = silent ? 'it is unreachable' : 'it is busy, or the link is slow';
    return { text: `No reply from ${this.serverName}: ${why}.` };
  }

  #wasSent({ slot }: Request): boolean {
    return slot !== undefined && sessionWasSent(this.core, this.session, slot);
  }

  /** Whether only this session can tell what became of it. */
  #isStranded(request: Request): boolean {
    return !this.#replayable && this.#wasSent(request);
  }

  /** For a request whose session has failed it. */
  #lose(request: Request, error: unknown): void {
    this.#reject(request, this.#isStranded(request) ? unknownOutcome(error) : error);
  }

  #reject(request: Request, error: unknown): void {
    const mayHaveRun = this.#wasSent(request);
    if (request.slot !== undefined) sessionCancel(this.core, this.session, request.slot);
    this.#forget(request);
    request.reject(mayHaveRun ? mayHaveRunError(error) : error);
  }

  #forget(request: Request): void {
    clearTimeout(request.timer);
    request.forgetSignal();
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
