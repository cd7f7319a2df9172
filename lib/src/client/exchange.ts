// Drives the core's handshake from its first query to a session.
import type { Core } from '../engine/core.js';
import type { Arrival, DueQueries, Handshake, PathMemory } from '../engine/handshake.js';
import { type Bytes, copyOf, wipe } from '../shared/bytes.js';
import { performance } from '../shared/clock.js';
import { abortError, type McTinyError, timeoutError } from '../shared/errors.js';
import { Deadline } from '../shared/waiting.js';
import type { Machine, RouteSet } from '../transport/route-set.js';
import type { KeyRace } from './key-race.js';
import type { OneTimeKey } from './one-time-keys.js';
import type { Network } from './platform.js';
import { LiveSession } from './session.js';
import type { ConnectSettings } from './settings.js';
import { Silence } from './silence.js';
import { exchangeCause } from './timeouts.js';
import type { PacketEvent } from './types.js';

const FRAME_MS = 16;

/** What an exchange learnt of the path to one address, for the next to start from. */
export interface RememberedPath extends PathMemory {
  peer: string;
}

/** A client's exchange reports to it, and times out only in silence. */
export interface Reconnection {
  path: RememberedPath | undefined;
  onReplies(answered: number): void;
  onPath(path: RememberedPath): void;
}

export interface ExchangeInputs {
  settings: ConnectSettings;
  network: Network;
  oneTimeKey: Promise<OneTimeKey>;
  /** When `connect` was called. */
  startedAt: number;
  reconnection: Reconnection | undefined;
}

export class Exchange implements Machine {
  readonly keepsSockets = true;
  readonly #routes: RouteSet;
  readonly #silence: Silence;
  #deadline: Deadline;
  readonly #arrivals: Arrival[] = [];
  readonly #stopped: Promise<never>;
  #stop!: (error: unknown) => void;
  #complete!: (ciphertext: Bytes) => void;
  #isOver = false;
  #answered = 0;
  #keygenMs: number | undefined;
  /** For `onProgress`, which gets one report a frame. */
  readonly #events: PacketEvent[] = [];
  #nextReport: Deadline | undefined;
  /** In the core's microseconds. */
  #firstQueryAt: number | undefined;
  #lastReplyAt = 0;
  /** Since `connect` was called: the latest reply or the one-time key, and when both first were there. */
  #lastProgressMs = 0;
  #uploadFromMs: number | undefined;

  constructor(
    private readonly core: Core,
    private readonly race: KeyRace,
    private readonly inputs: ExchangeInputs,
  ) {
    const { serverName, timeoutMs, signal } = inputs.settings;
    this.#routes = inputs.network.routes;
    this.#silence = new Silence(serverName);
    this.#stopped = new Promise((_, reject) => (this.#stop = reject));
    const end = (aborted?: AbortSignal): void => {
      if (aborted) this.fail(abortError(aborted));
      // That is no silence, and a new attempt would only begin the same work again.
      else if (inputs.reconnection && this.#waitsForOwnWork)
        this.#deadline = new Deadline(timeoutMs, end, signal);
      else this.fail(this.#timeoutError());
    };
    this.#deadline = new Deadline(timeoutMs - this.#elapsedMs(), end, signal);
  }

  get #handshake(): Handshake {
    return this.race.leader.handshake;
  }

  /** For its one-time key, or for the decapsulation. */
  get #waitsForOwnWork(): boolean {
    if (this.#answered === 0) return false;
    return this.#keygenMs === undefined || this.#handshake.ciphertext !== undefined;
  }

  async run(): Promise<LiveSession> {
    const { oneTimeKey, settings } = this.inputs;
    let mcelieceKey: Bytes | undefined;
    try {
      if (settings.signal?.aborted) throw abortError(settings.signal);
      const ciphertext = await Promise.race([this.#stopped, this.#exchangePackets()]);
      this.#routes.attach(undefined);
      this.#nextReport?.expire();
      const key = await Promise.race([this.#stopped, oneTimeKey]);
      // Not interrupted, or the other thread would write the result after it was wiped.
      mcelieceKey = await key.decapsulate(ciphertext);
      return this.#finish(await Promise.race([this.#stopped, Promise.resolve(mcelieceKey)]));
    } catch (error) {
      this.#routes.close();
      throw error;
    } finally {
      this.#isOver = true;
      this.#deadline.cancel();
      this.#nextReport?.cancel();
      if (mcelieceKey) wipe(mcelieceKey);
    }
  }

  /** Two calls into the core serve a whole batch of replies, and the queries that they release. */
  next(now: number): DueQueries {
    if (this.#arrivals.length > 0) this.#receiveArrivals();
    const due = this.race.nextQueries(now);
    for (const query of due.queries) {
      const { resent, step, datagram } = query;
      this.#firstQueryAt ??= now;
      if (query.renewPorts) this.#silence.probeBeside(query);
      this.#record({ type: resent ? 'resent' : 'sent', step }, datagram);
    }
    return this.#silence.withProbe(due);
  }

  receive(datagram: Uint8Array, route: number, now: number): void {
    this.#arrivals.push({ datagram, route, now });
    if (this.#arrivals.length === this.core.sizes.batchDatagrams) this.#receiveArrivals();
  }

  fail(error: unknown): void {
    if (this.#isOver) return;
    this.#routes.attach(undefined);
    this.#stop(error);
  }

  /** Phase 0 starts at once, and the one-time key joins when it is made. */
  #exchangePackets(): Promise<Bytes> {
    const useKey = ({ keygenMs, publicKey }: OneTimeKey): void => {
      if (this.#isOver) return;
      this.#keygenMs = keygenMs;
      this.#noteProgress();
      this.race.setPublicKey(publicKey);
      this.#reportSoon();
      this.#routes.pump();
    };
    this.inputs.oneTimeKey.then(useKey).catch(this.fail.bind(this));
    this.#routes.attach(this);
    this.#routes.open();
    return new Promise((resolve) => (this.#complete = resolve));
  }

  #receiveArrivals(): void {
    const arrivals = this.#arrivals.splice(0);
    const answers = this.race.receive(arrivals);
    if (!answers[0]) {
      for (const { datagram } of arrivals) this.#silence.ignored(datagram);
      return;
    }
    const { reconnection } = this.inputs;
    this.#silence.hello = this.race.leader.hello;
    const path = this.#answered === 0 && reconnection?.path;
    if (path && path.peer === this.#routes.peerOf(this.#handshake.stats.route))
      this.#handshake.recallPath(path);
    this.#silence.accepted(answers[0].datagram);
    this.#answered += answers.length;
    this.#lastReplyAt = arrivals.at(-1)?.now ?? 0;
    this.#noteProgress();
    for (const { step, datagram, roundTrip } of answers) {
      const timing = roundTrip > 0 && { roundTripMs: roundTrip / 1000 };
      this.#record({ type: 'answered', step, ...timing }, datagram);
    }
    reconnection?.onReplies(this.#answered);
    const { ciphertext } = this.#handshake;
    if (ciphertext) this.#complete(ciphertext);
  }

  #finish(mcelieceKey: Bytes): LiveSession {
    const { core } = this;
    const { key, handshake } = this.race.leader;
    const { settings, network, reconnection } = this.inputs;
    const { traffic, route } = handshake.stats;
    const [peer, path] = [this.#routes.peerOf(route), handshake.rememberPath()];
    const state = handshake.finish(mcelieceKey, settings.serverName);
    if (peer !== undefined) reconnection?.onPath({ peer, ...path });
    this.#silence.beginSession();
    const stats = {
      ...traffic,
      keygenMs: this.#keygenMs ?? 0,
      exchangeMs: (this.#lastReplyAt - (this.#firstQueryAt ?? 0)) / 1000,
      totalMs: this.#elapsedMs(),
      engine: core.engine.name,
      transport: this.#routes.transportOf(route),
    };
    return new LiveSession(core, state, network, this.#silence, stats, key.fingerprint);
  }

  #elapsedMs(): number {
    return performance.now() - this.inputs.startedAt;
  }

  #noteProgress(): void {
    this.#lastProgressMs = this.#elapsedMs();
    if (this.inputs.reconnection) this.#deadline.extend(this.inputs.settings.timeoutMs);
    if (this.#keygenMs !== undefined && this.#answered > 0)
      this.#uploadFromMs ??= this.#lastProgressMs;
  }

  #record(event: Omit<PacketEvent, 'atMs' | 'bytes'>, datagram: Uint8Array): void {
    const { onProgress, captureDatagrams } = this.inputs.settings;
    if (!onProgress) return;
    const captured = captureDatagrams && { datagram: copyOf(datagram) };
    this.#events.push({ ...event, bytes: datagram.length, atMs: this.#elapsedMs(), ...captured });
    this.#reportSoon();
  }

  #reportSoon(): void {
    const { onProgress } = this.inputs.settings;
    if (!onProgress || this.#nextReport) return;
    this.#nextReport = new Deadline(FRAME_MS, () => {
      this.#nextReport = undefined;
      try {
        onProgress({
          answered: this.#answered,
          total: this.#handshake.stats.steps,
          keyReady: this.#keygenMs !== undefined,
          elapsedMs: this.#elapsedMs(),
          events: this.#events.splice(0),
        });
      } catch (error) {
        this.fail(error);
      }
    });
  }

  #timeoutError(): McTinyError {
    const { mode, timeoutMs } = this.inputs.settings;
    const cause = exchangeCause(this.#silence, {
      mode,
      mayHaveArrived: this.#routes.mayBeSound,
      answered: this.#answered,
      steps: this.#handshake.stats.steps,
      nowMs: this.#elapsedMs(),
      uploadFromMs: this.#uploadFromMs,
      lastProgressMs: this.#lastProgressMs,
    });
    return timeoutError(timeoutMs, cause, this.#routes.problems());
  }
}
