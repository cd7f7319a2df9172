import { integerArgument } from '../shared/arguments.js';
import { allocate, bytesArgument, copyOf, isBytes, wipe } from '../shared/bytes.js';
import { invalidArgument, McTinyError } from '../shared/errors.js';
import type { ExportKey, Mode } from '../shared/types.js';
import type { Core } from './core.js';
import { describePeer, exportKey, prove, verify } from './operations/keys.js';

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
    const key = allocate(integerArgument('length', length, 1, sizes.exportedKey));
    const { status } = exportKey(this.#core, key, peer, labelBytes);
    if (status) throw this.#core.error(status, 'Cannot export a key');
    return key;
  };

  prove(context: unknown): Uint8Array {
    return prove(this.#core, this.#secretTo('make a proof'), bytesArgument('context', context));
  }

  verify(proof: unknown, context: unknown): boolean {
    const peer = this.#secretTo('verify a proof');
    if (!isBytes(proof)) throw invalidArgument('proof must be the Uint8Array that prove() gave.');
    // One byte too many is enough for the core to refuse a long one.
    const copy = copyOf(proof.subarray(0, this.#core.sizes.key + 1));
    return verify(this.#core, copy, peer, bytesArgument('context', context));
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
