import { Core } from '../engine/core.js';
import { type JobMethods, offThreadInWorker } from '../engine/jobs.js';
import { compileModules, WasmEngine } from '../engine/wasm.js';
import { McTinyError, messageOf } from '../shared/errors.js';
import type { Rpc } from '../shared/rpc.js';
import type { EngineName } from '../shared/types.js';
import { NativeEngine } from './addon.js';
import { packageFiles } from './files.js';
import { fileImports } from './wasm-files.js';
import { startWorker } from './workers.js';

export async function loadWasmEngine(): Promise<WasmEngine> {
  try {
    const modules = await compileModules(Buffer.from(packageFiles().wasm, 'base64'));
    return await WasmEngine.instantiate(modules, fileImports);
  } catch (cause) {
    if (cause instanceof McTinyError) throw cause;
    const problem =
      'WebAssembly' in globalThis ? messageOf(cause) : 'WebAssembly is turned off, as by --jitless';
    throw new McTinyError('ENGINE_UNAVAILABLE', `Cannot load the WASM engine: ${problem}.`, {
      cause,
    });
  }
}

async function createWasmCore(): Promise<Core> {
  let jobs: Rpc<JobMethods> | undefined;
  const worker = (): Rpc<JobMethods> => {
    if (!jobs || jobs.failed)
      jobs = startWorker<JobMethods>('node/job-worker.js', { idleUnref: true }).rpc;
    return jobs;
  };
  return new Core(await loadWasmEngine(), offThreadInWorker(worker));
}

let nativeCore: Core | undefined;
let wasmCore: Promise<Core> | undefined;

/** One core per engine and thread. Without a choice: native where it loads. No failure is kept. */
export async function loadCore(engine?: EngineName): Promise<Core> {
  if (engine !== 'wasm') {
    try {
      if (!nativeCore) {
        const native = new NativeEngine();
        nativeCore = new Core(native, native.offThread);
      }
      return nativeCore;
    } catch (error) {
      if (engine === 'native') throw error;
    }
  }
  return (wasmCore ??= createWasmCore().catch((error: unknown) => {
    wasmCore = undefined;
    throw error;
  }));
}
