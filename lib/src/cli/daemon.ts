// The life of a command that runs until it is stopped: its start, its reloads and its end.
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { loadCore } from '../node/engines.js';
import { messageOf } from '../shared/errors.js';
import { Semaphore } from '../shared/waiting.js';
import { Splicer } from '../tunnel/splice.js';
import { stopSignal } from './command.js';
import { Log } from './log.js';
import type { Settings } from './settings.js';

/** For aborts to arrive. After that, not even a stalled reader of the log keeps the process. */
const FAREWELL_MS = 3000;

export interface Daemon<Plan> {
  /** Called with the first settings, and at each reload. */
  apply(plan: Plan): unknown;
  close(): unknown;
}

interface Life<Plan> {
  /** Checks the settings that a reload can change. */
  plan(settings: Settings): Plan;
  start(log: Log, splicer: Splicer, first: Plan): Daemon<Plan> | Promise<Daemon<Plan>>;
}

/** Resolves to the exit status. */
export async function runDaemon<Plan>(settings: Settings, life: Life<Plan>): Promise<number> {
  const first = life.plan(settings);
  if (settings.onlyChecks) return 0;
  const log = new Log(settings.get('json') !== undefined);
  // A tunnel that someone runs by hand ends with its terminal.
  const stopped = once(stopSignal(settings.path !== undefined || !process.stderr.isTTY), 'abort');
  const splicer = new Splicer(await loadCore(), log.problem);
  const turns = new Semaphore(1);
  let daemon: Daemon<Plan> | undefined;

  /** A signal has no answer, so whoever sends one waits for this file. */
  async function tell(status: 'ok' | 'failed'): Promise<void> {
    const path = process.env.MCTINY_STATUS_FILE;
    if (path) await writeFile(path, `${status}\n`).catch(log.problem);
  }

  async function reload(): Promise<void> {
    if (!daemon) return;
    let outcome = 'The earlier settings stay in force.';
    try {
      const next = await settings.reread();
      const plan = life.plan(next);
      // Half a file could open a service that is meant for `clients` to `anyone`, or offer it to the old hub.
      const fixed = settings.needingRestart(next).join(', ');
      if (fixed) throw new Error(`Only a restart changes ${fixed}.`);
      outcome = 'The other changes are in force.';
      await daemon.apply(plan);
      log.write('reloaded');
      await tell('ok');
    } catch (error) {
      log.write('error', { message: `${messageOf(error)} ${outcome}` });
      await tell('failed');
    }
  }

  if (settings.path !== undefined) process.on('SIGHUP', () => void turns.run(reload));
  try {
    await turns.run(async () => {
      daemon = await life.start(log, splicer, first);
      await daemon.apply(first);
      await tell('ok');
    });
    await stopped;
    return 0;
  } finally {
    await turns.acquire();
    await daemon?.close();
    splicer.resetAll();
    setTimeout(() => process.exit(), FAREWELL_MS).unref();
  }
}
