// What the addon and the WASM module have in common: native/binding/binding.h, seen from here.
import type { EngineName } from '../shared/types.js';

/** Memory that lives inside an engine between calls. WASM copies any other buffer in and back. */
export interface Block {
  /** The memory itself. Ask again after each call or allocation, which may move it. */
  view(): Uint8Array;
  /** Wipes and releases it. A second call does nothing. */
  free(): void;
}

/** Working memory that the engine provides for one call and wipes afterwards. */
export interface Scratch {
  scratch: number;
}

/** Buffers and numbers are counted separately, each in order. An operation may write to any buffer. */
export type PlainArgument = Uint8Array | Scratch | number;
export type Argument = PlainArgument | Block;

/** Bytes that an operation reads or writes in place. */
export type Memory = Uint8Array | Block;

/** An operation's results; those that it does not set are zero. */
export type Results = [number, number, number, number, number, number, number, number];
export const RESULT_COUNT: Results['length'] = 8;

export interface Engine {
  readonly name: EngineName;
  allocate(length: number): Block;
  /** The results are valid until the next call. */
  call(operation: number, args: readonly Argument[]): Results;
}

/** Runs an operation on another thread. */
export type OffThread = (operation: number, args: readonly PlainArgument[]) => Promise<Results>;

export function isScratch(argument: Argument): argument is Scratch {
  return typeof argument === 'object' && 'scratch' in argument;
}
