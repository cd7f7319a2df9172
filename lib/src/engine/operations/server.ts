// native/binding/server_operations.c
import { type Bytes, copyOf, toHex, utf8, wipe } from '../../shared/bytes.js';
import { McTinyError } from '../../shared/errors.js';
import { type Core, type Job, textIn } from '../core.js';

declare module '../core.js' {
  interface Sizes {
    newIdentity: number;
    exportRoom: number;
    exported: number;
    exportLengths: number;
    exportedIdentity: number;
    exportedIdentities: number;
  }
}

/** In the order of `enum mct_key_mode`. */
export const KEY_MODES = ['memory', 'directory', 'ratchet'] as const;
export type KeyMode = (typeof KEY_MODES)[number];

const cString = (text: string): Bytes => utf8(`${text}\0`);

const stateError = (text: Uint8Array): McTinyError =>
  new McTinyError('STATE_DIRECTORY', textIn(text));

export function makeIdentity(
  core: Core,
  options: { stateDir: string; adding: boolean; mode: KeyMode; seed: Uint8Array; wallMs: number },
): Job<{ fingerprint: string; publicKeyPath: string }> {
  const { stateDir, adding, mode, seed, wallMs } = options;
  const numbers = [Number(adding), wallMs, KEY_MODES.indexOf(mode)];
  const [text, fingerprint] = [core.buffer('text'), core.buffer('key')];
  const room = [{ scratch: core.sizes.newIdentity }, { scratch: core.sizes.workspace }];
  return {
    name: 'make_identity',
    args: [text, cString(stateDir), fingerprint, ...room, seed, ...numbers],
    read([failure]) {
      if (failure) throw stateError(text);
      return { fingerprint: toHex(fingerprint), publicKeyPath: textIn(text) };
    },
  };
}

/** Its holder wipes `key` and `peer`. */
export interface TicketContents {
  key: Bytes;
  peer: Bytes;
  caller: string | undefined;
}

/** `keys` is a state directory, or a running server's `struct mct_key_view`. */
export function openTicket(
  core: Core,
  ticket: Uint8Array,
  keys: Uint8Array | { stateDir: string; seed: Uint8Array; wallMs: number },
  requireHybrid: boolean,
): Job<TicketContents> {
  const [text, key, peer] = [core.buffer('text'), core.buffer('key'), core.buffer('peer')];
  const fingerprint = core.buffer('key');
  const common = [key, peer, fingerprint, ticket, Number(requireHybrid)];
  return {
    ...('stateDir' in keys
      ? {
          name: 'open_ticket',
          args: [text, cString(keys.stateDir), ...common, keys.seed, keys.wallMs],
        }
      : { name: 'open_ticket_with_ring', args: [text, keys, ...common] }),
    read([failure, status, hasKey]) {
      if (failure) throw stateError(text);
      if (status) throw core.error(status, 'Cannot open the ticket');
      return { key, peer, caller: hasKey ? toHex(fingerprint) : undefined };
    },
  };
}

/** Fills `identity`, a `struct mctiny_identity`. */
export function importIdentity(
  core: Core,
  identity: Uint8Array,
  exported: Uint8Array,
): { status: number } {
  return { status: core.call('import_identity', identity, exported)[0] };
}

/** The caller wipes each. */
export function exportIdentities(core: Core, stateDir: string): Job<Bytes[]> {
  const [text, exported] = [core.buffer('text'), core.buffer('exported')];
  const lengths = core.buffer('exportLengths');
  return {
    name: 'export_identities',
    args: [text, cString(stateDir), exported, lengths, { scratch: core.sizes.exportRoom }],
    read([failure, count]) {
      if (failure) throw stateError(text);
      let end = 0;
      const identities = Array.from(new Uint32Array(lengths.buffer, 0, count), (length) =>
        copyOf(exported.subarray(end, (end += length))),
      );
      wipe(exported);
      return identities;
    },
  };
}

/** The result is a warning, or empty. */
function changeDirectory(
  core: Core,
  name: string,
  stateDir: string,
  ...args: Job<string>['args']
): Job<string> {
  const text = core.buffer('text');
  return {
    name,
    args: [text, cString(stateDir), ...args],
    read([failure]) {
      if (failure) throw stateError(text);
      return textIn(text);
    },
  };
}

export function retireIdentity(core: Core, stateDir: string, fingerprint: Uint8Array): Job<string> {
  return changeDirectory(core, 'retire_identity', stateDir, fingerprint);
}

export function rotateKeys(
  core: Core,
  options: { stateDir: string; reseed: boolean; mode?: KeyMode; seed: Uint8Array; wallMs: number },
): Job<string> {
  const { stateDir, reseed, mode, seed, wallMs } = options;
  const newMode = mode ? [1, KEY_MODES.indexOf(mode)] : [0, 0];
  return changeDirectory(core, 'rotate_keys', stateDir, seed, Number(reseed), ...newMode, wallMs);
}
