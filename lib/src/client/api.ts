// The package's main entry, built once for Node and once for browsers.
import { listSteps } from '../engine/handshake.js';
import { readOptions } from '../shared/options.js';
import type { Mode, Step } from '../shared/types.js';
import { newClientKey, readClientKeyFrom } from './client-key.js';
import { connect } from './connect.js';
import { OneTimeKeyPool } from './one-time-keys.js';
import type { Platform } from './platform.js';
import { PublicClient } from './public-client.js';
import { PublicSession } from './public-session.js';
import { loadKey } from './server-key.js';
import { connectSettings, KEY_POOL_OPTIONS, SERVER_KEY_OPTIONS, stepSettings } from './settings.js';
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

export function createApi(platform: Platform): Api {
  const { keyStore } = platform;
  return {
    connect: async (address, options) =>
      new PublicSession(await connect(platform, connectSettings(address, options))),
    createClient: (address, options) => new PublicClient(platform, address, options),
    async loadServerKey(source, options) {
      const settings = readOptions(SERVER_KEY_OPTIONS, options);
      platform.expectExchange?.();
      return loadKey(platform.loadCore(), keyStore, source, settings);
    },
    generateClientKey: async () => newClientKey(await platform.loadCore()),
    loadClientKey: async (source) => readClientKeyFrom(await platform.loadCore(), keyStore, source),
    describeSteps: async (mode, options) =>
      listSteps(await platform.loadCore(), ...stepSettings(mode, options)),
    KeyPool: class KeyPool extends OneTimeKeyPool {
      constructor(options?: KeyPoolOptions) {
        const { size, engine } = readOptions(KEY_POOL_OPTIONS, options);
        super(size, async (...order) =>
          platform.orderKey(await platform.loadCore(engine), ...order),
        );
      }
    },
  };
}
