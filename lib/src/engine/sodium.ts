// Lends libsodium.js to the WASM core; wasm/primitives.c is the other end.
import { randomBytes } from '../bytes.js';

interface Sodium {
  HEAPU8: Uint8Array;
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

export async function bridgeToSodium(coreHeap: () => Uint8Array): Promise<SodiumBridge> {
  const { default: createSodium } = await import('libsodium');
  const sodium = (await createSodium({
    getRandomValue: () => new DataView(randomBytes(4).buffer).getUint32(0),
  })) as Sodium;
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
      sodium.HEAPU8.set(coreHeap().subarray(from, from + length), to);
      return to;
    },
    output(to: number, length: number): number {
      const from = reserve(length);
      outputs.push({ from, to, length });
      return from;
    },
    done(copyOutputs: number): void {
      for (const { from, to, length } of outputs.splice(0)) {
        if (copyOutputs) coreHeap().set(sodium.HEAPU8.subarray(from, from + length), to);
      }
      sodium.HEAPU8.fill(0, scratch, next);
      next = scratch;
      stackIsDirty = true;
    },
  };

  return {
    imports: { ...(sodium as object), ...bridge },
    heap: () => sodium.HEAPU8,
    wipeStack() {
      if (stackIsDirty) sodium.HEAPU8.fill(0, stackTop - STACK_BYTES, stackTop);
      stackIsDirty = false;
    },
  };
}
