// Runs one exchange at a time in a utility process, shows it and records it.
import { randomUUID } from 'node:crypto';
import type { PacketEvent, Progress } from 'mctiny';
import { errorMessage } from '../../../web/src/format.js';
import { blameLoss, SilenceWatch } from '../../../web/src/silence.js';
import {
  BUNDLED,
  type Emit,
  INTERVENTIONS,
  type Outcome,
  type Run,
  type RunSettings,
} from '../shared/api.js';
import type { PinnedKey } from '../shared/pinned-key.js';
import type { BundledServer } from './bundled-server.js';
import { ConventionalClient } from './conventional-client.js';
import type { ConventionalServer } from './conventional-server.js';
import type { Profiles } from './profiles.js';
import { bundledSilence, remoteSilence } from './silence.js';
import { stepsOf } from './steps.js';
import { Utility } from './utility.js';

interface Target {
  name: string;
  address: string;
  key: PinnedKey;
  /** Only the bundled server has one. */
  stateDir?: string;
}

export class Runner {
  readonly #utility = new Utility('exchange');
  #busy: AbortController | undefined;
  #idle: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly server: BundledServer,
    private readonly conventional: ConventionalServer,
    private readonly profiles: Profiles,
    private readonly keep: (run: Run, events: PacketEvent[]) => void,
    private readonly emit: Emit,
  ) {
    this.#utility.start();
  }

  get busy(): boolean {
    return this.#busy !== undefined;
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

  /** Resolves once the run, if there is one, is in the history. */
  async cancel(): Promise<void> {
    this.#busy?.abort();
    await this.#idle;
  }

  #alone<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    if (this.#busy) throw new Error('An exchange is already running.');
    this.#busy = new AbortController();
    const result = work(this.#busy.signal).finally(() => (this.#busy = undefined));
    this.#idle = result.catch(() => undefined);
    return result;
  }

  async #targetOf(server: string): Promise<Target> {
    if (server === BUNDLED) {
      const { address, key } = await this.server.endpoint().catch((cause: unknown) => {
        throw new Error('The bundled server is not running. Its panel says what to do.', { cause });
      });
      return { name: 'Bundled server', address, key, stateDir: this.server.stateDir };
    }
    const profile = this.profiles.find(server);
    return { name: profile.name, address: profile.address, key: this.profiles.keyOf(profile) };
  }

  /** Collects what the bundled server goes through until the result is called. A crowd counts once. */
  #witness(list: Run['interventions'], clock: () => number | undefined): () => void {
    const { happenings } = this.server;
    const listeners = INTERVENTIONS.map((action) => {
      const listener = (): void => {
        const atMs = clock();
        if (atMs === undefined) return;
        if (action === 'crowd') happenings.off(action, listener);
        list.push({ action, atMs });
        this.emit('intervention', { action, atMs });
      };
      happenings.on(action, listener);
      return [action, listener] as const;
    });
    return () => {
      for (const [action, listener] of listeners) happenings.off(action, listener);
    };
  }

  async #record(settings: RunSettings, warmUp: boolean, signal: AbortSignal): Promise<Run> {
    const { server, ...choices } = settings;
    const { name, address, key, stateDir } = await this.#targetOf(server);
    const steps = await stepsOf(choices);
    this.emit('started', steps);

    const startedAt = new Date().toISOString();
    const events: PacketEvent[] = [];
    const interventions: Run['interventions'] = [];
    /** When the exchange's own clock read zero, while it has packets to come. */
    let origin: number | undefined;
    const stopWitnessing = this.#witness(interventions, () =>
      stateDir && origin !== undefined ? Math.round(performance.now() - origin) : undefined,
    );

    const { rotations, staleCookies } = this.server;
    const explainSilence = (): string =>
      stateDir
        ? bundledSilence(
            this.server,
            this.server.rotations - rotations,
            this.server.staleCookies - staleCookies,
            blameLoss(choices, watch.silentMs),
          )
        : (blameLoss(choices, watch.silentMs) ?? remoteSilence(name, watch.answeredAny));
    const watch = new SilenceWatch(choices.delayMs, () => {
      if (watch.sentAny || !stateDir) this.emit('silence', explainSilence());
    });

    const twin = new ConventionalClient(this.conventional, (transfer) => {
      this.emit('transfer', transfer);
    });
    const isBlock = (step: number): boolean => steps[step]?.kind === 'block';
    const blocks = steps.filter(({ kind }) => kind === 'block').length;
    let blocksAnswered = 0;
    const onProgress = (progress: Progress): void => {
      const { answered, total, elapsedMs } = progress;
      origin = answered < total ? performance.now() - elapsedMs : undefined;
      for (const event of progress.events) {
        events.push({ ...event, datagram: undefined });
        if (event.type === 'answered' && isBlock(event.step)) blocksAnswered++;
      }
      watch.hear(progress);
      this.emit('progress', { progress, silent: watch.silent });
      if (stateDir && !warmUp) twin.advanceTo(blocksAnswered / blocks);
    };

    const outcome = await this.#utility
      .run({ ...choices, address, key, stateDir, warmUp }, onProgress, signal)
      .catch((error: unknown): Outcome => {
        if (signal.aborted) return { state: 'cancelled' };
        const timedOut = watch.silent && (error as Error).cause === 'TIMEOUT';
        return {
          state: 'error',
          message: timedOut ? `Gave up. ${explainSilence()}` : errorMessage(error),
        };
      });
    watch.stop();
    stopWitnessing();

    const run: Run = {
      id: randomUUID(),
      startedAt,
      server: { name, address, fingerprint: key.fingerprint },
      ...choices,
      interventions,
      outcome,
      conventional: await twin.finish(),
    };
    this.keep(run, events);
    return run;
  }
}
