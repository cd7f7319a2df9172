import { invalidArgument, McTinyError, messageOf } from './errors.js';

export type Bytes = Uint8Array<ArrayBuffer>;

const { process: host } = globalThis as { process?: { getBuiltinModule?(id: string): object } };
const nodeBuffers = host?.getBuiltinModule?.('buffer') as
  { Buffer: { allocUnsafeSlow(length: number): Bytes } } | undefined;

/** Below this, clearing memory costs less than asking Node not to. */
const UNCLEARED_BYTES = 16 * 1024;

function outOfMemory(length: number, cause: unknown): McTinyError {
  const message = `Cannot allocate ${length} bytes. Close the sessions and pools that are no longer in use.`;
  return new McTinyError('OUT_OF_MEMORY', message, { cause });
}

/**
 * Zeroed bytes outside the JavaScript heap. A small `new Uint8Array(n)` lives inside it, where the
 * collector moves it and leaves copies that cannot be wiped.
 */
export function allocate(length: number): Bytes {
  try {
    return new Uint8Array(new ArrayBuffer(length));
  } catch (cause) {
    throw outOfMemory(length, cause);
  }
}

/** As `allocate`, but they may hold anything: write all of them before anyone else can read them. */
export function allocateUncleared(length: number): Bytes {
  if (!nodeBuffers || length < UNCLEARED_BYTES) return allocate(length);
  try {
    const { buffer, byteOffset } = nodeBuffers.Buffer.allocUnsafeSlow(length);
    return new Uint8Array(buffer, byteOffset, length);
  } catch (cause) {
    throw outOfMemory(length, cause);
  }
}

export function copyOf(bytes: Uint8Array): Bytes {
  const copy = allocate(bytes.length);
  copy.set(bytes);
  return copy;
}

export function wipe(...secrets: Uint8Array[]): void {
  // An array that went to a worker is detached, and refuses to be filled.
  for (const secret of secrets) if (secret.length > 0) secret.fill(0);
}

export function randomBytes(length: number): Bytes {
  try {
    return crypto.getRandomValues(allocate(length));
  } catch (cause) {
    throw new McTinyError('RANDOM_FAILED', `The random source failed: ${messageOf(cause)}`, {
      cause,
    });
  }
}

export function concatenate(parts: readonly Uint8Array[]): Bytes {
  const whole = allocate(parts.reduce((sum, part) => sum + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    whole.set(part, offset);
    offset += part.length;
  }
  return whole;
}

const HEX = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, '0'));

export function toHex(bytes: Uint8Array): string {
  let hex = '';
  for (const byte of bytes) hex += HEX[byte] ?? '';
  return hex;
}

export function fromHex(hex: string): Bytes {
  return Uint8Array.from(hex.match(/../g) ?? [], (pair) => parseInt(pair, 16));
}

export function utf8(text: string): Bytes {
  return new TextEncoder().encode(text);
}

/** Unlike `instanceof`, this also knows an array from another realm, such as a test sandbox. */
export function isBytes(value: unknown): value is Uint8Array {
  return ArrayBuffer.isView(value) && Reflect.get(value, Symbol.toStringTag) === 'Uint8Array';
}

/** A private copy of a caller's bytes or text. */
export function bytesArgument(name: string, value: unknown): Bytes {
  if (typeof value === 'string') return utf8(value);
  if (isBytes(value)) return copyOf(value);
  throw invalidArgument(`${name} must be a Uint8Array or a string.`);
}
