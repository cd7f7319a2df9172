import type { Core } from '../engine/core.js';
import { generateClientKey, readClientKey, writeClientKey } from '../engine/keys.js';
import { type Bytes, wipe } from '../shared/bytes.js';
import { hasCode, invalidArgument, McTinyError } from '../shared/errors.js';
import { isUrl } from '../shared/kinds.js';
import { bytesOf, type KeyStore } from './server-key.js';
import type { ClientKey } from './types.js';

/** Room for comments, and too little to mistake another kind of key for one. */
const MAX_TEXT_BYTES = 65_536;
const REMEDY = 'Expected the line that `mctiny client-key` or toText() wrote.';

/** What a key still looks like after it was cut, mistyped or encoded. No error may repeat it. */
const MAY_BE_SECRET = /[\da-f]{20}|[a-z\d+=]{40}|[\r\n]./i;

export class SecretClientKey implements ClientKey {
  readonly fingerprint: string;
  readonly #core: Core;
  #struct: Bytes | undefined;

  constructor(core: Core, { struct, fingerprint }: { struct: Bytes; fingerprint: string }) {
    this.fingerprint = fingerprint;
    this.#core = core;
    this.#struct = struct;
  }

  /** Lends the `struct mctiny_client_key`. Static, to keep it off the public type. */
  static structOf(key: SecretClientKey): Bytes {
    return key.#openStruct();
  }

  toText(): string {
    return writeClientKey(this.#core, this.#openStruct());
  }

  close(): void {
    if (this.#struct) wipe(this.#struct);
    this.#struct = undefined;
  }

  [Symbol.dispose](): void {
    this.close();
  }

  #openStruct(): Bytes {
    if (!this.#struct) throw new McTinyError('CLOSED', 'The client key was closed.');
    return this.#struct;
  }
}

export function secretClientKey(value: unknown): SecretClientKey {
  if (value instanceof SecretClientKey) return value;
  throw invalidArgument('clientKey must be the result of loadClientKey() or generateClientKey().');
}

export function newClientKey(core: Core): ClientKey {
  return new SecretClientKey(
    core,
    core.withSeed((seed) => generateClientKey(core, seed)),
  );
}

/** Takes ownership of `text`. */
export function parseClientKey(core: Core, text: Bytes, name: string): ClientKey {
  const { status, ...key } = readClientKey(core, text);
  wipe(text);
  if (status) throw core.error(status, `Cannot use ${name}`, REMEDY);
  return new SecretClientKey(core, key);
}

async function readFile(core: Core, store: KeyStore, url: URL): Promise<ClientKey> {
  if (url.protocol !== 'file:' || !store.readFile) {
    throw invalidArgument('A client key is secret, and is never downloaded. Pass its text.');
  }
  const { name, bytes } = await store.readFile(url, MAX_TEXT_BYTES, 'client key');
  return parseClientKey(core, bytes, name);
}

export async function readClientKeyFrom(
  core: Core,
  store: KeyStore,
  source: unknown,
): Promise<ClientKey> {
  if (isUrl(source)) return readFile(core, store, source);
  const text = await bytesOf(source, MAX_TEXT_BYTES, 'client key');
  try {
    return parseClientKey(core, text, 'the client key');
  } catch (asText) {
    if (typeof source !== 'string' || source.trim() === '' || !store.readFile) throw asText;
    return readFile(core, store, store.locate(source)).catch((asFile: unknown) => {
      if (!hasCode(asFile, 'KEY_UNREADABLE') || !MAY_BE_SECRET.test(source)) throw asFile;
      const { code, message, reason } = asText as McTinyError;
      throw new McTinyError(code, `${message} No file of that name can be read either.`, {
        reason,
      });
    });
  }
}
