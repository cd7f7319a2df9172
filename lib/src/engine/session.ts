// native/binding/session_operations.c. Times are in microseconds.
import { allocate, type Bytes, copyOf, wipe } from '../shared/bytes.js';
import { DatagramBatch } from './batch.js';
import { type Block, type Core, MODES } from './core.js';
import type { DueQueries, HandshakeOptions, Query } from './handshake.js';
import { createFrame, type Opening } from './stream.js';

/** In milliseconds since 1970. */
export interface SessionDates {
  started: number;
  lastAnswer: number;
}

/** A `struct mctiny_session`: a finished exchange, and the requests that it has in flight. */
export class SessionState {
  readonly block: Block;

  /** It is empty until `Handshake.finish` or `resume` fills it. */
  constructor(private readonly core: Core) {
    this.block = core.engine.allocate(core.sizes.session);
  }

  /** False until a ping's answer has said so. */
  get isReplayable(): boolean {
    return this.core.call('session_is_replayable', this.block)[0] !== 0;
  }

  /** The caller wipes `key` and `peer`. */
  keyAndTicket(): { key: Bytes; peer: Bytes; ticket: Bytes } {
    const { core } = this;
    const [key, peer, ticket] = [core.buffer('key'), core.buffer('peer'), core.buffer('ticket')];
    const [ticketLength] = core.call('session_key_and_ticket', key, peer, ticket, this.block);
    return { key, peer, ticket: ticket.slice(0, ticketLength) };
  }

  /** Gives the request's slot. */
  submit(payload: Uint8Array): number {
    return this.core.check('Cannot send the request', 'session_submit', this.block, payload)[1];
  }

  /** Gives the slot of a ping that is resent until it is answered, as a request is. */
  submitPing(): number {
    return this.core.check('Cannot send a ping', 'session_submit_ping', this.block)[1];
  }

  /** One ping, beside the requests. */
  ping(): void {
    this.core.call('session_ping', this.block);
  }

  wasSent(slot: number): boolean {
    return this.core.call('session_was_sent', this.block, slot)[0] !== 0;
  }

  cancel(slot: number): void {
    this.core.call('session_cancel', this.block, slot);
  }

  nextQueries(
    now: number,
    limit = this.core.sizes.batchDatagrams,
  ): DueQueries<Query & { silent: boolean }> {
    const batch = DatagramBatch.of(this.core);
    const [count, deadline] = batch.call('session_next_queries', this.block, now, limit);
    const queries = batch.unpack(count, (datagram, record) => ({
      datagram,
      routes: record[1],
      renewPorts: record[2] !== 0,
      silent: record[3] !== 0,
    }));
    return { queries, deadline };
  }

  /** Nothing unless it answers a request or a ping. */
  receive(
    datagram: Uint8Array,
    route: number,
    now: number,
  ): { slot: number; status: number; payload: Bytes } | 'ping' | undefined {
    const room = this.core.reusedBuffer('payload');
    const results = this.core.call('session_receive', room, this.block, datagram, route, now);
    const [answered, slot, status, length, answeredPing] = results;
    if (!answered) return answeredPing ? 'ping' : undefined;
    try {
      return { slot, status, payload: copyOf(room.subarray(0, length)) };
    } finally {
      wipe(room);
    }
  }

  /** The result is secret, unless the session has a client key. */
  save(serverFingerprint: Uint8Array, { started, lastAnswer }: SessionDates): Bytes {
    const saved = this.core.buffer('savedSession');
    this.core.call('session_save', saved, this.block, serverFingerprint, started, lastAnswer);
    return saved;
  }

  /** Nothing if `saved` is damaged, or belongs to another server, client or mode. */
  resume(
    saved: Uint8Array,
    serverFingerprint: Uint8Array,
    seed: Uint8Array,
    { mode, clientKey = allocate(0), routeCount, relayRoutes }: HandshakeOptions,
  ): SessionDates | undefined {
    const buffers = [this.block, saved, serverFingerprint, clientKey, seed];
    const numbers = [MODES.indexOf(mode), routeCount, relayRoutes];
    const [resumed, started, lastAnswer] = this.core.call('session_resume', ...buffers, ...numbers);
    return resumed ? { started, lastAnswer } : undefined;
  }

  /** The first frame of a stream. */
  createOpening(withService = false): Opening {
    const secrets = this.core.buffer('streamOpening');
    const frame = this.core.withSeed((seed) =>
      createFrame(this.core, 'create_opening', secrets, this.block, seed, Number(withService)),
    );
    return { frame, secrets };
  }

  renewAfterOpening(renewal: Bytes): void {
    this.core.call('renew_after_opening', this.block, renewal);
  }

  free(): void {
    this.block.free();
  }
}
