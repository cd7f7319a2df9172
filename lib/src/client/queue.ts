// An exchange holds two megabytes and a socket, so a crowd of them waits before it takes either.
import { clearTimeout, setTimeout } from '../shared/clock.js';
import { abortError, McTinyError } from '../shared/errors.js';
import { Semaphore } from '../shared/semaphore.js';
import { onAbort } from '../shared/waiting.js';
import { type Plan, sharedClock } from './plan.js';

/** At a second each, as on a long path, this many keep a processor busy making their keys. */
const EXCHANGES_PER_SERVER = 32;
/** More than one server's share, so that a dead one does not hold up the others. */
const EXCHANGES = 96;
/** A timeout names the queue if this much of the time went there. */
const NOTABLE_SHARE = 0.1;

const everyServer = new Semaphore(EXCHANGES);
const servers = new Map<string, Semaphore>();

function timeoutInQueue(message: string, waitedMs: number): McTinyError {
  return new McTinyError(
    'TIMEOUT',
    `${message} It waited ${Math.round(waitedMs)} ms in the queue behind other calls of connect(), ` +
      `of which ${EXCHANGES_PER_SERVER} run at once for a server. Start fewer, or raise timeoutMs.`,
    { reason: 'QUEUED' },
  );
}

/** Runs `exchange` when its turn comes. Until then, this watches the deadline and the signal. */
export async function inTurn<T>(
  plan: Plan,
  signal: AbortSignal | undefined,
  exchange: () => Promise<T>,
): Promise<T> {
  const name = plan.addresses.join(' ');
  const server = servers.get(name) ?? new Semaphore(EXCHANGES_PER_SERVER);
  servers.set(name, server);
  const queued = !server.hasRoom || !everyServer.hasRoom;
  const waiting = new AbortController();
  const leave = (): void => {
    waiting.abort();
  };
  const timer = setTimeout(leave, Math.max(0, plan.startedAt + plan.timeoutMs - sharedClock()));
  const forgetSignal = onAbort(signal, leave);
  let waitedMs: number | undefined;
  const start = (): Promise<T> => {
    waitedMs = queued ? sharedClock() - plan.startedAt : 0;
    return exchange();
  };
  try {
    return await server.run(() => everyServer.run(start, waiting.signal), waiting.signal);
  } catch (error) {
    if (waitedMs === undefined) {
      if (signal?.aborted) throw abortError(signal);
      throw timeoutInQueue(`Timed out after ${plan.timeoutMs} ms.`, plan.timeoutMs);
    }
    const timedOut = error instanceof McTinyError && error.code === 'TIMEOUT';
    if (!timedOut || waitedMs < NOTABLE_SHARE * plan.timeoutMs) throw error;
    throw timeoutInQueue(error.message, waitedMs);
  } finally {
    clearTimeout(timer);
    forgetSignal();
    if (server.idle && servers.get(name) === server) servers.delete(name);
  }
}
