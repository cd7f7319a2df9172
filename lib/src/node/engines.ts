import { Core, type OffThread, type PlainArgument } from '../engine/core.js';
import { compileModules, WasmEngine } from '../engine/wasm.js';
import { copyOf, isBytes, wipe } from '../shared/bytes.js';
import { McTinyError, messageOf } from '../shared/errors.js';
import type { Rpc } from '../shared/rpc.js';
import type { EngineName } from '../shared/types.js';
import { NativeEngine } from './addon.js';
import { packageFiles, startWorker } from './files.js';
import type { JobMethods } from './job-worker.js';
import { fileImports } from './wasm-files.js';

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

let jobs: Rpc<JobMethods> | undefined;

/** Copies of the buffers go to the worker and back, and are then wiped. */
const inJobWorker: OffThread = async (operation, args) => {
  if (!jobs || jobs.failed)
    jobs = startWorker<JobMethods>('node/job-worker.js', { idleUnref: true }).rpc;
  const copies: PlainArgument[] = args.map((each) => (isBytes(each) ? copyOf(each) : each));
  try {
    const done = await jobs.call('run', operation, copies);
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
  return (wasmCore ??= loadWasmEngine()
    .then((wasm) => new Core(wasm, inJobWorker))
    .catch((error: unknown) => {
      wasmCore = undefined;
      throw error;
    }));
}
