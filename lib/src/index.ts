// `mctiny` in Node. browser/index.ts exports the same names, and these types serve both.
import './node/surroundings.js';
import { createApi } from './client/api.js';
import type { Client, ClientOptions } from './client/types.js';
import { nodePlatform } from './node/platform.js';
import { invalidArgument } from './shared/errors.js';
import type { Mode, Step } from './shared/types.js';
import type * as Types from './client/types.js';

export type { Client, ClientOptions };
export type { ExchangeMessage, FailoverMessage, RetryMessage } from './shared/diagnostics.js';
export { type ErrorCode, McTinyError } from './shared/errors.js';
export { normalizeAddress } from './transport/address.js';
export type { SocketOptions, Stream, StreamOptions, StreamSocket } from './stream/types.js';
export type {
  Address,
  ClientKey,
  ClientKeySource,
  ConnectOptions,
  DownloadOptions,
  KeyPoolOptions,
  LoadServerKeyOptions,
  PacketEvent,
  Progress,
  RequestOptions,
  ServerKey,
  ServerKeySource,
  Session,
  Stats,
} from './client/types.js';
export type {
  EngineName,
  ExportKey,
  Impairment,
  Mode,
  PacketLayout,
  Step,
  TransportName,
} from './shared/types.js';

const api = createApi(nodePlatform);

/** Runs one exchange with a fresh one-time key, and resolves to the session. */
export const connect: (
  address: Types.Address,
  options: Types.ConnectOptions,
) => Promise<Types.Session> = api.connect;

/** A client that connects at first use, and keeps a live session from then on. */
export const createClient: (address: Types.Address, options: ClientOptions) => Client =
  api.createClient;

/** Reads and checks a server's public key. */
export const loadServerKey: (
  source: Types.ServerKeySource,
  options?: Types.LoadServerKeyOptions,
) => Promise<Types.ServerKey> = api.loadServerKey;

/** Makes a new client key. Keep `toText()` secret, and give `fingerprint` to the server. */
export const generateClientKey: () => Promise<Types.ClientKey> = api.generateClientKey;

/** Reads and checks a client key. */
export const loadClientKey: (source: Types.ClientKeySource) => Promise<Types.ClientKey> =
  api.loadClientKey;

/** In a browser: the key that it keeps under `name`, which is made at the first call. */
export const keepClientKey: (name: string) => Promise<Types.ClientKey> = () =>
  Promise.reject(invalidArgument('keepClientKey() needs a browser. Use loadClientKey(path) here.'));

/** Describes the packets of an exchange, indexed as in `PacketEvent.step`. */
export const describeSteps: (mode?: Mode, options?: { clientKey?: boolean }) => Promise<Step[]> =
  api.describeSteps;

/** Makes one-time keys in advance, off the main thread. */
export const KeyPool: new (options?: Types.KeyPoolOptions) => Types.KeyPool = api.KeyPool;
export type KeyPool = Types.KeyPool;
