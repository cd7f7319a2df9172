// The C core's operations by name, on either engine.
import { allocate, randomBytes, wipe, type Bytes } from '../bytes.js';
import { type ErrorCode, McTinyError } from '../errors.js';
import type { Mode } from '../types.js';
import type { Argument, Engine, OffThread, PlainArgument, Results } from './engine.js';

/** In the order of `enum mctiny_mode`. */
export const MODES: readonly Mode[] = ['mceliece', 'hybrid'];

type Shape =
  | 'key'
  | 'datagram'
  | 'ciphertext'
  | 'ticket'
  | 'payload'
  | 'text'
  | 'publicKey'
  | 'secretKey'
  | 'workspace'
  | 'serverKey'
  | 'peer'
  | 'client'
  | 'session'
  | 'newIdentity'
  | 'keyCheck'
  | 'server'
  | 'request';
type Limit = 'keyText' | 'label' | 'exportedKey' | 'routes' | 'requests';

interface Manifest {
  operations: string[];
  sizes: Record<Shape | Limit, number>;
}

const MANIFEST_OPERATION = 0;
const MANIFEST_ROOM = 16_384;

const ERROR_CODES: Partial<Record<string, ErrorCode>> = {
  BAD_ARGUMENT: 'INVALID_ARGUMENT',
  BAD_FINGERPRINT: 'INVALID_ARGUMENT',
  KEY_NOT_HYBRID: 'KEY_NOT_HYBRID',
  CONFIRMATION_FAILED: 'CONFIRMATION_FAILED',
  TICKET_MALFORMED: 'BAD_TICKET',
  TICKET_INVALID: 'BAD_TICKET',
  TICKET_NOT_HYBRID: 'TICKET_NOT_HYBRID',
  PAYLOAD_TOO_LARGE: 'PAYLOAD_TOO_LARGE',
  TOO_MANY_REQUESTS: 'TOO_MANY_REQUESTS',
  HANDLER_FAILED: 'HANDLER_FAILED',
  REPLY_TOO_LARGE: 'REPLY_TOO_LARGE',
};

/** Reads what an operation wrote into a text buffer. */
export function textIn(buffer: Uint8Array): string {
  return new TextDecoder().decode(buffer.subarray(0, buffer.indexOf(0)));
}

export class Core {
  readonly sizes: Manifest['sizes'];
  readonly #operations: Map<string, number>;
  readonly #offThread: OffThread;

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

  buffer(shape: Shape): Bytes {
    return allocate(this.sizes[shape]);
  }

  /** A fresh seed. The caller wipes it. */
  seed(): Bytes {
    return randomBytes(this.sizes.key);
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

  /** `name` is that of a function in native/binding/. */
  call(name: string, ...args: Argument[]): Results {
    return this.engine.call(this.#indexOf(name), args);
  }

  callOffThread(name: string, args: PlainArgument[], signal?: AbortSignal): Promise<Results> {
    return this.#offThread(this.#indexOf(name), args, signal);
  }

  /** Turns an `enum mctiny_status` into an error that reads "`context`: cause. `remedy`". */
  error(status: number, context: string, remedy = ''): McTinyError {
    const text = this.buffer('text');
    this.call('describe_status', text, status);
    const [name = '', ...cause] = textIn(text).split(' ');
    const message = `${context}: ${cause.join(' ')}. ${remedy}`.trimEnd();
    return new McTinyError(ERROR_CODES[name] ?? 'BAD_SERVER_KEY', message);
  }

  #indexOf(name: string): number {
    const index = this.#operations.get(name);
    if (index === undefined) throw new TypeError(`mctiny: the core has no operation ${name}`);
    return index;
  }
}
