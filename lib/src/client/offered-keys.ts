// The keys of a client that knows only their fingerprints: `serve({ httpServer })` offers them.
import type { Core } from '../engine/core.js';
import { invalidArgument } from '../shared/errors.js';
import { firstToOpen, ignore, sleep, withDeadline } from '../shared/waiting.js';
import type { ProxySetting } from '../transport/proxy-setting.js';
import { isRelay } from '../transport/route.js';
import { type KeyStore, type LoadedKey, loadKey } from './server-key.js';

/** Then the key is asked of the next address too, in case the first is frozen. */
const HEAD_START_MS = 1000;

interface Offer {
  readonly fingerprint: string;
  key?: LoadedKey;
  download?: Promise<void> | undefined;
}

export class OfferedKeys {
  isDownloading = false;
  readonly #relays: URL[];
  readonly #offers: Offer[];

  constructor(
    private readonly store: KeyStore,
    addresses: readonly URL[],
    readonly fingerprints: readonly string[],
    private readonly proxy: ProxySetting,
    private readonly closing: AbortSignal,
  ) {
    this.#relays = addresses.filter(isRelay);
    this.#offers = fingerprints.map((fingerprint) => ({ fingerprint }));
    if (this.#relays.length > 0) return;
    throw invalidArgument(
      'A fingerprint without a serverKey needs the address of a server with httpServer, ' +
        'which offers the key. Otherwise get the key with loadServerKey().',
    );
  }

  /**
   * Those in hand, in order. Each is a megabyte, so it fetches only the first that is offered. Later
   * calls ask again for the ones before it, and for all if the keys in hand `haveFailed`.
   */
  async load(core: Core, haveFailed: boolean): Promise<LoadedKey[]> {
    const best = this.#offers.findIndex(({ key }) => key);
    const missing = this.#offers.filter(({ key }, at) => !key && (haveFailed || at < best));
    if (best < 0) await this.#fetchFirst(core);
    else if (missing.length > 0) {
      // A slow download must not hold up a key that may work. The next exchange gets its result.
      const all = Promise.allSettled(missing.map((offer) => this.#fetch(core, offer)));
      await withDeadline(HEAD_START_MS, [this.closing], (late) =>
        Promise.race([all, sleep(Infinity, late)]),
      );
    }
    return this.#offers.flatMap(({ key }) => key ?? []);
  }

  async #fetchFirst(core: Core): Promise<void> {
    const failures: unknown[] = [];
    this.isDownloading = true;
    try {
      for (const offer of this.#offers) {
        await this.#fetch(core, offer).catch((error: unknown) => failures.push(error));
        if (offer.key) return;
      }
      throw failures[0];
    } finally {
      this.isDownloading = false;
    }
  }

  #fetch(core: Core, offer: Offer): Promise<void> {
    const { fingerprint } = offer;
    const name = fingerprint.toLowerCase().replace(/[^\da-f]/g, '');
    const download = async (relay: URL, signal: AbortSignal) => {
      const url = new URL(relay);
      url.protocol = url.protocol.replace('ws', 'http');
      url.pathname = url.pathname.replace(/\/?$/, `/${name}`);
      return {
        key: await loadKey(core, this.store, url, { fingerprint, proxy: this.proxy, signal }),
        close: ignore,
      };
    };
    return (offer.download ??= firstToOpen(this.#relays, download, HEAD_START_MS, this.closing)
      .then(({ key }) => void (offer.key = key))
      .finally(() => (offer.download = undefined)));
  }
}
