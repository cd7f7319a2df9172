import type { KeyStore } from '../client/server-key.js';
import type { Bytes } from '../shared/bytes.js';
import { invalidArgument } from '../shared/errors.js';

const CACHE_NAME = 'mctiny-server-keys-v1';
const MAX_KEYS = 8;

/** For pages without Cache Storage: insecure origins and some private windows. */
const inMemory = new Map<string, Bytes>();

const entryFor = (fingerprint: string): URL =>
  new URL(`/mctiny-server-key/${fingerprint}`, location.href);

export const keyCache: KeyStore = {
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
