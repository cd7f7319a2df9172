// The C core on either engine. Only this folder calls its operations by name.
import { allocate, type Bytes, randomBytes, wipe } from '../shared/bytes.js';
import { type ErrorCode, McTinyError } from '../shared/errors.js';
import type { EngineName, Mode } from '../shared/types.js';

/** In the order of `enum mctiny_mode`. */
export const MODES: readonly Mode[] = ['mceliece', 'hybrid'];

/** The shapes and limits that the files of native/binding declare. */
export type Sizes = Record<
  | 'key'
  | 'text'
  | 'datagram'
  | 'batch'
  | 'run'
  | 'records'
  | 'batchDatagrams'
  | 'workspace'
  | 'publicKey'
  | 'secretKey'
  | 'serverKey'
  | 'keyText'
  | 'clientKey'
  | 'clientKeyText'
  | 'peer'
  | 'label'
  | 'exportedKey'
  | 'client'
  | 'routes'
  | 'ciphertext'
  | 'session'
  | 'ticket'
  | 'payload'
  | 'requests'
  | 'savedSession'
  | 'reader'
  | 'readerJobs'
  | 'chunk'
  | 'fileRecord'
  | 'stream'
  | 'streamOpening'
  | 'streamOffer'
  | 'streamRenewal'
  | 'streamId'
  | 'frameHeader'
  | 'handshakeFrame'
  | 'controlRecord'
  | 'challenge'
  | 'recordData'
  | 'serviceRecord'
  | 'recordOverhead'
  | 'service'
  | 'request'
  | 'requestId'
  | 'requestOriginAt'
  | 'returnAddress'
  | 'figures'
  | 'refreshMs'
  | 'minuteMs'
  | 'ringSlots'
  | 'keyView'
  | 'schedule'
  | 'generation'
  | 'fingerprints'
  | 'handover'
  | 'keyRequest'
  | 'keyGrant'
  | 'keyLease'
  | 'identity'
  | 'newIdentity'
  | 'exportRoom'
  | 'exported'
  | 'exportLengths'
  | 'exportedIdentity'
  | 'exportedIdentities',
  number
>;

interface Manifest {
  operations: string[];
  sizes: Sizes;
}

/** A slow operation with its arguments, for its caller to run here or on another thread. */
export interface Job<T> {
  name: string;
  args: PlainArgument[];
  read(results: Results): T;
}

/** The code of every `enum mctiny_status` but OK. A test holds this list to mctiny.h. */
const STATUS_CODES: Partial<Record<string, ErrorCode>> = {
  BAD_ARGUMENT: 'INVALID_ARGUMENT',
  INIT_FAILED: 'ENGINE_UNAVAILABLE',
  'KEY_*': 'BAD_SERVER_KEY',
  KEY_NOT_HYBRID: 'KEY_NOT_HYBRID',
  SECRET_KEY_DAMAGED: 'STATE_DIRECTORY',
  BAD_FINGERPRINT: 'INVALID_ARGUMENT',
  CONFIRMATION_FAILED: 'CONFIRMATION_FAILED',
  TICKET_MALFORMED: 'BAD_TICKET',
  TICKET_INVALID: 'BAD_TICKET',
  TICKET_NOT_HYBRID: 'TICKET_NOT_HYBRID',
  PAYLOAD_TOO_LARGE: 'PAYLOAD_TOO_LARGE',
  TOO_MANY_REQUESTS: 'TOO_MANY_REQUESTS',
  HANDLER_FAILED: 'HANDLER_FAILED',
  REPLY_TOO_LARGE: 'REPLY_TOO_LARGE',
  OUTCOME_UNKNOWN: 'OUTCOME_UNKNOWN',
  NOT_AUTHORIZED: 'NOT_AUTHORIZED',
  'FILE_*': 'FILE_UNAVAILABLE',
  'CLIENT_KEY_*': 'BAD_CLIENT_KEY',
};

const MANIFEST_OPERATION = 0;
const MANIFEST_ROOM = 16_384;

/** Reads what an operation wrote into a text buffer. */
export function textIn(buffer: Uint8Array): string {
  return new TextDecoder().decode(buffer.subarray(0, buffer.indexOf(0)));
}

export class Core {
  readonly sizes: Sizes;
  readonly #operations: Map<string, number>;
  readonly #offThread: OffThread;
  readonly #reused = new Map<string, Bytes>();

  /** Without `offThread`, as in a worker, slow operations run here. */
  constructor(
    readonly engine: Engine,
    offThread?: OffThread,
  ) {
    const text = allocate(MANIFEST_ROOM);
    engine.call(MANIFEST_OPERATION, [text]);
    const { operations, sizes } = JSON.parse(textIn(text)) as Manifest;
    this.sizes = sizes;
    this.#operations = new Map(operations.map((name, index) => [name, index]));
    this.#offThread =
      offThread ??
      ((operation, args) => Promise.resolve(Array.from(engine.call(operation, args)) as Results));
  }

  buffer(shape: keyof Sizes): Bytes {
    return allocate(this.sizes[shape]);
  }

  /** The same buffer each time, for hot paths: read it, and wipe any secret, before returning. */
  reusedBuffer(shape: keyof Sizes, use: string = shape): Bytes {
    let buffer = this.#reused.get(use);
    if (!buffer) this.#reused.set(use, (buffer = this.buffer(shape)));
    return buffer;
  }

  /**
   * A fresh seed. The caller wipes it. The addon asks the kernel, since clones of a virtual machine
   * share the state of Node's own generator.
   */
  seed(): Bytes {
    if (this.engine.name === 'wasm') return randomBytes(this.sizes.key);
    const seed = this.buffer('key');
    if (this.call('system_seed', seed)[0]) return seed;
    throw new McTinyError('RANDOM_FAILED', "The system's random source failed.");
  }

  /** Lends a fresh seed for the length of one synchronous call. */
  withSeed<T>(use: (seed: Bytes) => T): T {
    const seed = this.seed();
    try {
      return use(seed);
    } finally {
      wipe(seed);
    }
  }

  /** The same until the call's promise settles. */
  async withSeedAsync<T>(use: (seed: Bytes) => Promise<T>): Promise<T> {
    const seed = this.seed();
    try {
      return await use(seed);
    } finally {
      wipe(seed);
    }
  }

  /** `name` is that of a function in native/binding/. */
  call(name: string, ...args: Argument[]): Results {
    return this.engine.call(this.#indexOf(name), args);
  }

  /** For an operation whose first result is an `enum mctiny_status`. Throws unless that is OK. */
  check(context: string, name: string, ...args: Argument[]): Results {
    const results = this.call(name, ...args);
    if (results[0]) throw this.error(results[0], context);
    return results;
  }

  run<T>(job: Job<T>): T {
    return job.read(this.call(job.name, ...job.args));
  }

  async runOffThread<T>(job: Job<T>): Promise<T> {
    return job.read(await this.#offThread(this.#indexOf(job.name), job.args));
  }

  /** Turns an `enum mctiny_status` into an error that reads "`context`: cause. `remedy`". */
  error(status: number, context: string, remedy = ''): McTinyError {
    const text = this.buffer('text');
    this.call('describe_status', text, status);
    const [name = '', ...cause] = textIn(text).split(' ');
    const message = `${context}: ${cause.join(' ')}. ${remedy}`.trimEnd();
    const reason = /^(?:CLIENT_KEY|FILE)_(.*)/.exec(name)?.[1];
    const code = STATUS_CODES[name] ?? STATUS_CODES[name.replace(/(?<=KEY_|^FILE_).*/, '*')];
    return new McTinyError(code ?? 'INTERNAL', message, { reason });
  }

  #indexOf(name: string): number {
    const index = this.#operations.get(name);
    if (index === undefined) throw new TypeError(`mctiny: the core has no operation ${name}`);
    return index;
  }
}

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
