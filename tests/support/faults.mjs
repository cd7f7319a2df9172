// The test's side of faults.c.
import { readFileSync, writeFileSync, openSync, writeSync, closeSync } from 'node:fs';
import { join } from 'node:path';
import { binary, temporaryFolder } from './programs.mjs';

const FIELDS = [
  'wallMs',
  'steadyMs',
  'randomFailsAt',
  'killAt',
  'fullAt',
  'readOnly',
  'randomCalls',
  'diskChanges',
  'allocations',
  'opensByOtherThreads',
  'runsFailWith',
  'runsTried',
  'hangs',
  'heldMs',
  'readsHang',
];

/** Returns { env, set, get, pass }. A program started with `env` obeys later changes too. */
export function faults(initial = {}) {
  const path = join(temporaryFolder(), 'controls');
  writeFileSync(path, Buffer.alloc(8 * FIELDS.length));
  const get = (name) => Number(readFileSync(path).readBigInt64LE(8 * FIELDS.indexOf(name)));
  function set(values) {
    const file = openSync(path, 'r+');
    for (const [name, value] of Object.entries(values)) {
      writeSync(file, BigInt64Array.of(BigInt(value)), 0, 8, 8 * FIELDS.indexOf(name));
    }
    closeSync(file);
  }
  /** Lets time pass at once, on both clocks. */
  const pass = (ms) => set({ wallMs: get('wallMs') + ms, steadyMs: get('steadyMs') + ms });
  set(initial);
  const env = { ...process.env, LD_PRELOAD: binary('faults.so'), MCTINY_FAULTS: path };
  return { env, set, get, pass };
}
