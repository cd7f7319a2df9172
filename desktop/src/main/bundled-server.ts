// The real mctiny-server, on loopback. Only the C programs ever read its secret key.
import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { loadServerKey } from 'mctiny';
import { type ProgramName, programPath } from 'mctiny/server';
import * as z from 'zod';
import type { Emit, ServerState } from '../shared/api.js';
import { errorMessage } from '../../../web/src/format.js';
import type { PinnedKey } from '../shared/jobs.js';

const HOST = '127.0.0.1';
const STATUS_INTERVAL_MS = 200;
/** Long enough for the audience to see packets go unanswered. */
const DOWNTIME_MS = 400;
const MAX_COMPLAINT_LENGTH = 1000;

const total = z
  .record(z.string(), z.number())
  .transform((counts) => Object.values(counts).reduce((sum, count) => sum + count, 0));

const lineSchema = z.discriminatedUnion('event', [
  z.object({ event: z.literal('listening'), port: z.number() }),
  z.object({
    event: z.literal('status'),
    residentBytes: z.number(),
    answered: total,
    dropped: total,
    ring: z.object({ latest: z.number(), present: z.array(z.number()), ageSeconds: z.number() }),
  }),
]);

function parseLine(text: string): z.infer<typeof lineSchema> | undefined {
  try {
    return lineSchema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

function runProgram(name: ProgramName, stateDir: string): Promise<void> {
  return new Promise((resolve, reject) => {
    execFile(programPath(name), [stateDir], { windowsHide: true }, (error, _stdout, stderr) => {
      if (error) reject(new Error(stderr.trim() || error.message));
      else resolve();
    });
  });
}

export interface Endpoint {
  port: number;
  address: string;
  key: PinnedKey;
  /** Aborted once the port is no longer this server's, which a restart does not cause. */
  lost: AbortSignal;
}

export class BundledServer {
  #state: ServerState = { state: 'starting' };
  #child: ChildProcess | undefined;
  #port = 0;
  #portLost = new AbortController();
  #ready: Promise<Endpoint>;

  constructor(
    readonly stateDir: string,
    private readonly emit: Emit,
  ) {
    this.#ready = this.#track(this.#start());
  }

  get state(): ServerState {
    return this.#state;
  }

  /** Waits out a start or a restart. */
  endpoint(): Promise<Endpoint> {
    return this.#ready;
  }

  /** Kills the process without warning: it has nothing to save. */
  async restart(): Promise<void> {
    if (this.#state.state !== 'starting') {
      this.#setState({ state: 'starting' });
      this.#ready = this.#track(this.#kill().then(() => this.#start()));
    }
    await this.#ready;
  }

  rotate(): Promise<void> {
    return runProgram('mctiny-rotate', this.stateDir);
  }

  /** If the app dies without calling this, the server sees its standard input close. */
  stop(): void {
    const child = this.#child;
    this.#child = undefined;
    child?.kill();
  }

  async #kill(): Promise<void> {
    const child = this.#child;
    if (!child) return;
    this.#child = undefined;
    child.kill('SIGKILL');
    await Promise.all([once(child, 'close'), sleep(DOWNTIME_MS)]);
  }

  async #start(): Promise<Endpoint> {
    const key = await this.#identity();
    const { port, pid } = await this.#launch().catch((error: unknown) => {
      if (this.#port === 0) throw error;
      this.#losePort();
      return this.#launch();
    });
    this.#port = port;
    const address = `udp://${HOST}:${port}`;
    this.#setState({ state: 'running', pid, address, fingerprint: key.fingerprint });
    return { port, address, key, lost: this.#portLost.signal };
  }

  async #identity(): Promise<PinnedKey> {
    if (!existsSync(this.stateDir)) {
      mkdirSync(dirname(this.stateDir), { recursive: true });
      await runProgram('mctiny-master', this.stateDir);
    }
    const folder = join(this.stateDir, 'public');
    const name = readdirSync(folder).find((each) => /^[\da-f]{64}$/.test(each));
    if (!name) throw new Error(`${folder} holds no public key.`);
    const path = join(folder, name);
    return { path, fingerprint: (await loadServerKey(pathToFileURL(path))).fingerprint };
  }

  #launch(): Promise<{ port: number; pid: number }> {
    const flags = ['--json', '--exit-with-stdin', '--status-interval', String(STATUS_INTERVAL_MS)];
    const args = [this.stateDir, HOST, String(this.#port), ...flags];
    const child = spawn(programPath('mctiny-server'), args, { windowsHide: true });
    this.#child = child;
    let complaint = '';
    let listening = false;
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      complaint = (complaint + text).slice(-MAX_COMPLAINT_LENGTH);
    });
    return new Promise((resolve, reject) => {
      createInterface(child.stdout).on('line', (text) => {
        const line = parseLine(text);
        if (line?.event === 'status' && this.#child === child) this.emit('reading', line);
        if (line?.event !== 'listening') return;
        listening = true;
        resolve({ port: line.port, pid: child.pid ?? 0 });
      });
      child.on('error', reject).on('close', (code, signal) => {
        if (this.#child !== child) return;
        this.#child = undefined;
        const ending = `mctiny-server stopped (${signal ?? `exit status ${code ?? '?'}`}).`;
        const error = new Error(`${ending} ${complaint}`.trim());
        if (listening) this.#ready = this.#track(Promise.reject(error));
        else reject(error);
      });
    });
  }

  #track(starting: Promise<Endpoint>): Promise<Endpoint> {
    starting.catch((error: unknown) => {
      this.#losePort();
      this.#setState({ state: 'failed', message: errorMessage(error) });
    });
    return starting;
  }

  #losePort(): void {
    this.#port = 0;
    this.#portLost.abort();
    this.#portLost = new AbortController();
  }

  #setState(state: ServerState): void {
    this.#state = state;
    this.emit('server', state);
  }
}
