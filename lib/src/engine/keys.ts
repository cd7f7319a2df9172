// native/binding/key_operations.c
import { type Bytes, toHex, utf8, wipe } from '../shared/bytes.js';
import { type Core, type Job, textIn } from './core.js';

export function generateKeyPair(
  core: Core,
  seed: Uint8Array,
): Job<{ publicKey: Bytes; secretKey: Bytes }> {
  const [publicKey, secretKey] = [core.buffer('publicKey'), core.buffer('secretKey')];
  return {
    name: 'generate_one_time_key',
    args: [publicKey, secretKey, { scratch: core.sizes.workspace }, seed],
    read: () => ({ publicKey, secretKey }),
  };
}

export function decapsulate(core: Core, ciphertext: Uint8Array, secretKey: Uint8Array): Job<Bytes> {
  const key = core.buffer('key');
  return { name: 'decapsulate', args: [key, ciphertext, secretKey], read: () => key };
}

/** `struct` is a `struct mctiny_server_key`, and `bytes` the raw key inside it. */
export function readServerKey(
  core: Core,
  file: Uint8Array,
): { status: number; struct: Bytes; bytes: Bytes; fingerprint: string } {
  const [struct, fingerprint] = [core.buffer('serverKey'), core.buffer('key')];
  const [status, offset, length] = core.call('read_server_key', struct, file, fingerprint);
  const bytes = struct.subarray(offset, offset + length);
  return { status, struct, bytes, fingerprint: toHex(fingerprint) };
}

/** `struct` is a `struct mctiny_client_key`, which the caller wipes. */
export function generateClientKey(
  core: Core,
  seed: Uint8Array,
): { struct: Bytes; fingerprint: string } {
  const [struct, fingerprint] = [core.buffer('clientKey'), core.buffer('key')];
  core.call('generate_client_key', struct, fingerprint, seed);
  return { struct, fingerprint: toHex(fingerprint) };
}

export function readClientKey(
  core: Core,
  text: Uint8Array,
): { status: number; struct: Bytes; fingerprint: string } {
  const [struct, fingerprint] = [core.buffer('clientKey'), core.buffer('key')];
  const [status] = core.call('read_client_key', struct, fingerprint, text);
  return { status, struct, fingerprint: toHex(fingerprint) };
}

export function writeClientKey(core: Core, struct: Uint8Array): string {
  const text = core.buffer('clientKeyText');
  core.call('write_client_key', text, struct);
  try {
    return textIn(text);
  } finally {
    wipe(text);
  }
}

export function readFingerprint(core: Core, text: string): { status: number; fingerprint: string } {
  const fingerprint = core.buffer('key');
  const [status] = core.call('read_fingerprint', fingerprint, utf8(text));
  return { status, fingerprint: toHex(fingerprint) };
}
