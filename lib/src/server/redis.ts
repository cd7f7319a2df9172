// Redis or Valkey as the place where replicas hand each other their cookie keys.
import { optionsOf } from '../shared/arguments.js';
import { invalidArgument } from '../shared/errors.js';
import type { CookieKeys, RedisClient, RedisCookieKeysOptions } from './deployment-types.js';
import { type Client, clientArgument, keyPrefixOf, RedisLink } from './redis-link.js';
import { type Replica, Sharing } from './redis-sharing.js';

export type { Sharing };

const DEFAULT_PREFIX = 'mctiny:';

const redisOptions = optionsOf<RedisCookieKeysOptions>()('prefix');

export class RedisStore implements CookieKeys {
  readonly store = 'redis';
  readonly #client: Client;
  readonly #prefix: string;

  constructor(client: Client, prefix: string) {
    this.#client = client;
    this.#prefix = prefix;
  }

  /** Resolves once the replica's table has the same keys as the others'. */
  async join(replica: Replica): Promise<Sharing> {
    const [client, prefix] = [this.#client, this.#prefix];
    const link = new RedisLink(client);
    const sharing = new Sharing(replica, link, prefix, keyPrefixOf(client) + prefix);
    try {
      await sharing.join();
      return sharing;
    } catch (error) {
      await sharing.close();
      throw error;
    }
  }
}

/** Lets replicas with one identity share their cookie keys. The client stays yours to close. */
export function redisCookieKeys(client: RedisClient, options?: RedisCookieKeysOptions): CookieKeys {
  const { prefix }: { prefix: unknown } = { prefix: DEFAULT_PREFIX, ...redisOptions(options) };
  if (typeof prefix !== 'string')
    throw invalidArgument('prefix must be a string. Give it a value, or leave it out.');
  return new RedisStore(clientArgument(client), prefix);
}
