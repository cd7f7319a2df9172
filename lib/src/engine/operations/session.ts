// native/binding/session_operations.c. Times are in microseconds.
import type { Bytes } from '../../shared/bytes.js';
import { Batch } from '../batch.js';
import { type Core, MODES } from '../core.js';
import type { Block } from '../engine.js';
import type { ClientOptions, DueQueries, Query } from './client.js';

declare module '../core.js' {
  interface Sizes {
    requests: number;
    savedSession: number;
  }
}

/** The caller wipes `key` and `peer`. */
export function sessionKeyAndTicket(
  core: Core,
  session: Block,
): { key: Bytes; peer: Bytes; ticket: Bytes } {
  const [key, peer, ticket] = [core.buffer('key'), core.buffer('peer'), core.buffer('ticket')];
  const [ticketLength] = core.call('session_key_and_ticket', key, peer, ticket, session);
  return { key, peer, ticket: ticket.slice(0, ticketLength) };
}

export function sessionSubmit(
  core: Core,
  session: Block,
  payload: Uint8Array,
): { status: number; slot: number } {
  const [status, slot] = core.call('session_submit', session, payload);
  return { status, slot };
}

export function sessionSubmitPing(core: Core, session: Block): { status: number; slot: number } {
  const [status, slot] = core.call('session_submit_ping', session);
  return { status, slot };
}

/** False until a ping's answer has said so. */
export function sessionIsReplayable(core: Core, session: Block): boolean {
  return core.call('session_is_replayable', session)[0] !== 0;
}

export function sessionWasSent(core: Core, session: Block, slot: number): boolean {
  return core.call('session_was_sent', session, slot)[0] !== 0;
}

export function sessionCancel(core: Core, session: Block, slot: number): void {
  core.call('session_cancel', session, slot);
}

export function sessionNextQueries(
  core: Core,
  session: Block,
  now: number,
  limit = core.sizes.batchDatagrams,
): DueQueries<Query & { silent: boolean }> {
  const batch = Batch.of(core);
  const { bytes, records } = batch;
  const [count, deadline] = core.call('session_next_queries', bytes, records, session, now, limit);
  const queries = batch.unpack(count, (datagram, record) => ({
    datagram,
    routes: record[1],
    renewPorts: record[2] !== 0,
    silent: record[3] !== 0,
  }));
  return { queries, deadline };
}

/** Nothing unless it answers a request or a ping. The reply's `length` bytes go to `payload`. */
export function sessionReceive(
  core: Core,
  payload: Uint8Array,
  session: Block,
  datagram: Uint8Array,
  route: number,
  now: number,
): { slot: number; status: number; length: number } | 'ping' | undefined {
  const results = core.call('session_receive', payload, session, datagram, route, now);
  const [answered, slot, status, length, answeredPing] = results;
  if (answered) return { slot, status, length };
  return answeredPing ? 'ping' : undefined;
}

export function sessionPing(core: Core, session: Block): void {
  core.call('session_ping', session);
}

/** In milliseconds since 1970. */
export interface SessionDates {
  started: number;
  lastAnswer: number;
}

/** The result is secret, unless the session has a client key. */
export function sessionSave(
  core: Core,
  session: Block,
  serverFingerprint: Uint8Array,
  { started, lastAnswer }: SessionDates,
): Bytes {
  const saved = core.buffer('savedSession');
  core.call('session_save', saved, session, serverFingerprint, started, lastAnswer);
  return saved;
}

export interface ResumeOptions extends Omit<ClientOptions, 'serverKey'> {
  serverFingerprint: Uint8Array;
  /** A `struct mctiny_client_key`, or empty. */
  clientKey: Uint8Array;
}

/** Nothing if `saved` is damaged or foreign. */
export function sessionResume(
  core: Core,
  session: Block,
  saved: Uint8Array,
  options: ResumeOptions,
): SessionDates | undefined {
  const { serverFingerprint, clientKey, seed, mode, routeCount, relayRoutes } = options;
  const buffers = [session, saved, serverFingerprint, clientKey, seed];
  const numbers = [MODES.indexOf(mode), routeCount, relayRoutes];
  const [resumed, started, lastAnswer] = core.call('session_resume', ...buffers, ...numbers);
  return resumed ? { started, lastAnswer } : undefined;
}
