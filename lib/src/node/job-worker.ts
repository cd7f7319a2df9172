// The thread on which the WASM engine makes keys, decapsulates and changes state directories.
import './surroundings.js';

import { parentPort } from 'node:worker_threads';
import type { PlainArgument, Results } from '../engine/core.js';
import { isBytes, wipe } from '../shared/bytes.js';
import { Rpc } from '../shared/rpc.js';
import { loadWasmEngine } from './engines.js';

export interface JobMethods {
  run(
    operation: number,
    args: PlainArgument[],
  ): Promise<{ results: Results; args: PlainArgument[] }>;
}

const engine = loadWasmEngine();

new Rpc(parentPort, {
  async run(operation, args) {
    try {
      return { results: Array.from((await engine).call(operation, args)) as Results, args };
    } catch (error) {
      wipe(...args.filter(isBytes));
      throw error;
    }
  },
} satisfies JobMethods);
