// Where a client's sessions come from: the saved one at first, and then exchanges.
import type { Core } from '../engine/core.js';
import { type Bytes, copyOf, wipe } from '../shared/bytes.js';
import { clauseOf, invalidArgument, McTinyError } from '../shared/errors.js';
import { ignore } from '../shared/waiting.js';
import { nameOf } from '../transport/route.js';
import { connect, resume } from './connect.js';
import type { Reconnection, RememberedPath } from './exchange.js';
import { OfferedKeys } from './offered-keys.js';
import type { Platform } from './platform.js';
import { serverKeysArgument, type TrustedKeys } from './server-key.js';
import type { LiveSession } from './session.js';
import { type ClientSettings, clientSettings, fingerprints } from './settings.js';

/** Long enough for the hourly exchange. */
const PATH_MEMORY_MS = 2 * 60 * 60_000;

export type Sessions = Pick<SessionSource, 'settings' | 'isDownloadingKey' | 'resume' | 'connect'>;

/** An earlier answer never stands in for one that fails, since it may name a key that was stolen. */
async function ask(getFingerprint: () => unknown): Promise<string[]> {
  let answer: unknown;
  try {
    answer = await getFingerprint();
  } catch (cause) {
    const message = `Cannot get the server's fingerprint: ${clauseOf(cause)}.`;
    throw new McTinyError('KEY_UNREADABLE', message, { cause, reason: 'NO_FINGERPRINT' });
  }
  const name = 'The result of getFingerprint';
  if (answer === undefined || answer === null) throw invalidArgument(`${name} is ${answer}.`);
  return fingerprints(answer, name);
}

export class SessionSource {
  readonly settings: ClientSettings;
  readonly #unusable: McTinyError | undefined;
  #offered: OfferedKeys | undefined;
  readonly #closing = new AbortController();
  #serverKeys: TrustedKeys | undefined;
  /** Whether the last exchange got no reply, as when the server has none of those keys. */
  #wentUnanswered = false;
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
    const { serverKey, fingerprint, getFingerprint } = this.settings;
    if (getFingerprint) this.#trust([]);
    else if (fingerprint && serverKey === undefined) this.#trust(fingerprint);
    this.#saved = this.settings.resume && copyOf(this.settings.resume);
    this.settings.resume = undefined;
  }

  get isDownloadingKey(): boolean {
    return this.#offered?.isDownloading ?? false;
  }

  /** The session that the client was given, the first time that it is asked for. */
  async resume(): Promise<LiveSession | undefined> {
    if (!this.#saved) return undefined;
    const { core, serverKeys } = await this.#load();
    return this.#spendSaved((saved) => {
      for (const { fingerprint } of serverKeys) {
        const session = resume(this.platform, core, this.settings, saved, fingerprint);
        if (session) return session;
      }
      return undefined;
    });
  }

  /** `patienceMs` is how long the server may stay silent. */
  async connect(
    signal: AbortSignal,
    patienceMs: number,
    onReplies: Reconnection['onReplies'],
  ): Promise<LiveSession> {
    const { serverKeys: serverKey } = await this.#load();
    const path = Date.now() < this.#path.until ? this.#path.remembered : undefined;
    // An attempt that fails may have failed by it.
    this.#path = { until: 0 };
    const onPath = (remembered: RememberedPath): void => {
      this.#path = { remembered, until: Date.now() + PATH_MEMORY_MS };
    };
    const settings = { ...this.settings, serverKey, signal, timeoutMs: patienceMs };
    this.#wentUnanswered = true;
    return connect(this.platform, settings, {
      path,
      onPath,
      onReplies: (answered) => {
        this.#wentUnanswered = false;
        onReplies(answered);
      },
    });
  }

  /** Exchanges with just one of the addresses, under the same keys. */
  at(address: URL): Sessions {
    const only = { addresses: [address], serverName: nameOf(address), onProgress: undefined };
    const settings = { ...this.settings, ...only };
    return {
      settings,
      isDownloadingKey: false,
      resume: () => Promise.resolve(undefined),
      connect: async (signal, timeoutMs, onReplies) => {
        const { serverKeys: serverKey } = await this.#load();
        const reconnection = { path: undefined, onPath: ignore, onReplies };
        return connect(this.platform, { ...settings, serverKey, signal, timeoutMs }, reconnection);
      },
    };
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

  /** The keys in hand are kept for as long as the list stays the same. */
  #trust(list: readonly string[]): OfferedKeys {
    const offered = this.#offered;
    if (offered && JSON.stringify(offered.fingerprints) === JSON.stringify(list)) return offered;
    const { addresses, proxy } = this.settings;
    const { keyStore } = this.platform;
    return (this.#offered = new OfferedKeys(
      keyStore,
      addresses,
      list,
      proxy,
      this.#closing.signal,
    ));
  }

  async #load(): Promise<{ core: Core; serverKeys: TrustedKeys }> {
    if (this.#unusable) throw this.#unusable;
    if (!this.#saved) this.platform.expectExchange?.();
    const core = await this.platform.loadCore(this.settings.engine);
    const { getFingerprint } = this.settings;
    const offered = getFingerprint ? this.#trust(await ask(getFingerprint)) : this.#offered;
    if (offered) {
      const serverKey = await offered.load(core, this.#wentUnanswered);
      return { core, serverKeys: serverKeysArgument(core, { ...this.settings, serverKey }) };
    }
    return { core, serverKeys: (this.#serverKeys ??= serverKeysArgument(core, this.settings)) };
  }
}
