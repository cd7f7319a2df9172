// The process that runs exchanges. A session's secrets live and are wiped here.
import { pathToFileURL } from 'node:url';
import { connect, type ExportKey, loadServerKey } from 'mctiny';
import { openTicket } from 'mctiny/server';
import { serveJobs } from './serve-jobs.js';

const BASE_TIMEOUT_MS = 30_000;
/** A clean exchange takes about nine. */
const ROUND_TRIPS_ALLOWED = 100;

function keyCheckOf(holder: { exportKey: ExportKey }): string {
  return Buffer.from(holder.exportKey('key check', 8)).toString('hex');
}

/** What any replica of the server would derive. Eight rotations leave it unable to. */
async function keyCheckFromTicket(
  stateDir: string,
  ticket: Uint8Array,
): Promise<string | undefined> {
  const opened = await openTicket(stateDir, ticket).catch(() => undefined);
  try {
    return opened && keyCheckOf(opened);
  } finally {
    opened?.close();
  }
}

serveJobs<'exchange'>(async (input, onProgress, signal) => {
  const { address, key, engine, mode, delayMs, loss, stateDir } = input;
  const options = {
    serverKey: await loadServerKey(pathToFileURL(key.path), { fingerprint: key.fingerprint }),
    engine,
    mode,
    impairment: { delayMs, loss },
    timeoutMs: BASE_TIMEOUT_MS + ROUND_TRIPS_ALLOWED * delayMs,
    signal,
  };
  if (input.warmUp) (await connect(address, options)).close();

  const session = await connect(address, { ...options, onProgress });
  try {
    return {
      state: 'done',
      stats: session.stats,
      keyCheck: keyCheckOf(session),
      serverKeyCheck: stateDir && (await keyCheckFromTicket(stateDir, session.ticket)),
    };
  } finally {
    session.close();
  }
});
