import { optionsOf } from '../shared/arguments.js';
import type { Impairment } from '../shared/types.js';
import type { SocketOptions } from '../stream/types.js';
import type {
  ClientOptions,
  ConnectOptions,
  KeyPoolOptions,
  LoadServerKeyOptions,
  RequestOptions,
} from './types.js';

const CONNECT = [
  'serverKey',
  'fingerprint',
  'clientKey',
  'mode',
  'engine',
  'keyPool',
  'certificateHashes',
  'WebTransport',
  'relayTransport',
  'impairment',
  'signal',
  'timeoutMs',
  'onProgress',
  'captureDatagrams',
] as const;

export const connectOptions = optionsOf<ConnectOptions>()(...CONNECT);
export const clientOptions = optionsOf<ClientOptions>()(
  ...CONNECT,
  'resume',
  'hosts',
  'maxFetchStreams',
);
export const impairmentOptions = optionsOf<Impairment>()('delayMs', 'loss');
export const serverKeyOptions = optionsOf<LoadServerKeyOptions>()('fingerprint', 'signal');
export const keyPoolOptions = optionsOf<KeyPoolOptions>()('size', 'engine');
export const requestOptions = optionsOf<RequestOptions>()('signal', 'timeoutMs');
export const socketOptions = optionsOf<SocketOptions>()('signal', 'timeoutMs', 'allowHalfOpen');
