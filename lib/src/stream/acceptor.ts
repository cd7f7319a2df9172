// The server's streams: who may open one, how many, and when they must end.
//
// A carrier is *pending* until it has proved itself, by a stream's first record or by a claim.
// Anyone can make one pending, by a replay, so it counts against no client's share.
import type { Core } from '../engine/core.js';
import { Peer } from '../engine/keys.js';
import type { Fault, Offer, StreamState } from '../engine/stream.js';
import { toHex, wipe } from '../shared/bytes.js';
import { startTicking, stopTicking, type Ticking } from '../shared/clock.js';
import { Deadline } from '../shared/waiting.js';
import type { Carrier } from '../transport/route.js';
import { Budget } from './budget.js';
import { Endpoint } from './endpoint.js';
import { type Reason, REFUSALS_THAT_END } from './faults.js';
import { PendingConnection, type Reception, type Visitor } from './pending-connection.js';
import type { StreamLimits, StreamStats } from './types.js';

const OPENING_TICKS = 10;

type Client = Visitor['client'];
type Admission = { client: Client } | 'refused' | 'busy';

/** A stream that the server's rules allow. Its handler calls `accept` before it writes, or `refuse`. */
export interface Arrival {
  readonly endpoint: Endpoint;
  /** The handler wipes it. */
  readonly peer: Peer;
  readonly client: Client;
  readonly accept: () => void;
  readonly refuse: (fault: Fault) => void;
}

export interface AcceptorHost {
  limits: StreamLimits;
  requireHybrid: boolean;
  withRing: Reception['host']['withRing'];
  authoriser: {
    admit(fingerprint: string | undefined): Admission | Promise<Admission>;
    /** Returns a function that ends the watch. */
    watch(client: Client, onRefused: () => void): () => void;
  };
  /** Who shares memory with this client: a name that it cannot cheaply change. */
  callerOf(client: Client, address: string | undefined): string;
  /** Why this client may not use that service, where `''` is none. Open streams are asked about too. */
  objection(service: string, client: Client): Fault | undefined;
  handle(arrival: Arrival): Promise<void>;
  audit(type: 'admitted' | 'refused' | 'cut-off', visitor: Visitor, reason?: string): void;
  report(error: unknown): void;
}

interface Admitted {
  readonly id: string;
  readonly peer: Peer;
  /** What `maxStreamsPerClient` counts by: the client's key, or else its session. */
  readonly account: string;
  readonly caller: string;
  readonly client: Client;
}

/** Until its endpoint has a `service`, an open stream is a *spare*, and has no handler. */
interface Held extends Admitted {
  readonly endpoint: Endpoint;
  /** What the audit trail last heard of it. */
  told?: 'admitted' | 'ended';
}

export class StreamAcceptor implements Reception, Ticking {
  /** Each with the tick of its arrival, oldest first. */
  readonly #pending = new Map<PendingConnection | Held, number>();
  readonly #byId = new Map<string, Held>();
  readonly #open = new Set<Held>();
  readonly #openByAccount = new Map<string, number>();
  /** Oldest first. */
  readonly #detached = new Set<Held>();
  readonly #budget: Budget<Held>;
  /** Why the latest streams were ended, by id, for clients that did not hear and come back. */
  readonly #endedUnheard = new Map<string, Fault>();
  /** Openings that wait for `clients` to answer, and whether their session has ended meanwhile. */
  readonly #admitting = new Map<Peer, boolean>();
  readonly #totals: Pick<StreamStats, 'opened' | 'reattached' | 'refused'> = {
    opened: 0,
    reattached: 0,
    refused: {},
  };
  #ticks = 0;
  #state: 'serving' | 'draining' | 'closed' = 'serving';
  #draining: Deadline | undefined;

  constructor(
    private readonly core: Core,
    readonly host: AcceptorHost,
  ) {
    this.#budget = new Budget(host.limits.maxBufferedBytes, (held) => {
      this.#noteEnded(held, 'MAX_BUFFERED_BYTES');
      held.endpoint.evict('MAX_BUFFERED_BYTES');
    });
    startTicking(this);
  }

  accept(carrier: Carrier): void {
    const connection = new PendingConnection(this.core, carrier, this);
    if (this.#state === 'closed') {
      carrier.close();
      return;
    }
    // The oldest goes, since a queue that refused the newest could be held by idle connections.
    for (const oldest of this.#pending.keys()) {
      if (this.#pending.size < this.host.limits.maxPendingStreams) break;
      this.#dismiss(oldest, 'MAX_PENDING_STREAMS');
    }
    this.#pending.set(connection, this.#ticks);
    connection.start();
  }

  stats(): StreamStats {
    return {
      open: this.#open.size,
      detached: this.#detached.size,
      pending: this.#pending.size,
      bufferedBytes: this.#budget.bytes,
      ...this.#totals,
      refused: { ...this.#totals.refused },
    };
  }

  /** Takes no new streams, gives the open ones `drainMs` to finish, and then aborts them. Call it once. */
  async close(drainMs: number): Promise<void> {
    this.#state = 'draining';
    for (const { endpoint } of this.#open) {
      if (endpoint.service === undefined) endpoint.abort('CLOSING');
      else endpoint.announceDraining();
    }
    await this.#emptied(drainMs);
    this.#state = 'closed';
    for (const entry of this.#pending.keys()) this.#dismiss(entry, 'CLOSING');
    for (const { endpoint } of this.#open) endpoint.abort('CLOSING');
    await this.#emptied(Infinity);
    stopTicking(this);
  }

  /** Those that retiring this identity would end. A stream in McEliece mode could be any one's. */
  streamsUnder(serverFingerprint: string): number {
    let count = 0;
    for (const { peer } of this.#open)
      if ((peer.fingerprint ?? serverFingerprint) === serverFingerprint) count++;
    return count;
  }

  /** Aborts the streams of every session that `isOver` picks, by its server's fingerprint. */
  endSessions(isOver: (serverFingerprint: string | undefined) => boolean): void {
    for (const peer of this.#admitting.keys()) {
      if (isOver(peer.fingerprint)) this.#admitting.set(peer, true);
    }
    for (const held of this.#byId.values()) {
      if (isOver(held.peer.fingerprint)) this.#end(held, 'KEYS_REPLACED');
    }
  }

  tick(): void {
    this.#ticks++;
    this.#budget.tick();
    for (const held of this.#open) {
      const { service } = held.endpoint;
      if (service !== undefined && this.host.objection(service, held.client))
        this.#end(held, 'SERVICE_FORBIDDEN');
    }
    for (const [entry, since] of this.#pending) {
      if (this.#ticks - since <= OPENING_TICKS) break;
      this.#dismiss(entry, 'OPENING_TIMEOUT');
    }
  }

  reattached(id: string): void {
    this.#totals.reattached++;
    const held = this.#byId.get(id);
    if (held) this.#detached.delete(held);
  }

  left(connection: PendingConnection, fault?: Fault): void {
    this.#pending.delete(connection);
    if (!fault) return;
    this.#count(fault);
    this.host.audit('refused', connection.visitor, fault);
  }

  /** Without a `reason`, that it is admitted. */
  #audit(held: Held, reason?: Reason, service = held.endpoint.service): void {
    const { told, client, endpoint } = held;
    // A spare has asked for nothing, and reached nothing.
    if (told === 'ended' || (service === undefined && this.#open.has(held))) return;
    held.told = reason ? 'ended' : 'admitted';
    const type = reason ? (told ? 'cut-off' : 'refused') : 'admitted';
    this.host.audit(type, { remote: endpoint.remote, client, service }, reason);
  }

  #count(fault: Fault): void {
    this.#totals.refused[fault] = (this.#totals.refused[fault] ?? 0) + 1;
  }

  #end(held: Held, fault: Fault): void {
    if (held.endpoint.live) this.#noteEnded(held, fault);
    held.endpoint.abort(fault);
  }

  /** Its client may have sent data behind the service record, which nobody will read. */
  #refuse(held: Held, fault: Fault, service: string): void {
    this.#noteEnded(held, fault, service);
    held.endpoint.evict(fault);
  }

  #noteEnded(held: Held, fault: Fault, service?: string): void {
    this.#count(fault);
    this.#audit(held, fault, service);
    if (REFUSALS_THAT_END.includes(fault)) this.#endedUnheard.set(held.id, fault);
    for (const oldest of this.#endedUnheard.keys()) {
      if (this.#endedUnheard.size <= this.host.limits.maxStreams) break;
      this.#endedUnheard.delete(oldest);
    }
  }

  #dismiss(entry: PendingConnection | Held, fault: Fault): void {
    if (entry instanceof PendingConnection) {
      if (fault === 'CLOSING') entry.closed();
      else entry.turnAway(fault);
    } else {
      // An opening that lost its client's race has no carrier, and nobody to refuse.
      if (!this.#detached.has(entry)) this.#end(entry, fault);
      entry.endpoint.drop(fault);
    }
  }

  #emptied(timeoutMs: number): Promise<unknown> {
    return new Promise((resolve) => {
      this.#draining = new Deadline(timeoutMs, resolve);
      if (this.#open.size === 0) this.#draining.expire();
    });
  }

  find(id: string): Endpoint | Fault {
    const endpoint = this.#byId.get(id)?.endpoint;
    if (endpoint?.live) return endpoint;
    return this.#endedUnheard.get(id) ?? 'UNKNOWN_STREAM';
  }

  /** Why there is no room for a stream, or else the detached stream that must give way, if any. */
  #obstacle({ account, caller }: Admitted): Fault | Held | undefined {
    const { maxStreams, maxStreamsPerClient } = this.host.limits;
    if (this.#state !== 'serving') return 'CLOSING';
    const used = this.#openByAccount.get(account) ?? 0;
    const isAtShare = used >= maxStreamsPerClient;
    if (!isAtShare && this.#open.size < maxStreams) return undefined;
    // A client that was killed has a new session when it starts again, but the same key or address.
    for (const held of this.#detached) {
      const isOwn = held.account === account || (!isAtShare && held.caller === caller);
      if (isOwn && this.#open.has(held)) return held;
    }
    return isAtShare ? 'MAX_STREAMS_PER_CLIENT' : 'MAX_STREAMS';
  }

  async admit(offer: Offer, visitor: Visitor): Promise<Fault | ((state: StreamState) => Endpoint)> {
    const { id, clientFingerprint: fingerprint, withService } = offer;
    if (fingerprint !== undefined) visitor.client = { fingerprint, name: undefined };
    const peer = new Peer(this.core, offer.peer);
    if (this.host.requireHybrid && peer.mode !== 'hybrid') return 'NOT_HYBRID';
    const account = fingerprint ?? sessionName(peer);
    this.#admitting.set(peer, false);
    try {
      const admission = await this.host.authoriser.admit(fingerprint);
      if (this.#admitting.get(peer)) return 'KEYS_REPLACED';
      if (admission === 'refused') return 'NOT_AUTHORIZED';
      if (admission === 'busy') return 'LOOKUPS_BUSY';
      const client = (visitor.client = admission.client);
      const caller = this.host.callerOf(client, visitor.remote?.address);
      const admitted = { id, peer, account, caller, client };
      const objection = withService ? undefined : this.host.objection('', client);
      const obstacle = objection ?? this.#obstacle(admitted);
      if (typeof obstacle === 'string') return obstacle;
      return (state) => this.#hold(state, admitted, withService);
    } catch (error) {
      this.host.report(error);
      return 'HANDLER_FAILED';
    } finally {
      this.#admitting.delete(peer);
    }
  }

  #hold(state: StreamState, admitted: Admitted, withService: boolean): Endpoint {
    const endpoint = new Endpoint(this.core, state, {
      confirmed: () => {
        this.#start(held);
      },
      detached: () => {
        this.#detached.add(held);
      },
      resized: () => {
        this.#budget.update(held);
      },
      allowance: () => this.#budget.allowance(held),
      released: () => {
        stopWatching();
        this.#forget(held);
      },
    });
    const held: Held = { ...admitted, endpoint };
    if (withService) endpoint.expectService();
    const stopWatching = this.host.authoriser.watch(held.client, () => {
      this.#end(held, 'NOT_AUTHORIZED');
    });
    this.#byId.set(held.id, held);
    this.#pending.set(held, this.#ticks);
    return endpoint;
  }

  #start(held: Held): void {
    // Asked again, since the place was not reserved. Only now is it sure that this is no replay.
    const obstacle = this.#obstacle(held);
    if (typeof obstacle === 'string') {
      this.#end(held, obstacle);
      return;
    }
    if (obstacle) this.#end(obstacle, 'DISPLACED');
    this.#pending.delete(held);
    this.#open.add(held);
    this.#charge(held.account, 1);
    this.#budget.add(held);
    this.#totals.opened++;
    this.#serve(held).catch((error: unknown) => {
      this.host.report(error);
      this.#end(held, 'HANDLER_FAILED');
    });
  }

  async #serve(held: Held): Promise<void> {
    const { endpoint, peer, client } = held;
    const service = endpoint.peerService ? await endpoint.peerService : '';
    const objection = typeof service === 'string' && this.host.objection(service, client);
    if (typeof service !== 'string' || objection) {
      peer.wipe();
      if (objection) this.#refuse(held, objection, service);
      return;
    }
    endpoint.service = service;
    const accept = (): void => {
      if (endpoint.peerService) endpoint.nameService(service);
      this.#audit(held);
    };
    const refuse = (fault: Fault): void => {
      this.#refuse(held, fault, service);
    };
    // A copy, so that the application cannot change whom the rules are asked about.
    await this.host.handle({ endpoint, peer, client: client && { ...client }, accept, refuse });
  }

  #forget(held: Held): void {
    const reason = held.endpoint.error?.reason as Reason | undefined;
    // An application's own abort is no cut-off.
    if (held.told && reason && reason !== 'ABORTED') this.#audit(held, reason);
    if (this.#open.delete(held)) this.#charge(held.account, -1);
    else held.peer.wipe();
    this.#detached.delete(held);
    this.#pending.delete(held);
    this.#byId.delete(held.id);
    if (this.#open.size === 0) this.#draining?.expire();
  }

  #charge(account: string, streams: number): void {
    const count = (this.#openByAccount.get(account) ?? 0) + streams;
    if (count > 0) this.#openByAccount.set(account, count);
    else this.#openByAccount.delete(account);
  }
}

/** The same for every stream of one session, and useless as a key. */
function sessionName(peer: Peer): string {
  const bytes = peer.exportKey('mctiny: the streams of one session', 16);
  const name = toHex(bytes);
  wipe(bytes);
  return name;
}
