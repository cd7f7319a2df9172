// A crowd. Each member is a real client, with its own key, socket and cookie. It sends McTiny the
// start of its key, sends the conventional server as many bytes, and falls silent.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect as connectTcp, type Socket } from 'node:net';
import { connect, type Progress, type ServerKey } from '../index.js';
import { ignore, Semaphore } from '../shared/waiting.js';
import { ConventionalServer } from './conventional.js';
import type { SupervisedServer } from './supervised.js';
import { type CrowdReading, KEY_BYTES, LOOPBACK } from './terms.js';

/** A round trip longer than a progress report's interval, so that no member can finish. */
const DELAY_MS = 30;

/** Together they send more than the conventional server can hold. */
const TOUR_CROWD = { clients: 32, bytesEach: 450_000, atOnce: 4 };

interface Visit {
  serverKey: ServerKey;
  timeoutMs?: number;
  signal?: AbortSignal;
}

/** Leaves once at least `bytes` are answered, and resolves to how many were. */
export async function abandonExchange(
  address: string,
  bytes: number,
  { signal, ...options }: Visit,
): Promise<number> {
  const leave = new AbortController();
  const queryBytes = new Map<number, number>();
  let answeredBytes = 0;
  const onProgress = ({ events }: Progress): void => {
    for (const event of events) {
      if (event.type === 'answered') answeredBytes += queryBytes.get(event.step) ?? 0;
      else queryBytes.set(event.step, event.bytes);
    }
    if (answeredBytes >= bytes) leave.abort();
    signal?.throwIfAborted();
  };
  const impairment = { delayMs: DELAY_MS };
  try {
    (await connect(address, { ...options, impairment, onProgress, signal: leave.signal })).close();
  } catch (error) {
    if (!leave.signal.aborted) throw error;
  }
  return Math.min(answeredBytes, KEY_BYTES - 1);
}

/** Sends `bytes`, and then nothing more. */
export function visitConventional(port: number, bytes: number): Socket {
  const socket = connectTcp(port, LOOPBACK).on('error', ignore);
  socket.resume().write(randomBytes(bytes));
  return socket;
}

/** Sends the tour's crowd to both servers, and then an honest client. It fills in `reading` as it goes. */
export async function compareUnderCrowd(
  server: SupervisedServer,
  visit: Required<Omit<Visit, 'timeoutMs'>>,
  reading: CrowdReading,
): Promise<void> {
  const { signal } = visit;
  const address = `udp://${LOOPBACK}:${server.ready.port}`;
  // The first exchange brings the server's code into memory, which is not the crowd's doing.
  (await connect(address, visit)).close();
  await server.reported();
  const bytesAtRest = server.read().residentBytes;

  // The crowd is over in seconds, long before any timeout would help.
  const conventional = new ConventionalServer(0);
  const port = await conventional.listen();
  const sockets: Socket[] = [];
  const turns = new Semaphore(1);

  /** Resolves to whether it had room. */
  const sendConventional = (bytes: number): Promise<boolean> =>
    turns.run(async () => {
      signal.throwIfAborted();
      const { receivedBytes, counts } = conventional;
      const { turnedAway } = counts;
      sockets.push(visitConventional(port, bytes));
      while (conventional.receivedBytes < receivedBytes + bytes)
        await once(conventional, 'data', { signal });
      return counts.turnedAway === turnedAway;
    });

  function measure(): void {
    reading.heldBytes = conventional.counts.heldBytes;
    reading.turnedAway = conventional.counts.turnedAway;
    reading.grownBytes = Math.max(reading.grownBytes, server.read().residentBytes - bytesAtRest);
  }

  async function sendMembers(): Promise<void> {
    for (let sent = 0; sent < TOUR_CROWD.clients / TOUR_CROWD.atOnce; sent++) {
      await sendConventional(await abandonExchange(address, TOUR_CROWD.bytesEach, visit));
      reading.clients++;
      measure();
    }
  }

  try {
    await Promise.all(Array.from({ length: TOUR_CROWD.atOnce }, sendMembers));
    await server.reported();
    measure();
    const hadRoom = await sendConventional(KEY_BYTES);
    const session = await connect(address, visit).catch(ignore);
    session?.close();
    reading.served = { conventional: hadRoom, mctiny: session !== undefined };
  } finally {
    for (const socket of sockets) socket.destroy();
    conventional.close();
  }
}
