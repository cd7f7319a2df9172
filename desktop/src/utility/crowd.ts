// The process that plays a crowd.
import { setTimeout as sleep } from 'node:timers/promises';
import { abandonExchange, visitConventional } from 'mctiny/demo/crowd';
import { CROWD_CLIENTS, type CrowdState } from '../shared/api.js';
import { loadPinnedKey } from '../shared/pinned-key.js';
import { serveJobs } from './serve-jobs.js';

const AT_ONCE = 8;
const BYTES_BEFORE_SILENCE = 200_000;
const ARRIVAL_SECONDS = 45;
const PATIENCE_MS = 10_000;
const RETRY_MS = 30;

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
      // A member gives up on a server that is restarting.
      const visit = { serverKey, timeoutMs: PATIENCE_MS };
      const bytes = await abandonExchange(address, BYTES_BEFORE_SILENCE, visit).catch(() => 0);
      visiting--;
      if (bytes === 0) {
        await sleep(RETRY_MS);
        continue;
      }
      const socket = visitConventional(conventionalPort, bytes);
      waiting.push(new Promise((resolve) => socket.on('close', resolve)));
      state.clients++;
      state.bytes += bytes;
      update(state);
    }
  }

  await Promise.all(Array.from({ length: AT_ONCE }, sendMembers));
  await Promise.all(waiting);
  return undefined;
});
