import { timingSafeEqual } from 'node:crypto';
import { connect, loadServerKey, type Mode, type ServerKey } from '../index.js';
import { startProgram, throwawayState } from '../node/programs.js';
import { createIdentity, openTicket } from '../server/index.js';
import { toHex } from '../shared/bytes.js';
import { type Command, parse } from './command.js';
import { describeStats } from './connect.js';
import { progressBar } from './progress-bar.js';

const HEADINGS: Record<Mode, string> = {
  mceliece: "The paper's exchange: a fresh 1 MB McEliece key in 971 packets",
  hybrid: 'The default: the same, with 4 more packets for ML-KEM-768 and X25519',
};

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
  const server = await openTicket(stateDir, session.ticket, { requireHybrid: mode === 'hybrid' });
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
    // Death by the signal itself would leave the state directory behind.
    process.on('SIGINT', () => process.exit(130));
    const { stateDir } = throwawayState();
    const { fingerprint, publicKeyPath } = await createIdentity(stateDir, {
      cookieKeys: 'directory',
    });
    console.log(`Created an identity with the fingerprint ${fingerprint}`);
    const serverArgs = [stateDir, '127.0.0.1', '0', '--json'];
    const server = await startProgram<{ port: number }>('mctiny-server', serverArgs);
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
