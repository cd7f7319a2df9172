// All that the client knows of whether its server is there: when it was last heard, whether it has
// fallen silent since, and whether it still answers a hello. The core says when silence begins.
//
// A hello needs no cookie, so it is sent again after a silence, as a probe. That tells a server that
// is out of reach from one that cannot open this client's cookies. It is only a hint, for messages.
import type { DueQueries, Query } from '../engine/handshake.js';
import type { SessionDates } from '../engine/session.js';
import { performance, queueMicrotask } from '../shared/clock.js';

/** A cookie key is erased eight minutes after it first seals a ticket. */
const TICKET_LIFETIME_MS = 8 * 60_000;
/** A server ends a session at about 70 minutes, by a clock that counts whole minutes. */
const SESSION_LIFETIME_MS = 68 * 60_000;
/** No server restarts faster than this, and a caller that acts on each reply is never so slow. */
const QUIET_MS = 10;

export class Silence {
  /** On the calendar, which counts a machine's sleep and means the same to other processes. */
  readonly dates: SessionDates;
  readonly isResumed: boolean;
  /** Whether requests and pings go unanswered. */
  silent = false;
  /** Whether the server has ever accepted the session's ticket. */
  everHeard = false;
  /** Called just after `silent` has changed. */
  onChange = (): void => undefined;
  /** The one that the server answered. */
  hello: Uint8Array | undefined;
  #heardAt = performance.now();
  #helloReplyLength: number | undefined;
  #probe: Query | undefined;
  /** Since the last real reply: how many probes went, and how many had when one was last answered. */
  #probes = 0;
  #probesAnswered = 0;

  /** Only a resumed session has earlier `dates`. */
  constructor(
    readonly serverName: string,
    dates?: SessionDates,
  ) {
    this.isResumed = dates !== undefined;
    this.dates = dates ?? { started: 0, lastAnswer: 0 };
  }

  /** Whether the server could have restarted since it was last heard. */
  get quiet(): boolean {
    return (this.isResumed && !this.everHeard) || performance.now() - this.#heardAt > QUIET_MS;
  }

  get expired(): boolean {
    return performance.now() - this.#heardAt > TICKET_LIFETIME_MS;
  }

  /** Only the calendar counts the time that a machine sleeps, but it can also be set. */
  get mayHaveExpired(): boolean {
    const [now, { started, lastAnswer }] = [Date.now(), this.dates];
    return now - lastAnswer > TICKET_LIFETIME_MS || now - started > SESSION_LIFETIME_MS;
  }

  /** Whether the path has been given up on since the last reply. */
  get stalled(): boolean {
    return this.#probes > 0;
  }

  /** The latest probe may still be on its way. */
  get answersOnlyHello(): boolean {
    return this.#probesAnswered > 0 && this.#probesAnswered >= this.#probes - 1;
  }

  beginSession(): void {
    this.#heardAt = performance.now();
    this.dates.started = this.dates.lastAnswer = Date.now();
  }

  /** The server has accepted the session's ticket, and so renewed it. */
  heard(): void {
    this.everHeard = true;
    this.#heardAt = performance.now();
    this.dates.lastAnswer = Date.now();
    this.#set(false);
  }

  lost(): void {
    this.#set(true);
  }

  /** The first is the hello's reply, and no other is as long. */
  accepted(reply: Uint8Array): void {
    this.#helloReplyLength ??= reply.length;
    this.#probes = this.#probesAnswered = 0;
    this.#probe = undefined;
  }

  ignored(datagram: Uint8Array): void {
    if (datagram.length === this.#helloReplyLength) this.#probesAnswered = this.#probes;
  }

  probeBeside({ routes }: Query): void {
    if (!this.hello || this.#helloReplyLength === undefined) return;
    this.#probe = { datagram: this.hello.slice(), routes, renewPorts: false };
    this.#probes++;
  }

  /** Adds the probe, if one is due. */
  withProbe(due: DueQueries): DueQueries {
    if (this.#probe) due.queries.push(this.#probe);
    this.#probe = undefined;
    return due;
  }

  #set(silent: boolean): void {
    if (silent !== this.silent) queueMicrotask(this.onChange);
    this.silent = silent;
  }
}
