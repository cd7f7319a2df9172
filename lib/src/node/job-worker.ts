// The thread on which the WASM engine makes keys and decapsulates.
import './surroundings.js';

import { parentPort } from 'node:worker_threads';
import { jobMethods } from '../engine/jobs.js';
import { Rpc } from '../shared/rpc.js';
import { loadWasmEngine } from './engines.js';
import { portOf } from './workers.js';

const engine = loadWasmEngine();
new Rpc(
  portOf(parentPort),
  jobMethods(() => engine),
);
