// The options of the client's functions: one table for each, with its checks and defaults.
import { MODES } from '../engine/core.js';
import { hostName } from '../fetch/urls.js';
import { isBytes, toHex } from '../shared/bytes.js';
import { clauseOf, invalidArgument } from '../shared/errors.js';
import {
  abortSignal,
  callback,
  type Checked,
  checkedLater,
  choice,
  engineName,
  flag,
  integer,
  list,
  nested,
  neverBlank,
  number,
  optional,
  type OptionTable,
  readOptions,
  serviceName,
  timeout,
} from '../shared/options.js';
import type { Mode } from '../shared/types.js';
import type { SocketOptions, StreamOptions } from '../stream/types.js';
import { parseAddress } from '../transport/address.js';
import { type ProxySetting, proxySetting } from '../transport/proxy-setting.js';
import type { WebTransportClass } from '../transport/relay-connection.js';
import { isRelay, nameOf } from '../transport/route.js';
import { secretClientKey } from './client-key.js';
import { fingerprintText, oneOrSeveral } from './server-key.js';
import type {
  ClientOptions,
  ConnectOptions,
  DownloadOptions,
  KeyPoolOptions,
  LoadServerKeyOptions,
  Progress,
  RequestOptions,
} from './types.js';

const MAX_DELAY_MS = 60_000;
/** Enough for a busy caller, and few enough to share a relay's limit for one address. */
const DEFAULT_FETCH_STREAMS = 32;

function certificateHashes(value: unknown): string[] {
  const problem = 'certificateHashes must be a list of SHA-256 hashes, as hex or bytes.';
  const hashes = value ?? [];
  if (!Array.isArray(hashes)) throw invalidArgument(problem);
  return hashes.map((hash: unknown) => {
    const hex = isBytes(hash) ? toHex(hash) : String(hash).replace(/[\s:]/g, '');
    if (!/^[\da-f]{64}$/i.test(hex)) throw invalidArgument(problem);
    return hex;
  });
}

function savedSession(value: unknown): Uint8Array | undefined {
  if (value === undefined || value === null || isBytes(value)) return value ?? undefined;
  throw invalidArgument('resume must be the Uint8Array that save() gave. Decode it if it is text.');
}

export const fingerprints = (value: unknown, name: string): string[] =>
  oneOrSeveral(value, name).map(fingerprintText);

const mode = choice(MODES, 'hybrid');

const CONNECT_OPTIONS = {
  serverKey: checkedLater,
  fingerprint: neverBlank(fingerprints),
  clientKey: neverBlank(secretClientKey),
  mode,
  engine: engineName,
  keyPool: checkedLater,
  proxy: proxySetting,
  certificateHashes,
  WebTransport: callback<WebTransportClass>(),
  relayTransport: optional(choice(['webtransport', 'websocket'])),
  impairment: nested({ delayMs: number(0, MAX_DELAY_MS, 0), loss: number(0, 1, 0) }),
  signal: abortSignal,
  timeoutMs: timeout(),
  onProgress: callback<(progress: Progress) => void>(),
  captureDatagrams: flag(false),
} satisfies OptionTable<ConnectOptions>;

const CLIENT_OPTIONS = {
  ...CONNECT_OPTIONS,
  getFingerprint: callback<() => unknown>(),
  resume: savedSession,
  hosts: list(hostName),
  service: optional(serviceName),
  maxFetchStreams: integer(1, 10_000, DEFAULT_FETCH_STREAMS),
} satisfies OptionTable<ClientOptions>;

/** Of `request`, `session` and `save`. */
export const CALL_OPTIONS = {
  signal: abortSignal,
  timeoutMs: optional(timeout()),
} satisfies OptionTable<RequestOptions>;

export const STREAM_OPTIONS = {
  ...CALL_OPTIONS,
  service: optional(serviceName),
} satisfies OptionTable<StreamOptions>;

export const SOCKET_OPTIONS = {
  ...STREAM_OPTIONS,
  allowHalfOpen: flag(false),
} satisfies OptionTable<SocketOptions>;

export const DOWNLOAD_OPTIONS = {
  method: choice(['GET', 'HEAD'], 'GET'),
  headers(given) {
    try {
      return new Headers(given as HeadersInit | undefined);
    } catch (error) {
      throw invalidArgument(`headers cannot be read: ${clauseOf(error)}.`);
    }
  },
  signal: abortSignal,
} satisfies OptionTable<DownloadOptions>;

export const SERVER_KEY_OPTIONS = {
  fingerprint: neverBlank(fingerprintText),
  proxy: proxySetting,
  signal: abortSignal,
} satisfies OptionTable<LoadServerKeyOptions>;

export const KEY_POOL_OPTIONS = {
  size: integer(1, 1024, 2),
  engine: engineName,
} satisfies OptionTable<KeyPoolOptions>;

interface Destination {
  addresses: URL[];
  /** For messages. */
  serverName: string;
}

export type ConnectSettings = Checked<typeof CONNECT_OPTIONS> & Destination;
export type ClientSettings = Checked<typeof CLIENT_OPTIONS> & Destination;

function checkMode(settings: { mode: Mode; clientKey: unknown }): void {
  if (settings.clientKey && settings.mode !== 'hybrid')
    throw invalidArgument("A clientKey needs mode: 'hybrid'.");
}

function destinationOf(address: unknown, proxy: ProxySetting): Destination {
  const given: unknown[] = Array.isArray(address) ? address : [address];
  if (given.length === 0) throw invalidArgument('The list of addresses is empty.');
  const distinct = new Set(given.map((each) => parseAddress(each).href));
  const addresses = [...distinct].map((href) => new URL(href));
  if (proxy && !addresses.some(isRelay))
    throw invalidArgument('UDP cannot go through a proxy. Give a wss: address too.');
  return { addresses, serverName: addresses.map(nameOf).join(', ') };
}

export function connectSettings(address: unknown, options: unknown): ConnectSettings {
  if (!options) throw invalidArgument('connect() needs options with a serverKey.');
  const checked = readOptions(CONNECT_OPTIONS, options);
  checkMode(checked);
  return { ...checked, ...destinationOf(address, checked.proxy) };
}

export function clientSettings(address: unknown, options: unknown): ClientSettings {
  if (!options) throw invalidArgument('createClient() needs options with a serverKey.');
  const checked = readOptions(CLIENT_OPTIONS, options);
  if (checked.getFingerprint && (checked.fingerprint ?? checked.serverKey) !== undefined)
    throw invalidArgument('getFingerprint takes the place of fingerprint and serverKey. Give one.');
  checkMode(checked);
  return { ...checked, ...destinationOf(address, checked.proxy) };
}

export function stepSettings(given: unknown, options: unknown): [mode: Mode, withKey: boolean] {
  const settings = {
    mode: mode(given, 'mode'),
    ...readOptions({ clientKey: flag(false) }, options),
  };
  checkMode(settings);
  return [settings.mode, settings.clientKey];
}
