import { integerArgument } from '../arguments.js';
import { allocate, bytesArgument, wipe } from '../bytes.js';
import { invalidArgument, McTinyError } from '../errors.js';
import type { ExportKey, Mode } from '../types.js';
import type { Core } from './core.js';
import { describePeer, exportKey } from './operations/keys.js';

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
    if (!this.#bytes) throw new McTinyError('CLOSED', 'Cannot export a key: its secret was wiped.');
    const labelBytes = bytesArgument('label', label);
    if (labelBytes.length > sizes.label) {
      throw invalidArgument(`label has ${labelBytes.length} bytes; the limit is ${sizes.label}.`);
    }
    const key = allocate(integerArgument('length', length, 1, sizes.exportedKey));
    const { status } = exportKey(this.#core, key, this.#bytes, labelBytes);
    if (status) throw this.#core.error(status, 'Cannot export a key');
    return key;
  };

  wipe(): void {
    if (this.#bytes) wipe(this.#bytes);
    this.#bytes = undefined;
  }
}
