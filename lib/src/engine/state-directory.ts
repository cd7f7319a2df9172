// The state directory: native/state/directory.h.
import { type Bytes, copyOf, toHex, utf8, wipe } from '../shared/bytes.js';
import { McTinyError } from '../shared/errors.js';
import { KeyView } from './cookie-keys.js';
import { type Core, type Job, type PlainArgument, type Results, textIn } from './core.js';

/** In the order of `enum mct_key_mode`. */
export const KEY_MODES = ['memory', 'directory', 'ratchet'] as const;
export type KeyMode = (typeof KEY_MODES)[number];

/** It has one seed and one time of day, so it serves for one job. */
export class StateDirectory {
  constructor(
    readonly core: Core,
    private readonly path: string,
    private readonly seed: Uint8Array,
    private readonly wallMs: number,
  ) {}

  /** With a `mode` it creates the directory, and without one it adds to it. */
  makeIdentity(mode?: KeyMode): Job<{ fingerprint: string; publicKeyPath: string }> {
    const { sizes } = this.core;
    const fingerprint = this.core.buffer('key');
    const room = [{ scratch: sizes.newIdentity }, { scratch: sizes.workspace }];
    const args = [fingerprint, ...room, this.seed, this.wallMs, ...modeNumbers(mode)];
    return this.#job('make_identity', args, (publicKeyPath) => ({
      fingerprint: toHex(fingerprint),
      publicKeyPath,
    }));
  }

  currentIdentity(): Job<{ fingerprint: string; publicKeyPath: string }> {
    const fingerprint = this.core.buffer('key');
    return this.#job('current_identity', [fingerprint], (publicKeyPath) => ({
      fingerprint: toHex(fingerprint),
      publicKeyPath,
    }));
  }

  retireIdentity(fingerprint: Uint8Array): Job<void> {
    return this.#job('retire_identity', [fingerprint], () => undefined);
  }

  /** The caller wipes each. */
  exportIdentities(): Job<Bytes[]> {
    const [exported, lengths] = [this.core.buffer('exported'), this.core.buffer('exportLengths')];
    const args = [exported, lengths, { scratch: this.core.sizes.exportRoom }];
    return this.#job('export_identities', args, (_, [, count]) => {
      let end = 0;
      const identities = Array.from(new Uint32Array(lengths.buffer, 0, count), (length) =>
        copyOf(exported.subarray(end, (end += length))),
      );
      wipe(exported);
      return identities;
    });
  }

  /** The result is a warning, or empty. */
  rotateKeys(reseed: boolean, mode?: KeyMode): Job<string> {
    const args = [this.seed, this.wallMs, ...modeNumbers(mode), Number(reseed)];
    return this.#job('rotate_keys', args, (warning) => warning);
  }

  /** As much of a view as opens tickets. */
  readKeys(): Job<KeyView> {
    const view = new KeyView(this.core);
    return this.#job('read_ticket_keys', [view.bytes, this.seed, this.wallMs], () => view);
  }

  #job<T>(
    name: string,
    args: PlainArgument[],
    read: (text: string, results: Results) => T,
  ): Job<T> {
    const text = this.core.buffer('text');
    return {
      name,
      args: [text, utf8(`${this.path}\0`), ...args],
      read(results) {
        if (!results[0]) throw new McTinyError('STATE_DIRECTORY', textIn(text));
        return read(textIn(text), results);
      },
    };
  }
}

const modeNumbers = (mode?: KeyMode): number[] => (mode ? [1, KEY_MODES.indexOf(mode)] : [0, 0]);

/** Fills `identity`, a `struct mctiny_identity`, from one that was exported. False if it is damaged. */
export function importIdentity(core: Core, identity: Uint8Array, exported: Uint8Array): boolean {
  return core.call('import_identity', identity, exported)[0] === 0;
}
