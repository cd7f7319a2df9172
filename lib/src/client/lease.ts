// A client's hold on one session: its age, its health, and the calls that are using it.
import type { SessionDates } from '../engine/operations/session.js';
import type { Bytes } from '../shared/bytes.js';
import { clearTimeout, holdTimer, setTimeout } from '../shared/clock.js';
import type { Requester } from './exchange.js';
import { OpenSession } from './session.js';

/** A new exchange ends what a thief of the old keys could read. */
const MAX_AGE_MS = 60 * 60_000;
/** A ticket lasts for at least seven minutes. The rest is time to use it. */
const FRESH_TICKET_MS = 6 * 60_000;

export class Lease {
  /** Whether requests and pings go unanswered. */
  silent = false;
  /** Whether the server had said, when `silent` last changed, that requests may run twice. */
  replayable = false;
  /** Whether the server has ever accepted its ticket. */
  worked = false;
  /** On the calendar, which counts a machine's sleep and means the same to other processes. */
  readonly #dates: SessionDates;
  readonly #resumed: boolean;
  readonly #requester: Requester;
  #users = 0;
  #requests = 0;
  #abandoned = false;
  #retired = false;
  #refused = false;
  #idleTimer: ReturnType<typeof setTimeout> | undefined;

  /** Only a resumed session has earlier `dates`. */
  constructor(
    readonly session: OpenSession,
    dates?: SessionDates,
  ) {
    this.#requester = OpenSession.requesterOf(session);
    this.#resumed = dates !== undefined;
    this.#dates = dates ?? { started: Date.now(), lastAnswer: Date.now() };
    this.#retireWhenIdle();
  }

  /** Whether a server made it, and then one would not open its ticket. */
  get wasNeverHeeded(): boolean {
    return !this.worked && !this.#resumed && (this.silent || this.#refused);
  }

  /** Whether requests wait in silence, and only a new exchange can show if the session is dead. */
  get isInDoubt(): boolean {
    return this.silent && this.#requests > 0 && !this.#abandoned;
  }

  /** Whether a server that answers has more requests than a session can send at once. */
  get isCrowded(): boolean {
    return (
      !this.silent && this.#requests > OpenSession.streamRouteOf(this.session).core.sizes.requests
    );
  }

  isUsable(needsTicket: boolean): boolean {
    const { started, lastAnswer } = this.#dates;
    return (
      !this.#retired &&
      OpenSession.isOpen(this.session) &&
      Date.now() - lastAnswer < FRESH_TICKET_MS &&
      Date.now() - started < (needsTicket ? FRESH_TICKET_MS : MAX_AGE_MS)
    );
  }

  /** Keeps the session open until `action` settles. */
  async hold<T>(action: () => Promise<T>, isRequest: boolean): Promise<T> {
    this.#users++;
    if (isRequest) this.#requests++;
    try {
      return await action();
    } finally {
      if (isRequest) this.#requests--;
      if (--this.#users === 0 && this.#retired) this.close();
    }
  }

  /** The server has answered, and so renewed the ticket. */
  heard(): void {
    this.worked = true;
    this.#dates.lastAnswer = Date.now();
  }

  ping(): void {
    this.#requester.ping();
  }

  /** Ends its requests, unless the server is heard after all. */
  abandon(): void {
    this.#abandoned = true;
    this.#requester.abandon();
  }

  /** Calls `onChange` whenever `silent` changes, and resolves once the session is closed. */
  async watch(onChange: () => void): Promise<void> {
    for (;;) {
      const change = await this.#requester.changeOfSilence(this.silent).catch(() => undefined);
      if (!change) break;
      [this.silent, this.replayable, this.#abandoned] = [change.silent, change.replayable, false];
      if (!this.silent) this.heard();
      onChange();
    }
    this.close();
  }

  async save(serverFingerprint: Bytes): Promise<Bytes> {
    return this.#requester.save(serverFingerprint, { ...this.#dates });
  }

  /** Takes no new calls, and closes after the last. */
  retire(): void {
    this.#retired = true;
    if (this.#users === 0) this.close();
  }

  /** The server will not open its ticket. */
  refuse(): void {
    this.#refused = true;
    this.retire();
  }

  close(): void {
    this.#retired = true;
    clearTimeout(this.#idleTimer);
    this.session.close();
  }

  /** So a client that is dropped unclosed still wipes its keys. */
  #retireWhenIdle(): void {
    this.#idleTimer = setTimeout(() => {
      if (this.isUsable(false)) this.#retireWhenIdle();
      else this.retire();
    }, FRESH_TICKET_MS);
    holdTimer(this.#idleTimer, false);
  }
}
