// Runs one exchange at a time in a utility process, shows it and records it.
import { randomUUID } from 'node:crypto';
import type { PacketEvent, Progress } from 'mctiny';
import {
  BUNDLED,
  type Emit,
  type Intervention,
  type Outcome,
  RING_SLOTS,
  type Run,
  type RunSettings,
} from '../shared/api.js';
import { errorMessage } from '../../../web/src/format.js';
import type { PinnedKey } from '../shared/jobs.js';
import type { BundledServer } from './bundled-server.js';
import type { History } from './history.js';
import type { Profiles } from './profiles.js';
import { Utility } from './utility.js';

interface Target {
  name: string;
  address: string;
  key: PinnedKey;
  stateDir?: string;
}

const COOKIES_EXPIRED =
  'The key that sealed this exchange’s cookies has left the ring, so the server now drops its ' +
  'packets. Cancel, and start again.';

export class Runner {
  readonly #utility = new Utility('exchange');
  #busy: AbortController | undefined;
  #noteIntervention: ((action: Intervention) => void) | undefined;

  constructor(
    private readonly server: BundledServer,
    private readonly profiles: Profiles,
    private readonly history: History,
    private readonly emit: Emit,
  ) {
    this.#utility.start();
  }

  run(settings: RunSettings): Promise<Run> {
    return this.#alone((signal) => this.#record(settings, false, signal));
  }

  /** Without added delay or loss, which would hide the difference. */
  compare({ server, mode }: Pick<RunSettings, 'server' | 'mode'>): Promise<Run[]> {
    const shared = { server, mode, delayMs: 0, loss: 0 };
    return this.#alone(async (signal) => {
      const native = await this.#record({ ...shared, engine: 'native' }, true, signal);
      if (native.outcome.state !== 'done') return [native];
      return [native, await this.#record({ ...shared, engine: 'wasm' }, true, signal)];
    });
  }

  cancel(): void {
    this.#busy?.abort();
  }

  /** Marks it in the run under way, if that is with the bundled server. */
  note(action: Intervention): void {
    this.#noteIntervention?.(action);
  }

  async #alone<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    if (this.#busy) throw new Error('An exchange is already running.');
    this.#busy = new AbortController();
    try {
      return await work(this.#busy.signal);
    } finally {
      this.#busy = undefined;
    }
  }

  async #targetOf(server: string): Promise<Target> {
    if (server === BUNDLED) {
      const { address, key } = await this.server.endpoint();
      return { name: 'Bundled server', address, key, stateDir: this.server.stateDir };
    }
    const profile = this.profiles.find(server);
    return { name: profile.name, address: profile.address, key: this.profiles.keyOf(profile) };
  }

  async #record(settings: RunSettings, warmUp: boolean, signal: AbortSignal): Promise<Run> {
    const { server, ...choices } = settings;
    const { name, address, key, stateDir } = await this.#targetOf(server);
    this.emit('started', settings);

    const startedAt = new Date().toISOString();
    const events: PacketEvent[] = [];
    const interventions: Run['interventions'] = [];
    // When the exchange's own clock read zero.
    let origin = performance.now();
    let hasCookie = false;
    let rotations = 0;
    const onProgress = (progress: Progress): void => {
      origin = performance.now() - progress.elapsedMs;
      hasCookie = progress.answered > 0;
      events.push(...progress.events);
      this.emit('progress', progress);
    };
    if (server === BUNDLED) {
      this.#noteIntervention = (action) => {
        interventions.push({ action, atMs: Math.round(performance.now() - origin) });
        if (action === 'rotate' && hasCookie && ++rotations === RING_SLOTS) {
          this.emit('notice', COOKIES_EXPIRED);
        }
      };
    }
    const outcome = await this.#utility
      .run({ ...choices, address, key, stateDir, warmUp }, onProgress, signal)
      .catch((error: unknown): Outcome =>
        signal.aborted ? { state: 'cancelled' } : { state: 'error', message: errorMessage(error) },
      );
    this.#noteIntervention = undefined;

    const run: Run = {
      id: randomUUID(),
      startedAt,
      server: { name, address, fingerprint: key.fingerprint },
      ...choices,
      interventions,
      outcome,
    };
    this.history.add(run, events);
    return run;
  }
}
