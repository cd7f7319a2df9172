// The core as WebAssembly. It borrows libsodium.js, which scripts/lib/sodium.mjs has packed into it;
// wasm/primitives.c is the other end.
import { isBytes, randomBytes } from '../shared/bytes.js';
import { McTinyError } from '../shared/errors.js';
import {
  type Argument,
  type Block,
  type Engine,
  isScratch,
  RESULT_COUNT,
  type Results,
} from './core.js';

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

interface SodiumBridge {
  imports: WebAssembly.ModuleImports;
  /** Erases what libsodium left on its stack. */
  wipeStack(): void;
  heap(): Uint8Array;
}

function compileSodium(core: WebAssembly.Module): Promise<WebAssembly.Module> {
  const [bytes] = WebAssembly.Module.customSections(core, 'libsodium');
  if (!bytes) throw new Error('It is from another release of mctiny: copy its files together.');
  return WebAssembly.compile(bytes);
}

async function bridgeToSodium(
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
async function instantiate<Exports>(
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

/** See wasm/entry.c. */
interface Exports {
  memory: WebAssembly.Memory;
  _initialize(): void;
  allocate(length: number): number;
  release(address: number, length: number): void;
  setBuffer(index: number, address: number, length: number): void;
  setNumber(index: number, value: number): void;
  invoke(operation: number): number;
}

/** Further functions for the module's `env`, given a view of its memory. */
export type HostImports = (heap: () => Uint8Array) => WebAssembly.ModuleImports;

/** Compiled once, and shared with workers. */
export interface WasmModules {
  core: WebAssembly.Module;
  sodium: WebAssembly.Module;
}

export async function compileModules(file: BufferSource): Promise<WasmModules> {
  const core = await WebAssembly.compile(file);
  return { core, sodium: await compileSodium(core) };
}

class HeapBlock implements Block {
  address: number;

  constructor(
    private readonly exports: Exports,
    readonly length: number,
  ) {
    this.address = exports.allocate(length);
    if (this.address === 0) {
      throw new McTinyError(
        'OUT_OF_MEMORY',
        'The WASM engine is out of memory. Close the sessions and streams that are no longer in use.',
      );
    }
  }

  view(): Uint8Array {
    return new Uint8Array(this.exports.memory.buffer, this.address, this.address && this.length);
  }

  free(): void {
    if (this.address !== 0) this.exports.release(this.address, this.length);
    this.address = 0;
  }
}

export class WasmEngine implements Engine {
  readonly name = 'wasm';
  #exports!: Exports;
  #sodium!: SodiumBridge;
  #heap: Uint8Array = new Uint8Array();

  static async instantiate(modules: WasmModules, host?: HostImports): Promise<WasmEngine> {
    const engine = new WasmEngine();
    const heap = (): Uint8Array => engine.#coreHeap();
    engine.#sodium = await bridgeToSodium(modules.sodium, heap);

    const env: WebAssembly.ModuleImports = {
      emscripten_notify_memory_growth: () => undefined,
      ...host?.(heap),
    };
    // A browser has no files, and never calls the operations that would use them.
    engine.#exports = await instantiate(modules.core, { env, sodium: engine.#sodium.imports });
    engine.#exports._initialize();
    return engine;
  }

  /** The core's memory and that of libsodium.js, for measuring them and searching them. */
  heaps(): Uint8Array[] {
    return [this.#coreHeap(), this.#sodium.heap()];
  }

  allocate(length: number): Block {
    return new HeapBlock(this.#exports, length);
  }

  call(operation: number, args: readonly Argument[]): Results {
    const loans: { block: HeapBlock; bytes?: Uint8Array }[] = [];
    try {
      const buffers = args.filter((argument) => typeof argument !== 'number');
      const blocks = buffers.map((argument) => {
        if (argument instanceof HeapBlock) return argument;
        const bytes = isBytes(argument) ? argument : undefined;
        const block = new HeapBlock(
          this.#exports,
          isScratch(argument) ? argument.scratch : (bytes?.length ?? 0),
        );
        loans.push({ block, bytes });
        if (bytes) this.#coreHeap().set(bytes, block.address);
        return block;
      });
      const results = this.#invoke(
        operation,
        blocks,
        args.filter((argument) => typeof argument === 'number'),
      );
      for (const { block, bytes } of loans) {
        bytes?.set(this.#coreHeap().subarray(block.address, block.address + block.length));
      }
      return results;
    } finally {
      for (const { block } of loans) block.free();
      this.#sodium.wipeStack();
    }
  }

  #invoke(operation: number, blocks: HeapBlock[], numbers: number[]): Results {
    blocks.forEach(({ address, length }, index) => {
      // A freed block has no length, so the core refuses it.
      this.#exports.setBuffer(index, address, address === 0 ? 0 : length);
    });
    numbers.forEach((value, index) => {
      this.#exports.setNumber(index, value);
    });
    const address = this.#exports.invoke(operation);
    if (address === 0)
      throw new TypeError('mctiny: WASM was called with arguments that do not fit');
    return new Float64Array(this.#coreHeap().buffer, address, RESULT_COUNT) as unknown as Results;
  }

  #coreHeap(): Uint8Array {
    // Growing the memory detaches the old view.
    if (this.#heap.length === 0) this.#heap = new Uint8Array(this.#exports.memory.buffer);
    return this.#heap;
  }
}
