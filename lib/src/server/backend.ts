// What answers packets and keeps the keys for `serve`, on other threads than the caller's.
import type { Core } from '../engine/core.js';
import {
  type Answer,
  describeCounters,
  type IncomingRequest,
  KEY_FIGURES,
  type KeySettings,
  type Warn,
} from '../engine/operations/responder.js';
import { KEY_MODES, type KeyMode } from '../engine/operations/server.js';
import { McTinyError, messageOf } from '../shared/errors.js';

export interface Endpoint {
  host: string;
  port: number;
}

export interface BackendSettings extends KeySettings {
  /** Its host is an IP address. Other processes may listen on a port that is `shared`. */
  udp: (Endpoint & { shared: boolean }) | undefined;
  /** Whether `openChannel` will be used. */
  channels: boolean;
}

/** Seals the answer, sends it where the request came from, and wipes `state`. It only borrows `answer`. */
export type Reply = (state: Uint8Array, answer: Answer) => void;

export interface BackendEvents {
  request(request: IncomingRequest, reply: Reply): void;
  warn: Warn;
  /** The backend has stopped by itself, and wiped its keys. */
  fail(error: unknown): void;
}

/** A way to the server beside its socket, for one client's datagrams. */
export interface Channel {
  /** Takes a copy. As on a network, a datagram may be dropped under load. */
  send(datagram: Uint8Array): void;
  close(): void;
}

/** The counters have the labels of mctiny-server's metrics. */
export interface BackendStats {
  identities: number;
  cookieKeyAgeMs: number;
  /** Of the latest key. It counts manual steps too, so it is no time of day. */
  cookieKeyMinute: number;
  /** The directory's. */
  cookieKeyMode: KeyMode;
  stateDirectoryOk: boolean;
  answered: Record<string, number>;
  dropped: Record<string, number>;
}

export interface Backend {
  /** Of the UDP socket. */
  readonly address: Endpoint | undefined;
  /** Each datagram that `onReply` gets is its own. */
  openChannel(onReply: (datagram: Uint8Array) => void): Channel;
  /** Lends the current `struct mct_key_view` for one synchronous call. It is empty once closed. */
  withRing<T>(use: (view: Uint8Array) => T): T;
  /** Copies in an array of `struct mctiny_identity`. */
  supplyIdentities(identities: Uint8Array): Promise<void>;
  /** Copies in a `struct mct_schedule`, with the time on its clock. */
  supplySchedule(schedule: Uint8Array, nowMs: number): Promise<void>;
  stats(): BackendStats;
  /** Sends the answers that it has been given, stops, and wipes the keys. */
  close(): Promise<void>;
}

/** A server's cookie keys, for whoever shares them with other replicas. */
export interface KeyTable extends Pick<Backend, 'supplySchedule'> {
  /** Lends the current `struct mct_schedule` for one synchronous call. */
  withSchedule<T>(use: (schedule: Uint8Array) => T): T;
}

export function listenFailed({ host, port }: Endpoint, cause: unknown): McTinyError {
  const message = `Cannot listen on ${host} port ${port}: ${messageOf(cause)}.`;
  return new McTinyError('LISTEN_FAILED', message);
}

/** Both backends report an array of doubles: the keys' status, and then the counters. */
export const figureBytes = (core: Core): number =>
  Float64Array.BYTES_PER_ELEMENT * (KEY_FIGURES + core.sizes.counters);

export function statsFrom(core: Core, figures: Float64Array): BackendStats {
  const [identities = 0, cookieKeyAgeMs = 0, cookieKeyMinute = 0, mode = 0, healthy] = figures;
  const stats: BackendStats = {
    answered: {},
    dropped: {},
    identities,
    cookieKeyAgeMs,
    cookieKeyMinute,
    cookieKeyMode: KEY_MODES[mode] ?? 'memory',
    stateDirectoryOk: healthy === 1,
  };
  for (const { counter, group, name } of describeCounters(core))
    stats[group][name] = figures[KEY_FIGURES + counter] ?? 0;
  return stats;
}

/** Numbers the channels from 1, and hands each its replies. */
export class Channels {
  readonly #listeners = new Map<number, (datagram: Uint8Array) => void>();
  #last = 0;

  constructor(private readonly submit: (channel: number, datagram: Uint8Array) => void) {}

  open(onReply: (datagram: Uint8Array) => void): Channel {
    do this.#last = (this.#last % 2 ** 31) + 1;
    while (this.#listeners.has(this.#last));
    const channel = this.#last;
    this.#listeners.set(channel, onReply);
    return {
      send: (datagram) => {
        if (this.#listeners.has(channel)) this.submit(channel, datagram);
      },
      close: () => void this.#listeners.delete(channel),
    };
  }

  reply(channel: number, datagram: Uint8Array): void {
    this.#listeners.get(channel)?.(datagram);
  }
}
