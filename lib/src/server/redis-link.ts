// Sends commands through any client of the ioredis or the redis package, and outlives its connection.
import { invalidArgument, messageOf } from '../shared/errors.js';
import { within } from './time.js';

/** Redis answers in a millisecond. After this long, the connection may be dead without knowing it. */
export const PATIENCE_MS = 2000;

/** What the two packages' clients have, between them. */
export interface Client {
  call?(...words: string[]): Promise<unknown>;
  sendCommand(...args: unknown[]): Promise<unknown>;
  duplicate?(): Client;
  on(event: 'error', listener: (error: unknown) => void): unknown;
  connect(): Promise<unknown>;
  disconnect(): unknown;
  destroy?(): unknown;
  options?: { keyPrefix?: string | Buffer };
  _keyPrefix?: string | Buffer;
}

export function clientArgument(value: unknown): Client {
  const { call, sendCommand } = (value ?? {}) as Record<string, unknown>;
  if (typeof call === 'function' || typeof sendCommand === 'function') return value as Client;
  throw invalidArgument('redisCookieKeys takes a client of the redis or the ioredis package.');
}

/** What the client was told to put before the name of every key. */
export const keyPrefixOf = (client: Client): string =>
  String(client._keyPrefix ?? client.options?.keyPrefix ?? '');

/** `command` is in lower case, since only then does ioredis 5 apply its `keyPrefix`. */
function send(client: Client, command: string, key?: string, ...rest: string[]): Promise<unknown> {
  if (client.call) return client.call(command, ...(key === undefined ? [] : [key]), ...rest);
  const name = key === undefined ? undefined : keyPrefixOf(client) + key;
  const words = [command.toUpperCase(), ...(name === undefined ? [] : [name]), ...rest];
  // Reads go to the primary too, since its own replicas lag.
  const isReadOnly = false;
  if ('getSlotMaster' in client) return client.sendCommand(name, isReadOnly, words);
  if ('getMasterNode' in client) return client.sendCommand(isReadOnly, words);
  return client.sendCommand(words);
}

/** A connection of our own, with the settings of the user's. */
class Spare {
  readonly connected: Promise<unknown>;
  error: unknown;

  constructor(readonly client: Client) {
    client.on('error', (error) => (this.error = error));
    this.connected = client.call ? Promise.resolve() : client.connect();
  }

  close(): void {
    const { client } = this;
    const end = async (): Promise<unknown> =>
      await (client.destroy ? client.destroy() : client.disconnect());
    // It throws if it has closed itself, and a connection that is still being made survives it.
    const endQuietly = (): Promise<unknown> => end().catch(() => undefined);
    void endQuietly();
    this.connected.then(endQuietly, endQuietly).catch(() => undefined);
  }
}

export class RedisLink {
  #spare: Spare | undefined;
  #hasFailed = false;
  #closed = false;

  constructor(private readonly client: Client) {}

  /** One at a time. After any failure, the next goes over a new connection. */
  async send(command: string, key?: string, ...rest: string[]): Promise<unknown> {
    if (this.#closed) throw new Error('the server has closed');
    if (this.#hasFailed && this.client.duplicate) {
      this.#spare?.close();
      this.#spare = new Spare(this.client.duplicate());
    }
    this.#hasFailed = false;
    const spare = this.#spare;
    const answer = async (): Promise<unknown> => {
      await spare?.connected;
      return send(spare?.client ?? this.client, command, key, ...rest);
    };
    try {
      return await within(PATIENCE_MS, answer());
    } catch (error) {
      this.#hasFailed = true;
      throw spare?.error ? new Error(messageOf(spare.error), { cause: spare.error }) : error;
    }
  }

  close(): void {
    this.#closed = true;
    this.#spare?.close();
    this.#spare = undefined;
  }
}
