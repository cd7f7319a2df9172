// Drives the core's session: sends requests, and queues those that its slots cannot take yet.
import { onAbort } from '../abort.js';
import { type Bytes, copyOf, wipe } from '../bytes.js';
import { clearTimeout, setTimeout } from '../clock.js';
import type { Core } from '../engine/core.js';
import type { Block } from '../engine/engine.js';
import type { DueQueries, Query } from '../engine/operations/client.js';
import {
  sessionCancel,
  type SessionDates,
  sessionNextQueries,
  sessionPing,
  sessionReceive,
  sessionSave,
  sessionSubmit,
} from '../engine/operations/session.js';
import { createOpening, type Opening, renewAfterOpening } from '../engine/operations/stream.js';
import { abortError, McTinyError } from '../errors.js';
import type { Channel, Machine } from './channel.js';
import { Contact } from './contact.js';
import { type Cause, expiredError, otherKeysCause, timeoutError } from './timeouts.js';
import type { HelloWitness } from './witness.js';

const MAX_WAITING = 65_536;

interface Request {
  payload: Bytes;
  timeoutMs: number;
  slot?: number | undefined;
  /** Whether the calendar said, when it was made, that the session had expired. */
  doubtful: boolean;
  timer?: ReturnType<typeof setTimeout>;
  resolve(reply: Uint8Array): void;
  reject(error: unknown): void;
  forgetSignal(): void;
}

export class Requests implements Machine {
  readonly #waiting = new Set<Request>();
  /** By slot. A Map's discarded tables would keep finished requests from the young collector. */
  readonly #inFlight: (Request | undefined)[] = [];
  #slotsInUse = 0;
  readonly #buffer: Bytes;
  readonly #contact = new Contact();

  constructor(
    private readonly core: Core,
    private readonly session: Block,
    private readonly channel: Channel,
    private readonly serverName: string,
    private readonly witness: HelloWitness,
  ) {
    this.#buffer = core.buffer('payload');
    channel.attach(this);
  }

  request(payload: Bytes, timeoutMs: number, signal?: AbortSignal): Promise<Uint8Array> {
    return new Promise((resolve, reject) => {
      const abort = (): void => {
        if (signal) this.#reject(request, abortError(signal));
        this.channel.pump();
      };
      const forgetSignal = onAbort(signal, abort);
      const doubtful = this.#contact.mayHaveExpired;
      const request: Request = { payload, timeoutMs, doubtful, resolve, reject, forgetSignal };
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
        }, request.timeoutMs);
        if (this.#waiting.size === 0 && this.#hasFreeSlot()) this.#submit(request);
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

  changeOfSilence(known: boolean): Promise<boolean | undefined> {
    return this.#contact.change(known);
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
    this.fail(new McTinyError('CLOSED', 'The session was closed before the reply came.'));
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
    if (reply === 'ping') return;
    const request = this.#inFlight[reply.slot];
    if (!request) return;
    const { status, length } = reply;
    this.#forget(request);
    if (status) request.reject(this.core.error(status, 'The request failed'));
    else request.resolve(copyOf(this.#buffer.subarray(0, length)));
    wipe(this.#buffer);
  }

  fail(error: unknown): void {
    this.#contact.lost();
    for (const request of this.#unanswered()) this.#reject(request, error);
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
      if (request.doubtful) this.#reject(request, expiredError());
  }

  #unanswered(): Request[] {
    return [...this.#inFlight, ...this.#waiting].filter((request) => request !== undefined);
  }

  #hasFreeSlot(): boolean {
    return this.#slotsInUse < this.core.sizes.requests;
  }

  #fillSlots(): void {
    for (const request of this.#waiting) {
      if (!this.#hasFreeSlot()) return;
      this.#waiting.delete(request);
      this.#submit(request);
    }
  }

  #submit(request: Request): void {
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

  #timeOut(request: Request): void {
    this.#reject(request, timeoutError(request.timeoutMs, this.#cause(), this.channel.problems()));
    this.channel.pump();
  }

  #cause(): Cause {
    if (this.witness.answered) return otherKeysCause(this.serverName);
    const why = this.#contact.silent ? 'it is unreachable' : 'it is busy, or the link is slow';
    return { text: `No reply from ${this.serverName}: ${why}.` };
  }

  #reject(request: Request, error: unknown): void {
    if (request.slot !== undefined) sessionCancel(this.core, this.session, request.slot);
    this.#forget(request);
    request.reject(error);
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
