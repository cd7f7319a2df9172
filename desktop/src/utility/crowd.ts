// The process that plays a crowd. Each member is a real client, with its own key, socket and
// cookie. It sends McTiny the start of its key, sends the conventional server as many bytes, and
// falls silent.
import { randomBytes } from 'node:crypto';
import { connect as connectTcp } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, type Progress, type ServerKey } from 'mctiny';
import { CROWD_CLIENTS, type CrowdState } from '../shared/api.js';
import { LOOPBACK } from '../shared/conventional.js';
import { loadPinnedKey } from '../shared/pinned-key.js';
import { serveJobs } from './serve-jobs.js';

const AT_ONCE = 8;
const BYTES_BEFORE_SILENCE = 200_000;
const ARRIVAL_SECONDS = 45;
/** A round trip longer than a progress report's interval, so that no member can finish. */
const DELAY_MS = 30;
const PATIENCE_MS = 10_000;

/** Resolves to the bytes that the server answered, or to 0 if the member gave up. */
async function visitMcTiny(address: string, serverKey: ServerKey): Promise<number> {
  const leave = new AbortController();
  const queryBytes = new Map<number, number>();
  let answeredBytes = 0;
  const onProgress = ({ events }: Progress): void => {
    for (const { type, step, bytes } of events) {
      if (type === 'answered') answeredBytes += queryBytes.get(step) ?? 0;
      else queryBytes.set(step, bytes);
    }
    if (answeredBytes >= BYTES_BEFORE_SILENCE) leave.abort();
  };
  const options = { impairment: { delayMs: DELAY_MS }, timeoutMs: PATIENCE_MS };
  // It always rejects: the member leaves, or gives up on a server that is restarting.
  await connect(address, { ...options, serverKey, onProgress, signal: leave.signal }).catch(
    () => undefined,
  );
  return leave.signal.aborted ? answeredBytes : 0;
}

/** Resolves when the server has hung up. */
function visitConventional(port: number, bytes: number): Promise<unknown> {
  const socket = connectTcp(port, LOOPBACK).on('error', () => undefined);
  socket.resume().write(randomBytes(bytes));
  return new Promise((resolve) => socket.on('close', resolve));
}

// The main process ends a crowd early by ending this process.
serveJobs<'crowd'>(async ({ address, key, conventionalPort }, update) => {
  const serverKey = await loadPinnedKey(key);
  const state: CrowdState = { running: true, clients: 0, bytes: 0 };
  const waiting: Promise<unknown>[] = [];
  const deadline = performance.now() + ARRIVAL_SECONDS * 1000;
  let visiting = 0;

  async function sendMembers(): Promise<void> {
    while (state.clients + visiting < CROWD_CLIENTS && performance.now() < deadline) {
      visiting++;
      const bytes = await visitMcTiny(address, serverKey);
      visiting--;
      if (bytes === 0) {
        await sleep(DELAY_MS);
        continue;
      }
      waiting.push(visitConventional(conventionalPort, bytes));
      state.clients++;
      state.bytes += bytes;
      update(state);
    }
  }

  await Promise.all(Array.from({ length: AT_ONCE }, sendMembers));
  await Promise.all(waiting);
  return undefined;
});
