// Where `serve` gets its keys: a state directory, or an identity and perhaps a store.
import type { Core } from '../../engine/core.js';
import type { Warn } from '../../engine/service.js';
import { allocate, type Bytes, wipe } from '../../shared/bytes.js';
import { invalidArgument } from '../../shared/errors.js';
import type { Loop } from '../loop.js';
import type { ServeSettings } from '../options.js';
import type { KeyStoreStats } from '../types.js';
import { readIdentities } from './identity-text.js';
import { RedisStore, Sharing } from './redis-sharing.js';
import { stateDirArgument } from './state-directory.js';

/** What a server demands of its cookie keys. */
export interface KeyNeeds {
  runsOnce: boolean;
  /** Why keys that only this process holds would be of no use. */
  reasonToShare: string | undefined;
}

const CANNOT_RUN_ONCE =
  'The cookie keys are shared, so a request could run again in another process, or after a restart. ' +
  'Pass replayable: true if onRequest is safe to repeat, and otherwise use onStream';

export class KeySource {
  readonly stateDir: string | undefined;
  readonly #store: RedisStore | undefined;
  /** An array of `struct mctiny_identity`. */
  readonly #identities: Bytes = allocate(0);
  #running: { loop: Loop; needs: KeyNeeds } | undefined;
  #sharing: Sharing | undefined;

  /** Always close it. */
  constructor(
    private readonly core: Core,
    { stateDir, identity, cookieKeys }: ServeSettings,
  ) {
    if (identity === undefined) {
      if (stateDir === undefined)
        throw invalidArgument('serve() needs stateDir or identity, and both are undefined.');
      if (cookieKeys !== undefined) {
        throw invalidArgument(
          'cookieKeys needs identity. A state directory has a setting of its own: see rotateCookieKeys().',
        );
      }
      this.stateDir = stateDirArgument(stateDir);
      return;
    }
    if (stateDir !== undefined) throw invalidArgument('Give stateDir or identity, not both.');
    if (cookieKeys !== undefined && !(cookieKeys instanceof RedisStore))
      throw invalidArgument('cookieKeys must be the result of redisCookieKeys().');
    this.#store = cookieKeys;
    this.#identities = readIdentities(core, identity);
  }

  get isSupplied(): boolean {
    return this.#store !== undefined;
  }

  get storeStats(): KeyStoreStats | undefined {
    return this.#sharing?.stats();
  }

  /** Why the server cannot do what it was asked with such keys. A directory may change as it runs. */
  get mismatch(): string | undefined {
    if (!this.#running) return undefined;
    const { loop, needs } = this.#running;
    const isOwn = this.stateDir === undefined;
    if (this.#store || loop.stats().cookieKeyMode !== 'memory') {
      const orElse = isOwn ? '' : ', or run: mctiny rotate DIR --cookie-keys memory';
      return needs.runsOnce ? `${CANNOT_RUN_ONCE}${orElse}.` : undefined;
    }
    const remedy = isOwn
      ? 'cookieKeys: redisCookieKeys(client)'
      : 'mctiny rotate DIR --cookie-keys directory';
    return (
      needs.reasonToShare &&
      `The cookie keys exist only in this process, but ${needs.reasonToShare}. Share them with: ${remedy}`
    );
  }

  get problem(): string | undefined {
    return this.mismatch ?? this.#sharing?.problem;
  }

  /** Gives the loop its keys. */
  async start(loop: Loop, needs: KeyNeeds, warn: Warn): Promise<void> {
    this.#running = { loop, needs };
    const { core, mismatch } = this;
    if (mismatch) throw invalidArgument(mismatch);
    if (this.stateDir !== undefined) return;
    const identities = this.#identities;
    await loop.supplyIdentities(identities);
    if (!this.#store) wipe(identities);
    else {
      this.#sharing = new Sharing(this.#store, core, loop, identities, warn);
      await this.#sharing.join();
    }
  }

  close(): void {
    wipe(this.#identities);
    this.#sharing?.close();
  }
}
