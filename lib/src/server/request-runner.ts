// Runs `onRequest` for the loop's requests: only so many at once, and each at most once. A
// replayable server remembers nothing, and only joins the copies that arrive while a handler runs.
import { AsyncResource } from 'node:async_hooks';
import type { Core } from '../engine/core.js';
import { Peer, sessionTag } from '../engine/keys.js';
import { type Answer, type IncomingRequest, senderOf } from '../engine/service.js';
import { bytesArgument, isBytes, wipe } from '../shared/bytes.js';
import { clearInterval, performance, setImmediate, setInterval } from '../shared/clock.js';
import { McTinyError } from '../shared/errors.js';
import { Deadline, sleep } from '../shared/waiting.js';
import type { AuditTrail } from './audit.js';
import { type Authoriser, isDecided } from './authoriser.js';
import type { Report } from './errors.js';
import type { Reply } from './loop.js';
import type { ServeSettings } from './options.js';
import { AnswerCache, type Owner, RequestTable, STRANGERS } from './run-once.js';
import type { RequestHandler, RequestStats } from './types.js';

interface Pending {
  readonly name: string;
  readonly request: IncomingRequest;
  readonly reply: Reply;
  /** Whether it is in the table, or need not be. */
  recorded: boolean;
  answered: boolean;
}

/** The id as a key for a Map, 16 bits to a character. Decimal digits would cost a tenth of a request. */
const nameOf = ({ id: [a, b, c, d] }: IncomingRequest): string =>
  String.fromCharCode(a, a >>> 16, b, b >>> 16, c, c >>> 16, d, d >>> 16);

export class RequestRunner {
  /** Only a client that is not authorised is told. The others resend. */
  readonly #refused = {
    MAX_PENDING_REQUESTS: 0,
    NOT_AUTHORIZED: 0,
    CLOSING: 0,
    TABLE_FULL: 0,
    SHARE_FULL: 0,
    KEY_EXPIRED: 0,
  };
  readonly #duplicates = { ANSWERED_AGAIN: 0, ANSWER_GONE: 0 };
  /** Undefined on a replayable server. */
  readonly #table: RequestTable | undefined;
  readonly #answers = new AnswerCache();
  readonly #handler: RequestHandler;
  readonly #pending = new Map<string, Pending>();
  /** Without a table: copies that arrived while a handler held the event loop are read a turn later. */
  readonly #answered: string[] = [];
  /** Handlers that have not settled, overdue ones included. */
  #running = 0;
  #unanswered = 0;
  #closed = false;
  #timer: NodeJS.Timeout | undefined;
  readonly #drained = new AbortController();

  constructor(
    private readonly core: Core,
    private readonly settings: ServeSettings,
    private readonly authoriser: Authoriser,
    private readonly report: Report,
    private readonly audit?: AuditTrail,
  ) {
    this.#handler = settings.onRequest ?? ((payload) => payload);
    if (!settings.replayable)
      this.#table = new RequestTable(settings.maxRememberedRequests, core.sizes.ringSlots);
  }

  /** Until `close`, forgets on time even when no request comes. */
  start(serverMinute: () => number): void {
    if (!this.#table || this.#closed) return;
    this.#timer = setInterval(() => {
      this.#advance(serverMinute());
    }, this.core.sizes.refreshMs).unref();
  }

  stats(): RequestStats {
    const table = this.#table;
    const duplicates = { ...this.#duplicates };
    return {
      pending: this.#unanswered,
      refused: { ...this.#refused },
      ...(table && { table: { size: table.size, limit: table.limit, duplicates } }),
    };
  }

  accept(request: IncomingRequest, reply: Reply): void {
    const name = nameOf(request);
    const earlier = this.#pending.get(name);
    this.#advance(request.minute);
    // A copy of a request that is being handled only says where its client is now.
    if (earlier) {
      const at = this.core.sizes.requestOriginAt;
      if (!earlier.answered) earlier.request.state.set(request.state.subarray(at), at);
    } else if (this.#table?.has(request)) {
      this.#answerAgain(request, reply);
      return;
    } else if (this.#closed) this.#refused.CLOSING++;
    else if (this.#running >= this.settings.maxPendingRequests)
      this.#refused.MAX_PENDING_REQUESTS++;
    else {
      const pending = { name, request, reply, recorded: !this.#table, answered: false };
      // A batch runs in one stretch, so one caller's AsyncLocalStorage would reach the next.
      void new AsyncResource('McTinyRequest').runInAsyncScope(() => this.#run(pending));
      return;
    }
    wipe(request.payload, request.state);
  }

  /** Takes no new request. Handlers that are still running after `drainMs` get no answer out. */
  async close(drainMs: number): Promise<void> {
    this.#closed = true;
    if (this.#unanswered > 0 && drainMs > 0) await sleep(drainMs, this.#drained.signal);
    for (const pending of this.#pending.values()) this.#settle(pending);
    clearInterval(this.#timer);
    this.#advance(Infinity);
  }

  #advance(minute: number): void {
    this.#table?.advance(minute);
    this.#answers.advance(minute);
  }

  #answerAgain({ id, payload, state }: IncomingRequest, reply: Reply): void {
    const answer = this.#answers.get(id);
    this.#duplicates[answer === undefined ? 'ANSWER_GONE' : 'ANSWERED_AGAIN']++;
    wipe(payload);
    reply(state, answer ?? 'alreadyRan');
  }

  /**
   * Nothing runs, and nothing is answered, before this has said yes. A client that was refused
   * without a record would take its request for dead, and a later copy could still run.
   */
  #record(pending: Pending, owner: Owner): boolean {
    const outcome = this.#table?.add(pending.request, owner) ?? 'added';
    if (outcome !== 'added') this.#refused[outcome]++;
    return (pending.recorded = outcome === 'added');
  }

  /** A handler that answers at once costs neither a timer nor a turn of the promise queue. */
  async #run(pending: Pending): Promise<void> {
    const { payload, server, caller, state } = pending.request;
    const peerBytes = state.subarray(0, this.core.sizes.peer);
    const peer = new Peer(this.core, peerBytes, server);
    const { mode, fingerprint, exportKey } = peer;
    const finish = (answer?: Answer): void => {
      peer.wipe();
      this.#settle(pending, answer);
    };
    const fail = (error: unknown): void => {
      if (!pending.answered) this.report(error);
      finish('failed');
    };
    const { handlerTimeoutMs } = this.settings;
    const dueAt = performance.now() + handlerTimeoutMs;
    let deadline: Deadline | undefined;
    const timed = <T>(waiting: T): T => {
      deadline ??= new Deadline(Math.ceil(dueAt - performance.now()), () => {
        const message = `onRequest gave no answer within ${handlerTimeoutMs} ms.`;
        fail(new McTinyError('HANDLER_FAILED', message));
      }).hold(false);
      return waiting;
    };

    this.#pending.set(pending.name, pending);
    this.#running++;
    this.#unanswered++;
    let handedOver = false;
    try {
      const asked = this.authoriser.admit(caller);
      const admission = isDecided(asked) ? asked : await timed(asked);
      this.audit?.request(caller, admission, () => senderOf(this.core, state));
      const isAdmitted = typeof admission === 'object' && !pending.answered;
      const owner = (): Owner => caller ?? sessionTag(this.core, peerBytes);
      if (isAdmitted && (pending.recorded || this.#record(pending, owner()))) {
        const session = { mode, fingerprint, client: admission.client, exportKey };
        handedOver = true;
        const result = this.#handler(payload, session);
        const isReady = isBytes(result) || typeof result === 'string';
        this.#lend(isReady ? result : await timed(result), finish);
      } else {
        if (admission === 'busy') this.#refused.MAX_PENDING_REQUESTS++;
        if (admission === 'refused') this.#refused.NOT_AUTHORIZED++;
        finish(admission === 'refused' ? 'notAuthorized' : undefined);
      }
    } catch (error) {
      fail(error);
    } finally {
      if (!handedOver) wipe(payload);
      deadline?.cancel();
      this.#running--;
    }
  }

  #settle(pending: Pending, answer?: Answer): void {
    if (pending.answered) return;
    pending.answered = true;
    const { id, state } = pending.request;
    if (answer !== undefined && (pending.recorded || this.#record(pending, STRANGERS))) {
      if (this.#table) this.#answers.add(id, answer);
      pending.reply(state, answer);
    } else {
      // The peer's part stays until `finish`, for a handler that outlives `close`.
      wipe(state.subarray(this.core.sizes.peer));
    }
    // The table knows later copies. Entries that linger here make the collector keep whole requests.
    if (this.#table) this.#pending.delete(pending.name);
    else if (this.#answered.push(pending.name) === 1) setImmediate(this.#forgetAnswered);
    if (--this.#unanswered === 0 && this.#closed) this.#drained.abort();
  }

  readonly #forgetAnswered = (): void => {
    const names = this.#answered.splice(0);
    setImmediate(() => {
      for (const name of names) this.#pending.delete(name);
    });
  };

  #lend(result: unknown, finish: (answer: Answer) => void): void {
    // An array that was transferred away looks empty, and must fail here and not while answering.
    const isWhole = isBytes(result) && result.length > 0;
    const answer = isWhole ? result : bytesArgument("onRequest's result", result);
    const limit = this.core.sizes.payload;
    if (answer.length > limit) {
      const message = `onRequest answered ${answer.length} bytes; the limit is ${limit}.`;
      this.report(new McTinyError('REPLY_TOO_LARGE', message));
    }
    // One byte too many makes the core tell the client.
    finish(answer.length > limit ? answer.subarray(0, limit + 1) : answer);
    if (answer !== result) wipe(answer);
  }
}
