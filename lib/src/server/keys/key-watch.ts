// A ticket dies with its cookie key or its identity, but an open stream shows no ticket again.
import { KeyView } from '../../engine/cookie-keys.js';
import type { Core } from '../../engine/core.js';
import type { Warn } from '../../engine/service.js';
import { clearInterval, performance, setInterval } from '../../shared/clock.js';
import { invalidArgument, McTinyError } from '../../shared/errors.js';
import type { Loop } from '../loop.js';
import type { StreamListener } from '../stream-listener.js';
import type { KeySource } from './key-source.js';

/** As in native/server/server.c. The looks must be many too, since the whole machine may have slept. */
const STUCK_AFTER = { ms: 120_000, looks: 8 };
const STUCK = 'the state directory does not answer, so the cookie keys cannot be replaced';

/** Ends streams at a reseed or with their identity, and warns when a directory stops fitting its server. */
export class KeyWatch {
  readonly #timer: NodeJS.Timeout;
  #names: ReturnType<KeyView['names']>;
  #mismatch: string | undefined;
  /** Each refresh of the keys changes their age. */
  #refresh = { ageMs: -1, seenAt: 0, looks: 0 };
  #isStuck = false;

  constructor(
    private readonly core: Core,
    private readonly loop: Loop,
    private readonly streams: StreamListener | undefined,
    source: KeySource,
    warn: Warn,
  ) {
    this.#names = loop.withKeys((view) => view.names());
    this.#timer = setInterval(() => {
      this.#watchRefreshes(warn);
      this.withKeys(() => undefined);
      const { mismatch } = source;
      if (mismatch && mismatch !== this.#mismatch) warn(invalidArgument(mismatch));
      this.#mismatch = mismatch;
    }, core.sizes.refreshMs).unref();
  }

  get problem(): string | undefined {
    return this.#isStuck ? STUCK : undefined;
  }

  /** The old streams end before new keys open any, so no new stream is taken for an old one. */
  readonly withKeys = <T>(use: (view: KeyView) => T): T =>
    this.loop.withKeys((view) => {
      const [before, now] = [this.#names, view.names()];
      const retired = before.fingerprints.filter((name) => !now.fingerprints.includes(name));
      this.#names = now;
      if (now.generation !== before.generation) this.streams?.acceptor?.endSessions(() => true);
      // A stream in McEliece mode does not know its identity, so it may be one that was retired.
      else if (retired.length > 0)
        this.streams?.acceptor?.endSessions((name) => name === undefined || retired.includes(name));
      return use(this.#isStuck ? new KeyView(this.core) : view);
    });

  stop(): void {
    clearInterval(this.#timer);
  }

  #watchRefreshes(warn: Warn): void {
    const [ageMs, now] = [this.loop.stats().cookieKeyAgeMs, performance.now()];
    if (ageMs !== this.#refresh.ageMs) this.#refresh = { ageMs, seenAt: now, looks: 0 };
    const isStuck =
      ++this.#refresh.looks > STUCK_AFTER.looks && now - this.#refresh.seenAt > STUCK_AFTER.ms;
    if (isStuck && !this.#isStuck)
      warn(new McTinyError('STATE_DIRECTORY', `No call is served: ${STUCK}.`));
    this.#isStuck = isStuck;
  }
}
