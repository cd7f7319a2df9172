// Lends libsodium.js to the WASM core; wasm/primitives.c is the other end.
// scripts/lib/sodium.mjs has packed its WebAssembly into the core's.
import { randomBytes } from '../shared/bytes.js';

interface Sodium {
  memory: WebAssembly.Memory;
  _malloc(length: number): number;
  _sodium_init(): number;
}

/** Room for the largest call, which hashes a public key. */
const SCRATCH_BYTES = 1.5 * 2 ** 20;
/** Its deepest call, ML-KEM decapsulation, uses 19 KB of a stack that ends where its heap begins. */
const STACK_BYTES = 32 * 1024;
const MALLOC_HEADER_BYTES = 8;

export interface SodiumBridge {
  imports: WebAssembly.ModuleImports;
  /** Erases what libsodium left on its stack. */
  wipeStack(): void;
  heap(): Uint8Array;
}

export function compileSodium(core: WebAssembly.Module): Promise<WebAssembly.Module> {
  const [bytes] = WebAssembly.Module.customSections(core, 'libsodium');
  if (!bytes) throw new Error('It is from another release of mctiny: copy its files together.');
  return WebAssembly.compile(bytes);
}

export async function bridgeToSodium(
  module: WebAssembly.Module,
  coreHeap: () => Uint8Array,
): Promise<SodiumBridge> {
  const random = (): number => new DataView(randomBytes(4).buffer).getUint32(0);
  const sodium = await instantiate<Sodium>(module, { env: { random } });
  // It has no means to grow, so this view lasts.
  const heap = new Uint8Array(sodium.memory.buffer);
  if (sodium._sodium_init() < 0) throw new Error('libsodium.js could not start');

  const scratch = sodium._malloc(SCRATCH_BYTES);
  const stackTop = scratch - MALLOC_HEADER_BYTES;
  const outputs: { from: number; to: number; length: number }[] = [];
  let next = scratch;
  let stackIsDirty = false;

  function reserve(length: number): number {
    if (next + length > scratch + SCRATCH_BYTES)
      throw new RangeError('libsodium.js: input too long');
    next += length;
    return next - length;
  }

  const bridge = {
    input(from: number, length: number): number {
      const to = reserve(length);
      heap.set(coreHeap().subarray(from, from + length), to);
      return to;
    },
    output(to: number, length: number): number {
      const from = reserve(length);
      outputs.push({ from, to, length });
      return from;
    },
    update(address: number, length: number): number {
      const from = bridge.input(address, length);
      outputs.push({ from, to: address, length });
      return from;
    },
    done(copyOutputs: number): void {
      for (const { from, to, length } of outputs.splice(0)) {
        if (copyOutputs) coreHeap().set(heap.subarray(from, from + length), to);
      }
      heap.fill(0, scratch, next);
      next = scratch;
      stackIsDirty = true;
    },
  };

  return {
    imports: { ...sodium, ...bridge },
    heap: () => heap,
    wipeStack() {
      if (stackIsDirty) heap.fill(0, stackTop - STACK_BYTES, stackTop);
      stackIsDirty = false;
    },
  };
}

/** Gives the module's exports. A function that `imports` lacks throws if it is ever called. */
export async function instantiate<Exports>(
  module: WebAssembly.Module,
  imports: WebAssembly.Imports,
): Promise<Exports> {
  for (const { module: from, name } of WebAssembly.Module.imports(module)) {
    (imports[from] ??= {})[name] ??= () => {
      throw new Error(`${name} is not available here`);
    };
  }
  return (await WebAssembly.instantiate(module, imports)).exports as Exports;
}
