// What answers packets and keeps the keys for `serve`, on other threads than the caller's.
import type { Core } from '../engine/core.js';
import {
  type Answer,
  describeCounters,
  type IncomingRequest,
  type KeySettings,
  type KeyStatus,
  type Warn,
} from '../engine/operations/responder.js';
import { McTinyError, messageOf } from '../errors.js';

export interface Endpoint {
  host: string;
  port: number;
}

export interface BackendSettings {
  /** Without it, nothing is answered before `supplyKeys`. */
  stateDir: string | undefined;
  rotate: boolean;
  requireHybrid: boolean;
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
export interface BackendStats extends Omit<KeyStatus, 'generation'> {
  answered: Record<string, number>;
  dropped: Record<string, number>;
}

export interface Backend {
  /** Of the UDP socket. */
  readonly address: Endpoint | undefined;
  /** Each datagram that `onReply` gets is its own. */
  openChannel(onReply: (datagram: Uint8Array) => void): Channel;
  /** Lends the current `struct mctiny_ring` for one synchronous call. It is empty once closed. */
  withRing<T>(use: (ring: Uint8Array) => T): T;
  /** Copies in an array of `struct mctiny_identity` and a ring, in place of those before. */
  supplyKeys(identities: Uint8Array, ring: Uint8Array): Promise<void>;
  stats(): BackendStats;
  /** Sends the answers that it has been given, stops, and wipes the keys. */
  close(): Promise<void>;
}

/** A backend that gets no datagrams serves only `withRing`, and leaves the directory to others. */
export function keySettings(settings: BackendSettings): KeySettings {
  const { stateDir, rotate, requireHybrid, udp, channels } = settings;
  const ringOnly = !udp && !channels;
  const policy = rotate ? (ringOnly ? 'follow' : 'rotate') : 'asStored';
  return { stateDir, policy, ringOnly, requireHybrid };
}

export function listenFailed({ host, port }: Endpoint, cause: unknown): McTinyError {
  const message = `Cannot listen on ${host} port ${port}: ${messageOf(cause)}.`;
  return new McTinyError('LISTEN_FAILED', message);
}

/** Both backends report an array of doubles: these many about the keys, and then the counters. */
export const KEY_FIGURES = 4;

export const figureBytes = (core: Core): number =>
  Float64Array.BYTES_PER_ELEMENT * (KEY_FIGURES + core.sizes.counters);

export function statsFrom(core: Core, figures: Float64Array): BackendStats {
  const [identities = 0, cookieKeyAgeMs = 0, cookieKeySlot = 0, healthy] = figures;
  const keys = { identities, cookieKeyAgeMs, cookieKeySlot, stateDirectoryOk: healthy === 1 };
  const stats: BackendStats = { answered: {}, dropped: {}, ...keys };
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
