// What answers packets and keeps the keys for `serve`, on other threads than the caller's. The loop
// is native/server/loop.c on both engines: here on the addon's threads, and in wasm-loop.ts on a worker.
import { uptime } from 'node:os';
import type { KeyView } from '../engine/cookie-keys.js';
import type { Core } from '../engine/core.js';
import {
  type Answer,
  type IncomingRequest,
  Service,
  type ServiceSettings,
  type ServiceStats,
  type Warn,
} from '../engine/service.js';
import { NativeEngine } from '../node/addon.js';
import { nextTick } from '../node/surroundings.js';
import { setImmediate } from '../shared/clock.js';
import { type ListenAddress, listenFailed } from './errors.js';

/** Seals the answer, sends it where `state` says, and wipes `state`. It only borrows `answer`. */
export type Reply = (state: Uint8Array, answer: Answer) => void;

export interface LoopEvents {
  request(request: IncomingRequest, reply: Reply): void;
  /** To a `query`. The listener may keep the datagram. */
  reply(channel: number, datagram: Uint8Array): void;
  warn: Warn;
  /** The loop has stopped by itself, and wiped its keys. */
  fail(error: unknown): void;
}

/** The methods are those of `Service`. */
export interface Loop {
  /** Of the UDP socket. */
  readonly address: ListenAddress | undefined;
  /** A channel is a way in beside the socket, for one client's datagrams. */
  query(channel: number, datagram: Uint8Array): void;
  /** Lends the current keys for one synchronous call. They are empty once it has closed. */
  withKeys<T>(use: (view: KeyView) => T): T;
  supplyIdentities(identities: Uint8Array): Promise<void> | void;
  supplySchedule(schedule: Uint8Array, nowMs: number): Promise<void> | void;
  stats(): ServiceStats;
  /** Sends the answers that it has been given, stops, and wipes the keys. */
  close(): Promise<void>;
}

/** Uptime counts suspension, and does not follow the time of day. */
export const steadyMs = (): number => Math.round(uptime() * 1000);

/** Taken from a mailbox in one turn of the event loop. */
const RECORDS_PER_TURN = 256;

class NativeLoop implements Loop {
  address: ListenAddress | undefined;
  readonly started: Promise<void>;
  readonly #ended: Promise<void>;
  readonly #service: Service;
  readonly #figures: Uint8Array;
  #state: 'starting' | 'running' | 'stopping' | 'ended' = 'starting';
  #onStart!: { resolve(): void; reject(error: unknown): void };
  #onEnd!: () => void;
  #hasUnsentAnswers = false;

  constructor(
    private readonly core: Core,
    private readonly settings: ServiceSettings,
    private readonly events: LoopEvents,
  ) {
    if (!(core.engine instanceof NativeEngine))
      throw new TypeError('mctiny: not the native engine');
    this.#figures = core.buffer('figures');
    this.started = new Promise((resolve, reject) => (this.#onStart = { resolve, reject }));
    this.#ended = new Promise((resolve) => (this.#onEnd = resolve));
    this.#service = new Service(core, settings, events.warn);
    try {
      // Node-API would swallow an exception in the callback itself.
      core.engine.addon.runService(this.#service.handle.view(), () => {
        nextTick(this.#look);
      });
    } catch (error) {
      this.#service.close();
      throw error;
    }
  }

  query(channel: number, datagram: Uint8Array): void {
    this.#service.query(channel, datagram);
  }

  withKeys<T>(use: (view: KeyView) => T): T {
    return this.#service.view().useOnce(use);
  }

  supplyIdentities(identities: Uint8Array): void {
    this.#service.supplyIdentities(identities);
    this.#service.refresh();
  }

  supplySchedule(schedule: Uint8Array, nowMs: number): void {
    this.#service.supplySchedule(schedule, nowMs);
    this.#service.refresh();
  }

  stats(): ServiceStats {
    this.#service.figures(this.#figures);
    return Service.describe(this.core, this.#figures);
  }

  close(): Promise<void> {
    if (this.#state === 'running') this.#state = 'stopping';
    this.#service.stop();
    return this.#ended;
  }

  readonly #look = (): void => {
    const phase = this.#service.look();
    if (phase === 'ended') this.#end();
    if (phase !== 'running') return;
    if (this.#state === 'starting') {
      this.#state = 'running';
      this.address = this.settings.udp && this.#service.address();
      this.#onStart.resolve();
    }
    if (Math.max(this.#passRequests(), this.#passReplies()) === RECORDS_PER_TURN)
      setImmediate(this.#look);
  };

  #end(): void {
    const [before, { udp }, { failure }] = [this.#state, this.settings, this.#service];
    this.#state = 'ended';
    this.#sendAnswers();
    this.#service.figures(this.#figures);
    this.#service.close();
    this.#onEnd();
    if (before === 'running') this.events.fail(failure);
    const isAtSocket = udp && failure.code === 'LISTEN_FAILED';
    this.#onStart.reject(isAtSocket ? listenFailed(udp, failure) : failure);
  }

  #passRequests(): number {
    let count = 0;
    for (let request; count < RECORDS_PER_TURN && (request = this.#service.nextRequest()); count++)
      this.events.request(request, this.#reply);
    return count;
  }

  #passReplies(most = RECORDS_PER_TURN): number {
    let count = 0;
    if (!this.settings.hasChannels) return count;
    for (let reply; count < most && (reply = this.#service.nextReply()); count++)
      this.events.reply(reply.channel, reply.datagram);
    return count;
  }

  readonly #reply: Reply = (state, answer) => {
    if (this.#service.answer(state, answer)) this.#passReplies(1);
    else if (!this.#hasUnsentAnswers) {
      this.#hasUnsentAnswers = true;
      nextTick(this.#sendAnswers);
    }
  };

  readonly #sendAnswers = (): void => {
    this.#hasUnsentAnswers = false;
    this.#service.sendAnswers();
  };
}

export async function startNativeLoop(
  core: Core,
  settings: ServiceSettings,
  events: LoopEvents,
): Promise<Loop> {
  const loop = new NativeLoop(core, settings, events);
  await loop.started;
  return loop;
}
