import { once } from 'node:events';
import { existsSync, readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { loadServerKey, type ServerKey } from '../index.js';
import {
  type ProgramName,
  type RunningProgram,
  startProgram,
  throwawayState,
} from '../node/programs.js';
import { createIdentity } from '../server/index.js';
import { type Command, numberOption, parse, UsageError } from './command.js';
import { DEMO_HOST, serveDemoPage } from './demo-page.js';
import { stopSignal } from './stopping.js';

const DEFAULT_PORT = 4430;
const OPTIONS = {
  port: { type: 'string', default: String(DEFAULT_PORT) },
  state: { type: 'string' },
} as const;

/** The directory's first identity, made now if there is no directory. */
async function identityIn(stateDir: string): Promise<ServerKey> {
  if (!existsSync(stateDir)) await createIdentity(stateDir, { cookieKeys: 'directory' });
  const folder = join(stateDir, 'public');
  const [name] = existsSync(folder) ? readdirSync(folder).filter((n) => !n.startsWith('.')) : [];
  if (name) return loadServerKey(join(folder, name));
  throw new Error(
    `${stateDir} holds no identity. Give --state a state directory, or a path that does not exist yet.`,
  );
}

/** Runs the server, the relay and the page until `stopping` fires. */
async function runDemo(stateDir: string, port: number, stopping: AbortSignal): Promise<void> {
  const programs: RunningProgram<unknown>[] = [];
  async function start<Ready>(name: ProgramName, args: string[]): Promise<Ready> {
    const program = await startProgram<Ready>(name, args);
    programs.push(program);
    // The page stays up, and can show what a client sees of an outage.
    void program.ended.then(() => {
      if (!stopping.aborted && programs.includes(program)) console.error(`${name} has stopped.`);
    });
    return program.ready;
  }

  try {
    const key = await identityIn(stateDir);
    const serverArgs = [stateDir, DEMO_HOST, '0', '--json'];
    const server = await start<{ port: number }>('mctiny-server', serverArgs);
    const relayArgs = ['--listen', `${DEMO_HOST}:0`, '--upstream', `${DEMO_HOST}:${server.port}`];
    const relay = await start<{ url: string }>('mctiny-relay', relayArgs);
    const page = await serveDemoPage({
      port,
      relay: relay.url,
      serverKey: key.toBytes(),
      fingerprint: key.fingerprint,
    });
    console.log(`Open ${page.url}`);
    console.log(
      `mctiny-server is on UDP port ${server.port}, behind mctiny-relay. Ctrl-C stops both.`,
    );
    if (!stopping.aborted) await once(stopping, 'abort');
    page.close();
  } finally {
    await Promise.all(programs.splice(0).map((program) => program.stop()));
  }
}

export const demo: Command = {
  synopsis: '[OPTIONS]',
  summary: 'Serve a page that runs an exchange and shows every packet',
  options: [
    `--port N     the page's port on ${DEMO_HOST} (default ${DEFAULT_PORT}; 0 picks a free one)`,
    '--state DIR  the state directory to serve, made if missing (default: a throwaway one)',
  ],
  async run(args) {
    const { values } = parse(args, OPTIONS, 0);
    const port = numberOption('--port', values.port, 0, 65_535);
    if (!Number.isInteger(port)) throw new UsageError('--port must be a whole number.');
    const stopping = stopSignal();
    await runDemo(resolve(values.state ?? throwawayState().stateDir), port, stopping);
    return 0;
  },
};
