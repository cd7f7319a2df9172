// The package's main entry, built once for Node and once for browsers.
import type { Mode, Step } from '../shared/types.js';
import { OpenClient } from './client.js';
import { newClientKey, readClientKeyFrom } from './client-key.js';
import { connectOn, type Platform } from './connect.js';
import { Pool } from './key-pool.js';
import { connectOptions, keyPoolOptions, serverKeyOptions } from './option-names.js';
import { type KeyStore, loadKey } from './server-key.js';
import { describeStepsOn } from './steps.js';
import type {
  Address,
  Client,
  ClientKey,
  ClientKeySource,
  ClientOptions,
  ConnectOptions,
  KeyPool,
  KeyPoolOptions,
  LoadServerKeyOptions,
  ServerKey,
  ServerKeySource,
  Session,
} from './types.js';

export interface Api {
  connect: (address: Address, options: ConnectOptions) => Promise<Session>;
  createClient: (address: Address, options: ClientOptions) => Client;
  loadServerKey: (source: ServerKeySource, options?: LoadServerKeyOptions) => Promise<ServerKey>;
  generateClientKey: () => Promise<ClientKey>;
  loadClientKey: (source: ClientKeySource) => Promise<ClientKey>;
  describeSteps: (mode?: Mode, options?: { clientKey?: boolean }) => Promise<Step[]>;
  KeyPool: new (options?: KeyPoolOptions) => KeyPool;
}

export function createApi(platform: Platform, keyStore: KeyStore): Api {
  return {
    connect: async (address, options?: ConnectOptions) =>
      connectOn(platform, address, options && connectOptions(options)),
    createClient: (address, options) => new OpenClient(platform, keyStore, address, options),
    async loadServerKey(source, options) {
      platform.expectExchange?.();
      return loadKey(platform.loadCore(), keyStore, source, serverKeyOptions(options));
    },
    generateClientKey: async () => newClientKey(await platform.loadCore()),
    loadClientKey: async (source) => readClientKeyFrom(await platform.loadCore(), keyStore, source),
    describeSteps: async (mode, options) =>
      describeStepsOn(await platform.loadCore(), mode, options),
    KeyPool: class KeyPool extends Pool {
      constructor(options?: KeyPoolOptions) {
        super(platform, keyPoolOptions(options));
      }
    },
  };
}
