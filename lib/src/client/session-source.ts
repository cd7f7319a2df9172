// Where a client's sessions come from: the saved one at first, and then exchanges.
import type { Core } from '../engine/core.js';
import { type Bytes, copyOf, fromHex, wipe } from '../shared/bytes.js';
import { invalidArgument, McTinyError } from '../shared/errors.js';
import { firstToOpen } from '../shared/waiting.js';
import { isRelay } from '../transport/route.js';
import { connect, resume } from './connect.js';
import type { Reconnection, RememberedPath } from './exchange.js';
import type { Platform } from './platform.js';
import { type LoadedKey, loadKey, serverKeyArgument } from './server-key.js';
import type { LiveSession } from './session.js';
import { type ClientSettings, clientSettings } from './settings.js';

/** Long enough for the hourly exchange. */
const PATH_MEMORY_MS = 2 * 60 * 60_000;
/** Then the key is asked of the next address too, in case the first is frozen. */
const DOWNLOAD_HEAD_START_MS = 1000;

/** Where `serve({ httpServer })` offers the key, if the options name it by its fingerprint alone. */
function keyUrlsOf({ addresses, serverKey, fingerprint }: ClientSettings): URL[] {
  if (fingerprint === undefined || serverKey !== undefined) return [];
  const urls = addresses.filter(isRelay).map((each) => new URL(each));
  if (urls.length === 0) {
    throw invalidArgument(
      'A fingerprint without a serverKey needs the address of a server with httpServer, ' +
        'which offers the key. Otherwise get the key with loadServerKey().',
    );
  }
  const name = fingerprint.toLowerCase().replace(/[^\da-f]/g, '');
  for (const url of urls) {
    url.protocol = url.protocol.replace('ws', 'http');
    url.pathname = url.pathname.replace(/\/?$/, `/${name}`);
  }
  return urls;
}

export class SessionSource {
  readonly settings: ClientSettings;
  isDownloadingKey = false;
  readonly #unusable: McTinyError | undefined;
  readonly #keyUrls: URL[];
  readonly #closing = new AbortController();
  #serverKey: Promise<LoadedKey> | undefined;
  #saved: Bytes | undefined;
  #path: { remembered?: RememberedPath; until: number } = { until: 0 };

  constructor(
    private readonly platform: Platform,
    address: unknown,
    options: unknown,
  ) {
    try {
      this.settings = clientSettings(address, options);
    } catch (error) {
      // A page's module also runs on the server that renders it, where only using it is a mistake.
      if (!(error instanceof McTinyError) || error.reason !== 'NEEDS_PAGE') throw error;
      this.#unusable = error;
      this.settings = clientSettings('ws://page.invalid', options);
    }
    this.#keyUrls = keyUrlsOf(this.settings);
    this.#saved = this.settings.resume && copyOf(this.settings.resume);
    this.settings.resume = undefined;
  }

  /** The session that the client was given, the first time that it is asked for. */
  async resume(): Promise<LiveSession | undefined> {
    if (!this.#saved) return undefined;
    const { core, serverKey } = await this.#load();
    return this.#spendSaved((saved) =>
      resume(this.platform, core, this.settings, saved, fromHex(serverKey.fingerprint)),
    );
  }

  /** `patienceMs` is how long the server may stay silent. */
  async connect(
    signal: AbortSignal,
    patienceMs: number,
    onReplies: Reconnection['onReplies'],
  ): Promise<LiveSession> {
    const { serverKey } = await this.#load();
    const path = Date.now() < this.#path.until ? this.#path.remembered : undefined;
    // An attempt that fails may have failed by it.
    this.#path = { until: 0 };
    const onPath = (remembered: RememberedPath): void => {
      this.#path = { remembered, until: Date.now() + PATH_MEMORY_MS };
    };
    const settings = { ...this.settings, serverKey, signal, timeoutMs: patienceMs };
    return connect(this.platform, settings, { path, onPath, onReplies });
  }

  async save(session: LiveSession): Promise<Bytes> {
    const { serverKey } = await this.#load();
    return session.save(fromHex(serverKey.fingerprint));
  }

  close(): void {
    this.#closing.abort();
    this.#spendSaved(() => undefined);
  }

  #spendSaved<T>(use: (saved: Bytes) => T): T | undefined {
    const saved = this.#saved;
    this.#saved = undefined;
    try {
      return saved && use(saved);
    } finally {
      if (saved) wipe(saved);
    }
  }

  async #load(): Promise<{ core: Core; serverKey: LoadedKey }> {
    if (this.#unusable) throw this.#unusable;
    if (!this.#saved) this.platform.expectExchange?.();
    const core = await this.platform.loadCore(this.settings.engine);
    this.#serverKey ??= this.#readKey(core).catch((error: unknown) => {
      this.#serverKey = undefined;
      throw error;
    });
    return { core, serverKey: await this.#serverKey };
  }

  async #readKey(core: Core): Promise<LoadedKey> {
    if (this.#keyUrls.length === 0) return serverKeyArgument(core, this.settings);
    const { fingerprint } = this.settings;
    const download = async (url: URL, signal: AbortSignal) => ({
      serverKey: await loadKey(core, this.platform.keyStore, url, { fingerprint, signal }),
      close: () => undefined,
    });
    this.isDownloadingKey = true;
    try {
      const { signal } = this.#closing;
      const { serverKey } = await firstToOpen(
        this.#keyUrls,
        download,
        DOWNLOAD_HEAD_START_MS,
        signal,
      );
      return serverKeyArgument(core, { ...this.settings, serverKey });
    } finally {
      this.isDownloadingKey = false;
    }
  }
}
