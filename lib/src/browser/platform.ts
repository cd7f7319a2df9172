// The page runs exchanges, sessions and streams itself, and leaves the slow keys to a worker.
import { sha256 } from '@noble/hashes/sha2.js';
import { discard, type OneTimeKey } from '../client/one-time-keys.js';
import type { Platform } from '../client/platform.js';
import type { KeyStore } from '../client/server-key.js';
import type { Core } from '../engine/core.js';
import type { Sha256 } from '../files/download.js';
import { type Bytes, copyOf } from '../shared/bytes.js';
import { invalidArgument, McTinyError } from '../shared/errors.js';
import type { Rpc } from '../shared/rpc.js';
import { Deadline, Semaphore } from '../shared/waiting.js';
import { compileHttpParser, loadModules, startWorker } from './assets.js';
import { instantiateCore } from './loading.js';
import type { WorkerMethods } from './worker.js';

/** A secret that nobody has asked for does not stay long. */
const FIRST_KEY_MS = 60_000;

interface Runtime {
  core: Core;
  /** The same one, until it fails. */
  worker(): Rpc<WorkerMethods>;
}

const keyTurns = new Semaphore(1);
let nextKeyId = 0;
let runtime: Promise<Runtime> | undefined;
/** The page's first one-time key, made while the server's key is still downloading. */
let firstKey: { key: Promise<OneTimeKey>; expiry: Deadline } | 'used' | undefined;

async function createRuntime(): Promise<Runtime> {
  const modules = loadModules();
  modules.catch(() => undefined);
  let worker = startWorker(modules);
  return {
    core: await instantiateCore(await modules, 'WebAssembly'),
    worker: () => (worker.failed ? (worker = startWorker(modules)) : worker),
  };
}

function loadRuntime(): Promise<Runtime> {
  return (runtime ??= createRuntime().catch((error: unknown) => {
    runtime = undefined;
    throw error;
  }));
}

async function makeKey(): Promise<OneTimeKey> {
  const [worker, id] = [(await loadRuntime()).worker(), nextKeyId++];
  return {
    ...(await worker.call('makeKey', id)),
    decapsulate: (ciphertext) => worker.call('decapsulate', id, copyOf(ciphertext)),
    wipe() {
      worker.notify('wipeKey', id);
    },
  };
}

function takeFirstKey(): Promise<OneTimeKey> | undefined {
  const taken = typeof firstKey === 'object' ? firstKey : undefined;
  firstKey = 'used';
  taken?.expiry.cancel();
  return taken?.key;
}

const CACHE_NAME = 'mctiny-server-keys-v1';
const MAX_KEYS = 8;

/** For pages without Cache Storage: insecure origins and some private windows. */
const inMemory = new Map<string, Bytes>();

const entryFor = (fingerprint: string): URL =>
  new URL(`/mctiny-server-key/${fingerprint}`, location.href);

const keyCache: KeyStore = {
  locate(name) {
    try {
      return new URL(name, location.href);
    } catch {
      throw invalidArgument(`${JSON.stringify(name)} is neither a key nor a URL.`);
    }
  },

  cache: {
    async get(fingerprint) {
      try {
        const response = await caches.match(entryFor(fingerprint), { cacheName: CACHE_NAME });
        if (response) return new Uint8Array(await response.arrayBuffer());
      } catch {
        // Storage is unavailable.
      }
      return inMemory.get(fingerprint)?.slice();
    },

    async put(fingerprint, bytes) {
      try {
        const cache = await caches.open(CACHE_NAME);
        await cache.put(entryFor(fingerprint), new Response(bytes));
        for (const oldest of (await cache.keys()).slice(0, -MAX_KEYS)) await cache.delete(oldest);
      } catch {
        inMemory.set(fingerprint, bytes);
        for (const oldest of [...inMemory.keys()].slice(0, -MAX_KEYS)) inMemory.delete(oldest);
      }
    },
  },
};

const copyable = (hash: ReturnType<typeof sha256.create>): Sha256 => ({
  update: (bytes) => hash.update(bytes),
  copy: () => copyable(hash.clone()),
  digest: () => hash.digest(),
});

export const browserPlatform: Platform = {
  keyStore: keyCache,
  createSha256: () => copyable(sha256.create()),
  compileHttpParser,
  createWebSocket: (url) => new WebSocket(url),

  async loadCore(engine) {
    if (engine !== 'native') return (await loadRuntime()).core;
    throw new McTinyError(
      'ENGINE_UNAVAILABLE',
      "A browser has no native engine. Use engine: 'wasm'.",
    );
  },

  orderKey: (_core, signal, isAwaited) =>
    takeFirstKey() ?? keyTurns.run(makeKey, signal, isAwaited),

  expectExchange() {
    if (firstKey) return;
    const key = makeKey();
    key.catch(() => void takeFirstKey());
    const expiry = new Deadline(FIRST_KEY_MS, () => {
      discard(takeFirstKey() ?? key);
    });
    firstKey = { key, expiry };
  },

  // A hidden tab's timers run once a second at best, which would stall pacing and resending.
  alarm(ms, wake) {
    if (typeof document === 'undefined' || !document.hidden) return;
    loadRuntime()
      .then((loaded) => loaded.worker().call('sleep', ms))
      .then(wake, () => undefined);
  },
};
