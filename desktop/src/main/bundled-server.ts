// The real mctiny-server, on loopback. What the app says of it comes from its own status lines.
import { execFile } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { loadServerKey } from 'mctiny';
import { type ProgramName, programPath, type RunningProgram, startProgram } from 'mctiny/server';
import * as z from 'zod';
import { errorMessage } from '../../../web/src/format.js';
import { DOWNTIME_MS, type Emit, READING_MS, RING_SLOTS, type ServerState } from '../shared/api.js';
import { LOOPBACK } from '../../../lib/src/demo/terms.js';
import type { PinnedKey } from '../shared/pinned-key.js';
import { setAside } from './files.js';

/** The server rereads its keys four times a second. */
const ROTATION_SEEN_WITHIN_MS = 5000;

const counts = z.record(z.string(), z.number());

const statusSchema = z.object({
  residentBytes: z.number(),
  answered: counts,
  dropped: counts,
  ring: z.object({
    latest: z.number(),
    present: z.array(z.number()),
    ageSeconds: z.number(),
    generation: z.string(),
  }),
});

const sum = (each: Record<string, number>): number =>
  Object.values(each).reduce((total, count) => total + count, 0);

function runProgram(name: ProgramName, ...args: string[]): Promise<void> {
  return new Promise((resolve, reject) => {
    execFile(programPath(name), args, { windowsHide: true }, (error, _stdout, stderr) => {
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
  /**
   * Emits `restart` once a process has been killed, `rotate` for each step of its ring, and
   * `report` for each status line.
   */
  readonly happenings = new EventEmitter();
  /** Steps that the ring was seen to take, by the clock or by hand. */
  rotations = 0;
  /** Packets that this process dropped because no key of its ring opens their cookie. */
  staleCookies = 0;
  #state: ServerState = { state: 'starting' };
  #program: RunningProgram<{ port: number }> | undefined;
  #port = 0;
  #portLost = new AbortController();
  #ring: { latest: number; generation: string } | undefined;
  #ready: Promise<Endpoint>;
  #ringChanges = Promise.resolve();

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

  /** Kills the process without warning: it has nothing to save. One that dies comes back this way too. */
  async restart(): Promise<void> {
    if (this.#state.state !== 'starting') {
      this.#setState({ state: 'starting' });
      this.#ready = this.#track(this.#kill().then(() => this.#start()));
    }
    await this.#ready;
  }

  /** The way out of a damaged state directory, which is kept. */
  async replaceIdentity(): Promise<void> {
    if (this.#state.state !== 'failed') return;
    if (existsSync(this.stateDir)) setAside(this.stateDir);
    this.#ring = undefined;
    await this.restart();
  }

  /** Waits until the server reports the step, so that a full turn of the ring cannot go unseen. */
  rotate(): Promise<void> {
    return this.#changeRing('rotated', async () => {
      const before = this.rotations;
      await runProgram('mctiny-rotate', this.stateDir);
      await this.#reported(() => this.rotations > before);
    });
  }

  /** Waits until the server reports the new ring, or the next run could still use the old one. */
  reseed(): Promise<void> {
    return this.#changeRing('replaced', async () => {
      await this.endpoint();
      await this.#reported(() => this.#ring !== undefined);
      const before = this.#ring?.generation;
      await runProgram('mctiny-rotate', '--reseed', this.stateDir);
      await this.#reported(() => this.#ring?.generation !== before);
    });
  }

  /** If the app dies without calling this, the server sees its standard input close. */
  stop(): void {
    void this.#program?.stop();
    this.#program = undefined;
  }

  async #reported(isSeen: () => boolean): Promise<void> {
    const signal = AbortSignal.timeout(ROTATION_SEEN_WITHIN_MS);
    while (!isSeen()) await once(this.happenings, 'report', { signal });
  }

  #changeRing(verb: string, change: () => Promise<void>): Promise<void> {
    const changed = this.#ringChanges.then(change);
    this.#ringChanges = changed.catch(() => undefined);
    return changed.catch((cause: unknown) => {
      throw new Error(
        `The server’s keys were not ${verb}. Check that it is running, and that ${this.stateDir} can be written to. (${errorMessage(cause)})`,
        { cause },
      );
    });
  }

  async #kill(): Promise<void> {
    const program = this.#program;
    if (!program) return;
    this.#program = undefined;
    await program.kill();
    this.happenings.emit('restart');
    await sleep(DOWNTIME_MS);
  }

  async #start(): Promise<Endpoint> {
    const key = await this.#identity();
    const program = await this.#launch().catch((error: unknown) => {
      if (this.#port === 0) throw error;
      this.#losePort();
      return this.#launch();
    });
    this.#program = program;
    void program.ended.then(() => {
      // A failure to come back shows as the state.
      if (this.#program === program) this.restart().catch(() => undefined);
    });
    const port = (this.#port = program.ready.port);
    const address = `udp://${LOOPBACK}:${port}`;
    this.#setState({ state: 'running', pid: program.pid, address, fingerprint: key.fingerprint });
    return { port, address, key, lost: this.#portLost.signal };
  }

  async #identity(): Promise<PinnedKey> {
    // Stored keys let an exchange outlive a restart.
    const sharing = ['--cookie-keys', 'directory', this.stateDir];
    if (!existsSync(this.stateDir)) await runProgram('mctiny-master', ...sharing);
    else if (!existsSync(join(this.stateDir, 'secret/schedule')))
      await runProgram('mctiny-rotate', ...sharing);
    const folder = join(this.stateDir, 'public');
    const name = readdirSync(folder).find((each) => /^[\da-f]{64}$/.test(each));
    if (!name) throw new Error(`${folder} holds no public key.`);
    const path = join(folder, name);
    return { path, fingerprint: (await loadServerKey(pathToFileURL(path))).fingerprint };
  }

  #launch(): Promise<RunningProgram<{ port: number }>> {
    const flags = ['--json', '--status-interval', String(READING_MS)];
    const args = [this.stateDir, LOOPBACK, String(this.#port), ...flags];
    const onLine = this.#read.bind(this);
    return startProgram('mctiny-server', args, { onLine, quiet: true });
  }

  #read(line: unknown): void {
    const { data } = statusSchema.safeParse(line);
    if (!data || !this.#program) return;
    const { residentBytes, answered, dropped, ring } = data;
    this.staleCookies = dropped.bad_cookie ?? 0;
    const last = this.#ring?.generation === ring.generation ? this.#ring : ring;
    this.#ring = ring;
    for (let steps = (ring.latest - last.latest + RING_SLOTS) % RING_SLOTS; steps > 0; steps--) {
      this.rotations++;
      this.happenings.emit('rotate');
    }
    this.emit('reading', { residentBytes, answered: sum(answered), dropped: sum(dropped), ring });
    this.happenings.emit('report');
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
