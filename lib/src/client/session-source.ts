// Where a client's sessions come from: the saved one at first, and then exchanges.
import type { Core } from '../engine/core.js';
import { engineArgument, functionArgument } from '../shared/arguments.js';
import { allocate, type Bytes, copyOf, fromHex, isBytes, wipe } from '../shared/bytes.js';
import { invalidArgument, McTinyError } from '../shared/errors.js';
import { firstToOpen } from '../shared/waiting.js';
import { isRelay } from '../transport/route.js';
import { clientKeyArgument, SecretClientKey } from './client-key.js';
import { connectOn, type Platform, serverKeyArgument } from './connect.js';
import type { RememberedPath } from './exchange.js';
import type { Attempt, SessionSource } from './keeper.js';
import { Lease } from './lease.js';
import { makePlan, type Plan, serverNameOf } from './plan.js';
import { type KeyStore, type LoadedKey, loadKey } from './server-key.js';
import { OpenSession } from './session.js';
import type { ClientOptions, Progress } from './types.js';

/** Long enough for the hourly exchange. */
const PATH_MEMORY_MS = 2 * 60 * 60_000;
/** Then the key is asked of the next address too, in case the first is frozen. */
const DOWNLOAD_HEAD_START_MS = 1000;

function resumeArgument(value: unknown): Bytes | undefined {
  if (value === undefined || value === null) return undefined;
  if (isBytes(value)) return copyOf(value);
  throw invalidArgument('resume must be the Uint8Array that save() gave. Decode it if it is text.');
}

/** Where `serve({ httpServer })` offers the key, if the options name it by its fingerprint alone. */
function keyUrlsArgument(
  addresses: readonly URL[],
  { serverKey, fingerprint }: ClientOptions,
): URL[] {
  if (fingerprint === undefined) return [];
  if (typeof fingerprint !== 'string')
    throw invalidArgument('fingerprint must be a string of hex digits.');
  if (serverKey !== undefined) return [];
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

export class ServerSessions implements SessionSource {
  readonly serverName: string;
  readonly addresses: readonly URL[];
  isDownloadingKey = false;
  readonly #plan: Plan;
  readonly #unusable: McTinyError | undefined;
  readonly #options: ClientOptions;
  readonly #keyUrls: URL[];
  readonly #closing = new AbortController();
  #serverKey: Promise<LoadedKey> | undefined;
  #saved: Bytes | undefined;
  #path: { remembered?: RememberedPath | undefined; until: number } = { until: 0 };

  constructor(
    private readonly platform: Platform,
    private readonly keyStore: KeyStore,
    address: unknown,
    { resume, ...options }: ClientOptions,
  ) {
    try {
      this.#plan = makePlan(address, options);
    } catch (error) {
      // A page's module also runs on the server that renders it, where only using it is a mistake.
      if (!(error instanceof McTinyError) || error.reason !== 'NEEDS_PAGE') throw error;
      this.#unusable = error;
      this.#plan = makePlan('ws://page.invalid', options);
    }
    this.serverName = serverNameOf(this.#plan);
    this.addresses = this.#plan.addresses.map((each) => new URL(each));
    this.#keyUrls = keyUrlsArgument(this.addresses, options);
    clientKeyArgument(options.clientKey, this.#plan.mode);
    functionArgument('onProgress', options.onProgress);
    engineArgument(options.engine);
    this.#options = options;
    this.#saved = resumeArgument(resume);
  }

  async resume(): Promise<Lease | undefined> {
    if (!this.#saved) return undefined;
    const { core, serverKey } = await this.#load();
    const [plan, options] = [this.#plan, { ...this.#options, serverKey }];
    const key = clientKeyArgument(options.clientKey, plan.mode);
    const saved = this.#takeSaved();
    if (!saved) return undefined;
    const clientKey = key ? SecretClientKey.copyStruct(key) : allocate(0);
    const inputs = {
      plan,
      saved,
      serverFingerprint: fromHex(serverKey.fingerprint),
      clientKey,
    };
    const resumed = await this.platform.resume(core, inputs, options);
    if (!resumed) return undefined;
    const transport = this.platform.streamTransport(plan, options);
    return new Lease(new OpenSession(core, resumed, transport), resumed.dates);
  }

  async connect({ signal, patienceMs, onReplies }: Attempt): Promise<Lease> {
    const { serverKey } = await this.#load();
    const onProgress = (progress: Progress): void => {
      if (progress.answered > 0) onReplies(progress.answered);
      this.#options.onProgress?.(progress);
    };
    const options = { ...this.#options, serverKey, signal, onProgress, timeoutMs: patienceMs };
    const path = Date.now() < this.#path.until ? this.#path.remembered : undefined;
    // An attempt that fails may have failed by it.
    this.#path = { until: 0 };
    const extras = { timesOutOnlyInSilence: true, path };
    const session = await connectOn(this.platform, this.#plan.addresses, options, extras);
    this.#path = { remembered: OpenSession.pathOf(session), until: Date.now() + PATH_MEMORY_MS };
    return new Lease(session);
  }

  async save(lease: Lease): Promise<Bytes> {
    const { serverKey } = await this.#load();
    return lease.save(fromHex(serverKey.fingerprint));
  }

  close(): void {
    this.#closing.abort();
    const saved = this.#takeSaved();
    if (saved) wipe(saved);
  }

  #takeSaved(): Bytes | undefined {
    const saved = this.#saved;
    this.#saved = undefined;
    return saved;
  }

  async #load(): Promise<{ core: Core; serverKey: LoadedKey }> {
    if (this.#unusable) throw this.#unusable;
    if (!this.#saved) this.platform.expectExchange?.();
    const core = await this.platform.loadCore(this.#options.engine);
    this.#serverKey ??= this.#readKey(core).catch((error: unknown) => {
      this.#serverKey = undefined;
      throw error;
    });
    return { core, serverKey: await this.#serverKey };
  }

  async #readKey(core: Core): Promise<LoadedKey> {
    const { serverKey, fingerprint } = this.#options;
    const key = this.#keyUrls.length > 0 ? await this.#download(core) : serverKey;
    return serverKeyArgument(core, key, this.#plan.mode, fingerprint);
  }

  async #download(core: Core): Promise<LoadedKey> {
    const { fingerprint } = this.#options;
    const from = async (url: URL, signal: AbortSignal) => ({
      key: await loadKey(core, this.keyStore, url, { fingerprint, signal }),
      close: () => undefined,
    });
    this.isDownloadingKey = true;
    try {
      const { signal } = this.#closing;
      const [{ key }] = await firstToOpen(this.#keyUrls, from, DOWNLOAD_HEAD_START_MS, signal);
      return key;
    } finally {
      this.isDownloadingKey = false;
    }
  }
}
