// An identity as text, for a server that has no files: see native/state/export.h.
import type { Core } from '../../engine/core.js';
import { readServerKey } from '../../engine/keys.js';
import { importIdentity } from '../../engine/state-directory.js';
import { allocate, type Bytes, isBytes, utf8, wipe } from '../../shared/bytes.js';
import { invalidArgument, McTinyError } from '../../shared/errors.js';

const MARK = 'mctiny-server-secret-';
const VERSION = '1-';
const MAX_TEXT_LENGTH = 2 ** 22;

const PROBLEMS = {
  EMPTY: 'is empty',
  TRUNCATED: 'is cut short: the whole text has about 19,000 characters',
  DAMAGED: 'has a wrong character, or other text after it',
  UNKNOWN_VERSION: 'was exported by a later version of mctiny',
  PUBLIC_KEY: 'is a public key',
  CLIENT_KEY: "is a client's key",
  FINGERPRINT: 'is a fingerprint',
  KEY_FILE: 'is a raw secret key file',
  BASE64: 'has been encoded in base64 once more, as in the `data` of a Kubernetes Secret',
  UNRECOGNIZED: `does not begin with "${MARK}". If it is a path, pass the file's contents`,
};
type Problem = keyof typeof PROBLEMS;

export function identityText(exported: Bytes): string {
  return MARK + VERSION + Buffer.from(exported.buffer).toString('base64url');
}

function badIdentity(reason: Problem): McTinyError {
  const message = `identity ${PROBLEMS[reason]}. Give the text that "mctiny export DIR" prints.`;
  return new McTinyError('BAD_IDENTITY', message, { reason });
}

function whatCameInstead(core: Core, value: string | Uint8Array, letters: string): Problem {
  if (letters === '') return 'EMPTY';
  if (MARK.startsWith(letters)) return 'TRUNCATED';
  if (letters.includes('mctiny-client-secret-')) return 'CLIENT_KEY';
  if (letters.includes(btoa(MARK))) return 'BASE64';
  if (/^[\da-f]{64}$/i.test(letters)) return 'FINGERPRINT';
  if (/BEGIN[A-Z]*PUBLIC/.test(letters)) return 'PUBLIC_KEY';
  if (letters.includes('MCTINYSK')) return 'KEY_FILE';
  const { status } = readServerKey(core, isBytes(value) ? value : utf8(value));
  return status ? 'UNRECOGNIZED' : 'PUBLIC_KEY';
}

/** Quotes, line breaks and their escapes are all outside the alphabet, and the check has the last word. */
function encodedIdentities(core: Core, value: unknown): string[] {
  if (typeof value !== 'string' && !isBytes(value))
    throw invalidArgument('identity must be the text from exportIdentity(), or a list of them.');
  if (value.length > MAX_TEXT_LENGTH) throw badIdentity('UNRECOGNIZED');
  const text = isBytes(value) ? new TextDecoder().decode(value) : value;
  const letters = text.replace(/\\[nrt]|[^\w-]/g, '');
  const [, ...parts] = letters.split(MARK);
  if (parts.length === 0) throw badIdentity(whatCameInstead(core, value, letters));
  return parts;
}

function decodeInto(core: Core, identity: Uint8Array, encoded: string): void {
  if (!encoded.startsWith(VERSION))
    throw badIdentity(/^\d+-/.test(encoded) ? 'UNKNOWN_VERSION' : 'TRUNCATED');
  const bytes = Buffer.from(allocate(encoded.length).buffer);
  const length = bytes.write(encoded.slice(VERSION.length), 'base64url');
  const isWhole = importIdentity(core, identity, bytes.subarray(0, length));
  wipe(bytes);
  if (!isWhole) throw badIdentity(length < core.sizes.exportedIdentity ? 'TRUNCATED' : 'DAMAGED');
}

/** An array of `struct mctiny_identity`. The caller wipes it. */
export function readIdentities(core: Core, value: unknown): Bytes {
  const values: unknown[] = Array.isArray(value) ? value : [value];
  const parts = [...new Set(values.flatMap((each) => encodedIdentities(core, each)))];
  const { identity: size, exportedIdentities: limit } = core.sizes;
  if (parts.length === 0) throw badIdentity('EMPTY');
  if (parts.length > limit) throw invalidArgument(`identity holds more than ${limit} identities.`);
  const identities = allocate(parts.length * size);
  try {
    parts.forEach((part, i) => {
      decodeInto(core, identities.subarray(i * size, (i + 1) * size), part);
    });
    return identities;
  } catch (error) {
    wipe(identities);
    throw error;
  }
}
