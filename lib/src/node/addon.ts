import {
  type Argument,
  type Block,
  type Engine,
  isScratch,
  type OffThread,
  RESULT_COUNT,
  type Results,
} from '../engine/core.js';
import { allocate, wipe } from '../shared/bytes.js';
import { clauseOf, McTinyError } from '../shared/errors.js';
import { binaryPath } from './files.js';

type AddonArgument = Uint8Array | number;

/** See native/binding/addon.c. */
interface Addon {
  call(operation: number, results: Float64Array, ...args: AddonArgument[]): void;
  callOffThread(
    operation: number,
    results: Float64Array,
    ...args: AddonArgument[]
  ): Promise<boolean>;
  runService(handle: Uint8Array, wake: () => void): void;
}

/** Fresh megabytes cost page faults and collections, so the last of each size is used again. */
const LARGE_BYTES = 2 ** 19;
const spares = new Map<number, WeakRef<Uint8Array>>();

function takeMemory(length: number): Uint8Array {
  const spare = spares.get(length)?.deref();
  spares.delete(length);
  return spare ?? allocate(length);
}

function returnMemory(bytes: Uint8Array): void {
  wipe(bytes);
  if (bytes.length >= LARGE_BYTES) spares.set(bytes.length, new WeakRef(bytes));
}

class NativeBlock implements Block {
  bytes: Uint8Array;

  constructor(length: number) {
    this.bytes = takeMemory(length);
  }

  view(): Uint8Array {
    return this.bytes;
  }

  free(): void {
    returnMemory(this.bytes);
    this.bytes = new Uint8Array();
  }
}

/** `scratch` collects the working memory, for the caller to wipe. */
function toAddonArguments(args: readonly Argument[], scratch: Uint8Array[]): AddonArgument[] {
  return args.map((argument) => {
    if (typeof argument === 'number' || ArrayBuffer.isView(argument)) return argument;
    if (argument instanceof NativeBlock) return argument.bytes;
    if (!isScratch(argument)) throw new TypeError('mctiny: a block of another engine');
    const bytes = takeMemory(argument.scratch);
    scratch.push(bytes);
    return bytes;
  });
}

const newResults = (): Float64Array => new Float64Array(new ArrayBuffer(8 * RESULT_COUNT));

export class NativeEngine implements Engine {
  readonly name = 'native';
  readonly addon: Addon;
  readonly #results = newResults();

  constructor() {
    try {
      const module = { exports: {} };
      process.dlopen(module, binaryPath('mctiny.node'));
      this.addon = module.exports as Addon;
    } catch (cause) {
      const message = `Cannot load the native engine: ${clauseOf(cause)}. Or use engine: 'wasm'.`;
      throw new McTinyError('ENGINE_UNAVAILABLE', message, { cause });
    }
  }

  allocate(length: number): Block {
    return new NativeBlock(length);
  }

  call(operation: number, args: readonly Argument[]): Results {
    const scratch: Uint8Array[] = [];
    try {
      this.addon.call(operation, this.#results, ...toAddonArguments(args, scratch));
      return this.#results as unknown as Results;
    } finally {
      scratch.forEach(returnMemory);
    }
  }

  /** Runs on Node's thread pool. */
  readonly offThread: OffThread = async (operation, args) => {
    const scratch: Uint8Array[] = [];
    const results = newResults();
    try {
      const ran = await this.addon.callOffThread(
        operation,
        results,
        ...toAddonArguments(args, scratch),
      );
      if (!ran) throw new TypeError('mctiny: the addon was called with arguments that do not fit');
      return results as unknown as Results;
    } finally {
      scratch.forEach(returnMemory);
    }
  };
}
