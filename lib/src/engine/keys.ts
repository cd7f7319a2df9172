// native/binding/key_operations.c
import {
  allocate,
  type Bytes,
  bytesArgument,
  copyOf,
  isBytes,
  toHex,
  utf8,
  wipe,
} from '../shared/bytes.js';
import { invalidArgument, McTinyError } from '../shared/errors.js';
import { integer } from '../shared/options.js';
import type { ExportKey, Mode } from '../shared/types.js';
import { type Core, type Job, MODES, textIn } from './core.js';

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

export interface PeerDescription {
  mode: Mode;
  /** Of the server's key. McEliece mode does not record it. */
  fingerprint: string | undefined;
}

export function peerDescription(modeNumber: number, fingerprint: Uint8Array): PeerDescription {
  const mode = MODES[modeNumber] ?? 'mceliece';
  return { mode, fingerprint: mode === 'hybrid' ? toHex(fingerprint) : undefined };
}

function describePeer(core: Core, peer: Uint8Array): PeerDescription {
  const fingerprint = core.reusedBuffer('key', 'fingerprint');
  return peerDescription(core.call('describe_peer', fingerprint, peer)[0], fingerprint);
}

/** 32 bits that are the same for all of a session's requests. They are no secret. */
export function sessionTag(core: Core, peer: Uint8Array): number {
  return core.call('session_tag', peer)[0];
}

/** A `struct mctiny_peer`: what both ends know about a session besides its key. */
export class Peer {
  readonly mode: Mode;
  readonly fingerprint: string | undefined;
  readonly #core: Core;
  #bytes: Uint8Array | undefined;

  constructor(core: Core, bytes: Uint8Array, { mode, fingerprint } = describePeer(core, bytes)) {
    this.mode = mode;
    this.fingerprint = fingerprint;
    this.#core = core;
    this.#bytes = bytes;
  }

  readonly exportKey: ExportKey = (label, length = this.#core.sizes.key) => {
    const { sizes } = this.#core;
    const peer = this.#secretTo('export a key');
    const labelBytes = bytesArgument('label', label);
    if (labelBytes.length > sizes.label) {
      throw invalidArgument(`label has ${labelBytes.length} bytes; the limit is ${sizes.label}.`);
    }
    const key = allocate(integer(1, sizes.exportedKey)(length, 'length'));
    this.#core.check('Cannot export a key', 'export_key', key, peer, labelBytes);
    return key;
  };

  prove(context: unknown): Uint8Array {
    const proof = this.#core.buffer('key');
    this.#core.call(
      'prove',
      proof,
      this.#secretTo('make a proof'),
      bytesArgument('context', context),
    );
    return proof;
  }

  verify(proof: unknown, context: unknown): boolean {
    const peer = this.#secretTo('verify a proof');
    if (!isBytes(proof)) throw invalidArgument('proof must be the Uint8Array that prove() gave.');
    // One byte too many is enough for the core to refuse a long one.
    const copy = copyOf(proof.subarray(0, this.#core.sizes.key + 1));
    return this.#core.call('verify', copy, peer, bytesArgument('context', context))[0] !== 0;
  }

  wipe(): void {
    if (this.#bytes) wipe(this.#bytes);
    this.#bytes = undefined;
  }

  #secretTo(action: string): Uint8Array {
    if (!this.#bytes) throw new McTinyError('CLOSED', `Cannot ${action}: its secret was wiped.`);
    return this.#bytes;
  }
}
