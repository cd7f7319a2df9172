// A bundled program that comes back on the same port whenever it dies.
import { type ProgramName, type RunningProgram, startProgram } from '../node/programs.js';
import { ignore, sleep } from '../shared/waiting.js';
import { LOOPBACK, READING_MS, type ServerReading } from './terms.js';

/** Long enough for an audience to see that it is gone. */
const DOWNTIME_MS = 1500;

export interface Supervised<Ready> {
  /** From its first start. */
  ready: Ready;
  /** Undefined while it is down. */
  pid(): number | undefined;
  /** Ends this process without warning. Another follows. */
  kill(): Promise<void>;
  stop(): Promise<void>;
}

export async function supervise<Ready extends { port: number }>(
  name: ProgramName,
  argsFor: (port: number) => string[],
  { port = 0, onLine = ignore }: { port?: number; onLine?: (line: unknown) => void } = {},
): Promise<Supervised<Ready>> {
  const start = (on: number): Promise<RunningProgram<Ready>> =>
    startProgram<Ready>(name, argsFor(on), { onLine, quiet: true });
  const stopping = new AbortController();
  const isStopping = (): boolean => stopping.signal.aborted;
  const first = await start(port);
  let current: RunningProgram<Ready> | undefined = first;

  async function revive(): Promise<void> {
    for (let ending = first.ended; ;) {
      const how = await ending;
      current = undefined;
      await sleep(DOWNTIME_MS, stopping.signal);
      if (isStopping()) return;
      console.error(`${how} Starting it again.`);
      try {
        current = await start(first.ready.port);
        ending = isStopping() ? current.stop() : current.ended;
      } catch (error) {
        ending = Promise.resolve((error as Error).message);
      }
    }
  }
  const reviving = revive();

  return {
    ready: first.ready,
    pid: () => current?.pid,
    async kill() {
      await current?.kill();
    },
    async stop() {
      stopping.abort();
      await Promise.all([current?.stop(), reviving]);
    },
  };
}

export interface SupervisedServer extends Supervised<{ port: number }> {
  read(): ServerReading;
  /** Resolves at its next status line. */
  reported(): Promise<void>;
}

interface Status {
  event: string;
  residentBytes: number;
  answered: Record<string, number>;
}

export async function superviseServer(
  stateDir: string,
  flags: string[] = [],
): Promise<SupervisedServer> {
  let latest = { residentBytes: 0, answered: 0 };
  const waiting: (() => void)[] = [];
  const onLine = (line: unknown): void => {
    const { event, residentBytes, answered } = line as Status;
    if (event !== 'status') return;
    latest = { residentBytes, answered: Object.values(answered).reduce((a, b) => a + b, 0) };
    for (const resolve of waiting.splice(0)) resolve();
  };
  const reporting = ['--json', '--status-interval', String(READING_MS)];
  const server = await supervise(
    'mctiny-server',
    (port) => [stateDir, LOOPBACK, String(port), ...reporting, ...flags],
    { onLine },
  );
  return {
    ...server,
    read: () => ({ ...latest, pid: server.pid() }),
    reported: () => new Promise((resolve) => waiting.push(resolve)),
  };
}
