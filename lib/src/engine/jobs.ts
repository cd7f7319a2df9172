// Slow operations on other threads.
import { copyOf, isBytes, wipe } from '../shared/bytes.js';
import type { Rpc } from '../shared/rpc.js';
import type { Engine, OffThread, PlainArgument, Results } from './engine.js';

export interface JobMethods {
  run(
    operation: number,
    args: PlainArgument[],
  ): Promise<{ results: Results; args: PlainArgument[] }>;
}

/** The worker's end. */
export function jobMethods(engine: () => Promise<Engine>): JobMethods {
  return {
    async run(operation, args) {
      try {
        return { results: Array.from((await engine()).call(operation, args)) as Results, args };
      } catch (error) {
        wipe(...args.filter(isBytes));
        throw error;
      }
    },
  };
}

/** The caller's end. Copies of the buffers go to the worker and back, and are then wiped. */
export function offThreadInWorker(worker: () => Pick<Rpc<JobMethods>, 'call'>): OffThread {
  return async (operation, args) => {
    const copies: PlainArgument[] = args.map((argument) =>
      isBytes(argument) ? copyOf(argument) : argument,
    );
    try {
      const done = await worker().call('run', operation, copies);
      done.args.forEach((returned, i) => {
        if (!isBytes(returned)) return;
        (args[i] as Uint8Array).set(returned);
        wipe(returned);
      });
      return done.results;
    } finally {
      wipe(...copies.filter(isBytes));
    }
  };
}
