// Drives the core's client from its first query to a session.
import type { Core } from '../engine/core.js';
import type { Block } from '../engine/engine.js';
import {
  type Arrival,
  clientCiphertext,
  clientFinish,
  clientNextQueries,
  clientRecallPath,
  clientReceiveReplies,
  clientRememberPath,
  clientSetPublicKey,
  clientStart,
  clientStats,
  clientUseKey,
  type DueQueries,
  type PathMemory,
} from '../engine/operations/client.js';
import { type SessionDates, sessionKeyAndTicket } from '../engine/operations/session.js';
import { type Bytes, wipe } from '../shared/bytes.js';
import { clearTimeout, setTimeout } from '../shared/clock.js';
import { abortError, type McTinyError, timeoutError } from '../shared/errors.js';
import { onAbort } from '../shared/waiting.js';
import type { OpeningSource } from '../stream/opener.js';
import type { OpenRoutes } from '../transport/route.js';
import { Channel, type Machine } from '../transport/route-set.js';
import { Contact } from './contact.js';
import { discard, type OneTimeKey } from './one-time-key.js';
import { type Plan, serverNameOf, sharedClock } from './plan.js';
import { ProgressReporter } from './progress.js';
import { Requests } from './requests.js';
import { exchangeCause } from './timeouts.js';
import type { Progress, Stats } from './types.js';
import { HelloWitness } from './witness.js';

/** What an exchange learnt of the path to one address, for the next to start from. */
export interface RememberedPath extends PathMemory {
  peer: string;
}

/** What an exchange yields. Its holder wipes `key` and `peer`. */
export interface Outcome {
  key: Bytes;
  peer: Bytes;
  ticket: Bytes;
  stats: Stats;
  path?: RememberedPath | undefined;
}

export interface RequestTerms {
  timeoutMs: number;
  /** Whether a replayable server may have run it, on an earlier session. */
  mayHaveRun: boolean;
}

export interface Silence {
  silent: boolean;
  /** Whether the server has said that its requests may run more than once. */
  replayable: boolean;
}

export interface Requester extends OpeningSource {
  /** Takes ownership of `payload`. */
  request(payload: Bytes, terms: RequestTerms, signal?: AbortSignal): Promise<Uint8Array>;
  ping(): void;
  /** A new exchange has worked while this session stayed silent, so its requests end. */
  abandon(): void;
  /** Resolves once `silent` differs from `known`, or to nothing once closed. */
  changeOfSilence(known: boolean): Promise<Silence | undefined>;
  save(serverFingerprint: Bytes, dates: SessionDates): Bytes | Promise<Bytes>;
  close(): void;
}

export interface Established {
  outcome: Outcome;
  requester: Requester;
}

export interface ExchangeInputs {
  plan: Plan;
  /** A `struct mctiny_server_key`. */
  serverKey: Bytes;
  /** The exchange wipes it, whatever happens. */
  oneTimeKey: Promise<OneTimeKey>;
  signal: AbortSignal | undefined;
  onProgress: ((progress: Progress) => void) | undefined;
}

class Exchange implements Machine {
  readonly keepsSockets = true;
  readonly #client: Block;
  readonly #channel: Channel;
  readonly #witness = new HelloWitness();
  readonly #arrivals: Arrival[] = [];
  readonly #ciphertext: Bytes;
  readonly #stopped: Promise<never>;
  #stop!: (error: unknown) => void;
  #complete!: () => void;
  #progress: ProgressReporter | undefined;
  #keygenMs: number | undefined;
  #over = false;
  #firstQueryAt: number | undefined;
  #lastReplyAt = 0;
  /** Since `connect` was called: the latest reply or the one-time key, and when both first were there. */
  #lastProgressMs = 0;
  #uploadFromMs: number | undefined;

  constructor(
    private readonly core: Core,
    private readonly inputs: ExchangeInputs,
  ) {
    const { addresses, impairment } = inputs.plan;
    this.#channel = new Channel(
      addresses.map((each) => new URL(each)),
      core.sizes.routes,
      impairment,
    );
    this.#ciphertext = core.buffer('ciphertext');
    this.#stopped = new Promise((_, reject) => (this.#stop = reject));
    this.#stopped.catch(() => undefined);
    this.#client = core.engine.allocate(core.sizes.client);
  }

  async run(openRoutes: OpenRoutes): Promise<Established> {
    const { plan, signal, oneTimeKey } = this.inputs;
    const abort = (): void => {
      if (signal) this.fail(abortError(signal));
    };
    const watchClock = (): void => {
      const leftMs = this.#deadlineMs() - this.#elapsedMs();
      if (leftMs > 0) timer = setTimeout(watchClock, leftMs);
      else this.fail(this.#timeoutError());
    };
    let timer = setTimeout(watchClock, Math.max(0, this.#deadlineMs() - this.#elapsedMs()));
    const forgetSignal = onAbort(signal, abort);
    let mcelieceKey: Bytes | undefined;
    try {
      if (signal?.aborted) throw abortError(signal);
      await this.#unlessStopped(this.#exchangePackets(openRoutes));
      this.#channel.attach(undefined);
      this.#progress?.flush();
      const key = await this.#unlessStopped(oneTimeKey);
      // Not interrupted, or the other thread would write the result after it was wiped.
      mcelieceKey = await key.decapsulate(this.#ciphertext);
      await this.#unlessStopped(Promise.resolve());
      return this.#finish(mcelieceKey);
    } catch (error) {
      this.#channel.close();
      throw error;
    } finally {
      this.#over = true;
      clearTimeout(timer);
      forgetSignal();
      this.#progress?.stop();
      this.#client.free();
      if (plan.clientKey) wipe(plan.clientKey);
      if (mcelieceKey) wipe(mcelieceKey);
      discard(oneTimeKey);
    }
  }

  /** Two calls into the core serve a whole batch of replies, and the queries that they release. */
  next(now: number): DueQueries {
    if (this.#arrivals.length > 0) this.#receiveArrivals();
    const due = clientNextQueries(this.core, this.#client, now);
    for (const query of due.queries) {
      const { resent, step, datagram } = query;
      this.#witness.sent(datagram);
      if (query.renewPorts) this.#witness.askBeside(query);
      this.#firstQueryAt ??= now;
      this.#progress?.record({ type: resent ? 'resent' : 'sent', step }, datagram);
    }
    return this.#witness.join(due);
  }

  receive(datagram: Uint8Array, route: number, now: number): void {
    this.#arrivals.push({ datagram, route, now });
    if (this.#arrivals.length === this.core.sizes.batchDatagrams) this.#receiveArrivals();
  }

  fail(error: unknown): void {
    this.#channel.attach(undefined);
    this.#stop(error);
  }

  #receiveArrivals(): void {
    const arrivals = this.#arrivals.splice(0);
    const answers = clientReceiveReplies(this.core, this.#client, arrivals);
    if (answers.length === 0) {
      for (const { datagram } of arrivals) this.#witness.ignored(datagram);
      return;
    }
    if (this.#lastReplyAt === 0) this.#recallPath();
    this.#lastReplyAt = arrivals.at(-1)?.now ?? 0;
    this.#noteProgress();
    for (const { step, datagram, roundTrip } of answers) {
      this.#witness.accepted(datagram);
      const timing = roundTrip > 0 && { roundTripMs: roundTrip / 1000 };
      this.#progress?.record({ type: 'answered', step, ...timing }, datagram);
    }
    if (clientCiphertext(this.core, this.#ciphertext, this.#client).complete) this.#complete();
  }

  #recallPath(): void {
    const { path } = this.inputs.plan;
    if (path && path.peer === this.#channel.peerOf(clientStats(this.core, this.#client).route))
      clientRecallPath(this.core, this.#client, path);
  }

  #unlessStopped<T>(promise: Promise<T>): Promise<T> {
    return Promise.race([this.#stopped, promise]);
  }

  #elapsedMs(): number {
    return sharedClock() - this.inputs.plan.startedAt;
  }

  /** Phase 0 starts at once, and the one-time key joins when it is made. */
  #exchangePackets(openRoutes: OpenRoutes): Promise<void> {
    const { plan, serverKey, oneTimeKey, onProgress } = this.inputs;
    const { routeCount, relayRoutes } = this.#channel;
    const { status } = this.core.withSeed((seed) =>
      clientStart(this.core, this.#client, {
        serverKey,
        seed,
        mode: plan.mode,
        routeCount,
        relayRoutes,
      }),
    );
    if (status) throw this.core.error(status, 'Cannot use the server key');
    if (plan.clientKey) {
      const { status } = clientUseKey(this.core, this.#client, plan.clientKey);
      if (status) throw this.core.error(status, 'Cannot use the client key');
    }

    const fail = (error: unknown): void => {
      if (!this.#over) this.fail(error);
    };
    this.#progress = new ProgressReporter(
      clientStats(this.core, this.#client).steps,
      () => this.#elapsedMs(),
      onProgress,
      fail,
      plan.captureDatagrams,
    );
    oneTimeKey
      .then((key) => {
        this.#useKey(key);
      })
      .catch(fail);
    this.#channel.attach(this);
    this.#channel.open(openRoutes);
    return new Promise((resolve) => (this.#complete = resolve));
  }

  #useKey(key: OneTimeKey): void {
    if (this.#over) return;
    this.#keygenMs = key.keygenMs;
    this.#noteProgress();
    clientSetPublicKey(this.core, this.#client, key.publicKey);
    this.#progress?.keyIsReady();
    this.#channel.pump();
  }

  #finish(mcelieceKey: Bytes): Established {
    const { core } = this;
    const { packetsSent, packetsReceived, bytesSent, bytesReceived, retransmissions, route } =
      clientStats(this.core, this.#client);
    const peer = this.#channel.peerOf(route);
    const path =
      peer === undefined ? undefined : { peer, ...clientRememberPath(core, this.#client) };
    const session = core.engine.allocate(core.sizes.session);
    const { status } = clientFinish(core, session, this.#client, mcelieceKey);
    if (status) {
      session.free();
      const context = `The exchange with ${serverNameOf(this.inputs.plan)} failed`;
      const isOld = core.error(status, context).code === 'CLIENT_KEYS_UNSUPPORTED';
      const remedy = isOld ? 'Upgrade it.' : 'Someone may be tampering with it.';
      throw core.error(status, context, remedy);
    }
    const stats: Stats = {
      packetsSent,
      packetsReceived,
      bytesSent,
      bytesReceived,
      retransmissions,
      keygenMs: this.#keygenMs ?? 0,
      exchangeMs: (this.#lastReplyAt - (this.#firstQueryAt ?? 0)) / 1000,
      totalMs: this.#elapsedMs(),
      engine: core.engine.name,
      transport: this.#channel.transportOf(route),
    };
    return {
      outcome: { ...sessionKeyAndTicket(core, session), stats, path },
      requester: new Requests(
        core,
        session,
        this.#channel,
        serverNameOf(this.inputs.plan),
        this.#witness,
        new Contact(),
      ),
    };
  }

  /** When the deadline is, since `connect` was called. */
  #deadlineMs(): number {
    const { timeoutMs, timesOutOnlyInSilence } = this.inputs.plan;
    return timeoutMs + (timesOutOnlyInSilence ? this.#lastProgressMs : 0);
  }

  #noteProgress(): void {
    this.#lastProgressMs = this.#elapsedMs();
    if (this.#keygenMs !== undefined && this.#lastReplyAt > 0)
      this.#uploadFromMs ??= this.#lastProgressMs;
  }

  #timeoutError(): McTinyError {
    const { packetsReceived, steps } = clientStats(this.core, this.#client);
    const { plan } = this.inputs;
    const cause = exchangeCause({
      server: serverNameOf(plan),
      mode: plan.mode,
      answered: packetsReceived,
      steps,
      nowMs: this.#elapsedMs(),
      uploadFromMs: this.#uploadFromMs,
      lastProgressMs: this.#lastProgressMs,
      stalled: this.#witness.asked,
      answersOnlyHello: this.#witness.answered,
    });
    return timeoutError(plan.timeoutMs, cause, this.#channel.problems());
  }
}

export function runExchange(
  core: Core,
  inputs: ExchangeInputs,
  openRoutes: OpenRoutes,
): Promise<Established> {
  return new Exchange(core, inputs).run(openRoutes);
}
