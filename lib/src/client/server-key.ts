import type { Core } from '../engine/core.js';
import { readFingerprint, readServerKey } from '../engine/keys.js';
import { type Bytes, concatenate, copyOf, isBytes, utf8, wipe } from '../shared/bytes.js';
import { abortError, invalidArgument, McTinyError, messageOf } from '../shared/errors.js';
import { isArrayBuffer, isBlob, isUrl } from '../shared/kinds.js';
import { SECRET_KEY_TEXT } from '../shared/printable.js';
import type { Mode } from '../shared/types.js';
import { Deadline } from '../shared/waiting.js';
import { proxyInPage, type ProxySetting } from '../transport/proxy-setting.js';
import { nameOf } from '../transport/route.js';
import type { ServerKey } from './types.js';

export type KeyKind = 'server key' | 'client key';

export interface KeySettings {
  fingerprint?: string;
  proxy?: ProxySetting;
  signal?: AbortSignal;
}

/** How a platform finds keys that are given by name. */
export interface KeyStore {
  /** The URL that a short string means. */
  locate(name: string): URL;
  /** In place of the global `fetch`, where that would ignore proxies. */
  fetch?(url: URL, proxy: ProxySetting, signal: AbortSignal): Promise<Response>;
  /** Reads at most `limit` bytes of a `file:` URL. */
  readFile?(url: URL, limit: number, kind: KeyKind): Promise<{ name: string; bytes: Bytes }>;
  /** Downloaded keys, by fingerprint. What it returns is checked again. */
  cache?: {
    get(fingerprint: string): Promise<Bytes | undefined>;
    put(fingerprint: string, bytes: Bytes): Promise<void>;
  };
}

/** No path is longer, and no server's key, public or secret, is shorter. */
const MAX_NAME_LENGTH = 4096;
const ARMOUR_LINE_BYTES = 48;
const PLAIN_FINGERPRINT = /^[\da-f]{64}$/;
/** Each costs a silent server a hello, and this client a megabyte. */
const MAX_TRUSTED_KEYS = 8;
const DOWNLOAD_TIMEOUT_MS = 120_000;

export class LoadedKey implements ServerKey {
  readonly hybrid: boolean;
  readonly fingerprint: string;
  readonly #struct: Bytes;
  readonly #bytes: Bytes;

  constructor(core: Core, file: Uint8Array, name: string) {
    const { status, struct, bytes, fingerprint } = readServerKey(core, file);
    if (status) {
      const size = file.length > core.sizes.keyText ? `over ${core.sizes.keyText}` : file.length;
      const expected =
        'Expected the 1 MB key that `mctiny public-key` prints, raw, in base64 or armoured.';
      throw core.error(status, `Cannot use ${name} (${size} bytes)`, expected);
    }
    this.#struct = struct;
    this.#bytes = bytes;
    this.hybrid = bytes.length > core.sizes.publicKey;
    this.fingerprint = fingerprint;
  }

  /** The `struct mctiny_server_key`. Static, to keep it off the public type. */
  static structOf(key: LoadedKey): Bytes {
    return key.#struct;
  }

  toBytes(): Bytes {
    return this.#bytes.slice();
  }

  toText(): string {
    const lines = ['-----BEGIN MCTINY PUBLIC KEY-----'];
    for (let at = 0; at < this.#bytes.length; at += ARMOUR_LINE_BYTES) {
      lines.push(btoa(String.fromCharCode(...this.#bytes.subarray(at, at + ARMOUR_LINE_BYTES))));
    }
    return [...lines, '-----END MCTINY PUBLIC KEY-----', ''].join('\n');
  }
}

export function fingerprintText(value: unknown): string {
  if (typeof value === 'string') return value;
  throw invalidArgument('fingerprint must be a string of hex digits.');
}

function parseFingerprint(core: Core, text: string): string {
  const { status, fingerprint } = readFingerprint(core, text);
  if (status) throw core.error(status, 'Cannot read the fingerprint');
  return fingerprint;
}

/** One value, or a list of them in order of preference. */
export function oneOrSeveral(value: unknown, name: string): unknown[] {
  if (!Array.isArray(value)) return [value];
  if (value.length > 0 && value.length <= MAX_TRUSTED_KEYS) return [...(value as unknown[])];
  throw invalidArgument(`A list as ${name} must have 1 to ${MAX_TRUSTED_KEYS} entries.`);
}

export type TrustedKeys = [LoadedKey, ...LoadedKey[]];

/** The keys that a caller's options name, if each has one of their fingerprints and suits their mode. */
export function serverKeysArgument(
  core: Core,
  { serverKey, fingerprint, mode }: { serverKey: unknown; fingerprint?: string[]; mode: Mode },
): TrustedKeys {
  const pins = fingerprint?.map((text) => parseFingerprint(core, text));
  const keys = oneOrSeveral(serverKey, 'serverKey').map((given, at) => {
    const name = Array.isArray(serverKey) ? `serverKey[${at}]` : 'serverKey';
    const key = isBytes(given) ? new LoadedKey(core, given, name) : given;
    if (!(key instanceof LoadedKey))
      throw invalidArgument(
        `${name} must be the result of loadServerKey(), or the bytes of a key.`,
      );
    pinned(key, name, pins);
    if (mode !== 'hybrid' || key.hybrid) return key;
    throw new McTinyError(
      'KEY_NOT_HYBRID',
      "The server key has only a McEliece part: it was cut short, or made by the paper authors' " +
        "programs. Get the whole key, or pass mode: 'mceliece' to rely on McEliece alone.",
    );
  });
  return keys as TrustedKeys;
}

/** Stops reading once the body is longer than any key. */
async function download(
  core: Promise<Core>,
  store: KeyStore,
  url: URL,
  { fingerprint, proxy, signal }: KeySettings,
): Promise<Bytes> {
  if (proxy && !store.fetch) throw proxyInPage();
  const stop = new AbortController();
  const abort = (): void => {
    stop.abort(new Error('the download timed out'));
  };
  const deadline = new Deadline(DOWNLOAD_TIMEOUT_MS, abort, signal);
  try {
    signal?.throwIfAborted();
    const response = await (store.fetch?.(url, proxy, stop.signal) ??
      fetch(url, { signal: stop.signal }));
    if (response.status === 404 && fingerprint && url.pathname.endsWith(fingerprint))
      throw new Error('HTTP 404. No such key is offered there: check the fingerprint and the path');
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    const limit = (await core).sizes.keyText + 1;
    const reader = response.body?.getReader();
    const chunks: Uint8Array[] = [];
    for (let length = 0; reader && length < limit;) {
      const { done, value } = await reader.read();
      if (done) break;
      chunks.push(value);
      length += value.length;
    }
    return concatenate(chunks);
  } catch (cause) {
    if (signal?.aborted) throw abortError(signal);
    await core;
    const message = `Cannot fetch the server key from ${nameOf(url)}: ${messageOf(cause)}.`;
    throw new McTinyError('KEY_UNREADABLE', message, { cause });
  } finally {
    deadline.expire();
  }
}

function pinned(key: LoadedKey, name: string, pins: string[] | undefined): LoadedKey {
  if (!pins || pins.includes(key.fingerprint)) return key;
  throw new McTinyError(
    'FINGERPRINT_MISMATCH',
    `The fingerprint of ${name} is ${key.fingerprint}, but ${pins.join(' or ')} was expected.` +
      (key.hybrid ? '' : ' It has no hybrid part, so it may have been cut short.'),
  );
}

/** Takes ownership of `file`, which may turn out to be a secret key. */
function parse(core: Core, file: Bytes, name: string, pin: string | undefined): LoadedKey {
  try {
    return pinned(new LoadedKey(core, file, name), name, pin === undefined ? pin : [pin]);
  } finally {
    wipe(file);
  }
}

async function loadFromWeb(
  core: Promise<Core>,
  store: KeyStore,
  url: URL,
  settings: KeySettings,
): Promise<LoadedKey> {
  const pin = settings.fingerprint;
  const name = `the key at ${nameOf(url)}`;
  if (pin === undefined) {
    throw invalidArgument(
      `Loading ${name} needs a fingerprint, or anyone on the way could replace it.`,
    );
  }
  const cached = await store.cache?.get(pin);
  try {
    if (cached) return parse(await core, cached, name, pin);
  } catch {
    // A damaged copy is replaced below.
  }
  const file = await download(core, store, url, settings);
  const key = parse(await core, file, name, pin);
  void store.cache?.put(pin, key.toBytes());
  return key;
}

function isName(text: string): boolean {
  return (
    text.length <= MAX_NAME_LENGTH &&
    !/^\s*($|<|-----)|\n./.test(text) &&
    !SECRET_KEY_TEXT.test(text)
  );
}

export async function bytesOf(source: unknown, limit: number, kind: KeyKind): Promise<Bytes> {
  if (typeof source === 'string') return utf8(source.slice(0, limit));
  if (isBytes(source)) return copyOf(source.subarray(0, limit));
  if (isArrayBuffer(source)) return new Uint8Array(source.slice(0, limit));
  if (isBlob(source)) return new Uint8Array(await source.slice(0, limit).arrayBuffer());
  throw invalidArgument(`The ${kind} must be bytes, text, a path or a URL, not ${typeof source}.`);
}

/** A download starts while the core is still loading. */
export async function loadKey(
  loadingCore: Core | Promise<Core>,
  store: KeyStore,
  source: unknown,
  { fingerprint, proxy, signal }: KeySettings,
): Promise<LoadedKey> {
  const loading = Promise.resolve(loadingCore);
  loading.catch(() => undefined);
  const isPlain = fingerprint === undefined || PLAIN_FINGERPRINT.test(fingerprint);
  const pin = isPlain ? fingerprint : parseFingerprint(await loading, fingerprint);
  if (signal?.aborted) throw abortError(signal);

  const url = typeof source === 'string' && isName(source) ? store.locate(source) : source;
  if (isUrl(url) && (url.protocol !== 'file:' || !store.readFile))
    return loadFromWeb(loading, store, url, { fingerprint: pin, proxy, signal });
  const core = await loading;
  const limit = core.sizes.keyText + 1;
  if (!isUrl(url) || !store.readFile)
    return parse(core, await bytesOf(source, limit, 'server key'), 'the server key', pin);
  const { name, bytes } = await store.readFile(url, limit, 'server key');
  return parse(core, bytes, name, pin);
}
