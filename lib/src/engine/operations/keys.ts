// native/binding/key_operations.c
import { type Bytes, toHex, utf8, wipe } from '../../shared/bytes.js';
import type { Mode } from '../../shared/types.js';
import { type Core, type Job, MODES, textIn } from '../core.js';

declare module '../core.js' {
  interface Sizes {
    secretKey: number;
    keyText: number;
    clientKey: number;
    clientKeyText: number;
    label: number;
    exportedKey: number;
  }
}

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

export function readFingerprint(core: Core, text: string): { status: number; fingerprint: string } {
  const fingerprint = core.buffer('key');
  const [status] = core.call('read_fingerprint', fingerprint, utf8(text));
  return { status, fingerprint: toHex(fingerprint) };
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

export interface PeerDescription {
  mode: Mode;
  /** Of the server's key. McEliece mode does not record it. */
  fingerprint: string | undefined;
}

export function peerDescription(modeNumber: number, fingerprint: Uint8Array): PeerDescription {
  const mode = MODES[modeNumber] ?? 'mceliece';
  return { mode, fingerprint: mode === 'hybrid' ? toHex(fingerprint) : undefined };
}

export function describePeer(core: Core, peer: Uint8Array): PeerDescription {
  const fingerprint = core.reusedBuffer('key', 'fingerprint');
  return peerDescription(core.call('describe_peer', fingerprint, peer)[0], fingerprint);
}

/** Fills `key`. */
export function exportKey(
  core: Core,
  key: Uint8Array,
  peer: Uint8Array,
  label: Uint8Array,
): { status: number } {
  const [status] = core.call('export_key', key, peer, label);
  return { status };
}

export function prove(core: Core, peer: Uint8Array, context: Uint8Array): Bytes {
  const proof = core.buffer('key');
  core.call('prove', proof, peer, context);
  return proof;
}

export function verify(
  core: Core,
  proof: Uint8Array,
  peer: Uint8Array,
  context: Uint8Array,
): boolean {
  return core.call('verify', proof, peer, context)[0] !== 0;
}

/** 32 bits that are the same for all of a session's requests. They are no secret. */
export function sessionTag(core: Core, peer: Uint8Array): number {
  return core.call('session_tag', peer)[0];
}
