import { timingSafeEqual } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { toHex } from '../bytes.js';
import { connect, loadServerKey, type Mode, type ServerKey } from '../index.js';
import { createIdentity, openTicket } from '../server/index.js';
import { type Command, parse } from './command.js';
import { describeStats } from './connect.js';
import { startProgram } from './programs.js';
import { progressBar } from './progress-bar.js';

const HEADINGS: Record<Mode, string> = {
  mceliece: "The paper's exchange: a fresh 1 MB McEliece key in 971 packets",
  hybrid: 'The default: the same, with 4 more packets for ML-KEM-768 and X25519',
};

/** A state directory that is removed when the process ends. */
export function throwawayStateDir(): string {
  const folder = mkdtempSync(join(tmpdir(), 'mctiny-'));
  process.on('exit', () => {
    rmSync(folder, { recursive: true, force: true });
  });
  return join(folder, 'state');
}

async function showExchange(
  address: string,
  serverKey: ServerKey,
  stateDir: string,
  mode: Mode,
): Promise<void> {
  console.log(`\n${HEADINGS[mode]}`);
  const session = await connect(address, {
    serverKey,
    mode,
    onProgress: progressBar(process.stdout),
  });
  const server = await openTicket(stateDir, session.ticket);
  try {
    console.log(describeStats(session.stats));
    console.log(`Client's key check: ${toHex(session.exportKey('key check', 8))}`);
    console.log(`Server's key check: ${toHex(server.exportKey('key check', 8))} (from the ticket)`);
    if (!timingSafeEqual(session.key, server.key)) throw new Error('The keys differ.');
    console.log('Both sides hold the same key.');
  } finally {
    session.close();
    server.close();
  }
}

export const tour: Command = {
  synopsis: '',
  summary: 'Show both exchanges in the terminal, against a throwaway server',
  options: [],
  async run(args) {
    parse(args, {}, 0);
    process.on('SIGINT', () => process.exit(130));
    const stateDir = throwawayStateDir();
    const { fingerprint, publicKeyPath } = await createIdentity(stateDir);
    console.log(`Created an identity with the fingerprint ${fingerprint}`);
    const server = await startProgram<{ port: number }>('mctiny-server', [
      stateDir,
      '127.0.0.1',
      '0',
      '--json',
    ]);
    try {
      const address = `udp://127.0.0.1:${server.ready.port}`;
      console.log(`Started mctiny-server on ${address}`);
      const serverKey = await loadServerKey(publicKeyPath, { fingerprint });
      await showExchange(address, serverKey, stateDir, 'mceliece');
      await showExchange(address, serverKey, stateDir, 'hybrid');
    } finally {
      await server.stop();
    }
    console.log('\nStopped the server.');
    return 0;
  },
};
