// What replicas post in Redis. None of it is secret or trusted, and all of it expires.
import { invalidArgument, messageOf } from '../../shared/errors.js';
import { NoAnswer, within } from '../../shared/waiting.js';

export const LEASE_MS = 10_000;
/** A replica that wins a turn and dies holds up the others for this long. */
const TURN_MS = 5000;
/** Bounds the work of one round, whatever is in Redis. Any more are served in later rounds. */
const MAX_REQUESTS = 256;
/** A request is good in the minute after its own. */
const REQUEST_MS = 120_000;

/** `requests` wait for the next minute's key. Those that are `waiting` want today's keys now. */
type Queue = 'requests' | 'waiting';

const hex = (bytes: Uint8Array): string => Buffer.from(bytes).toString('hex');
const bytesOf = (reply: unknown): Uint8Array => Buffer.from(String(reply), 'hex');

/** Redis answers in a millisecond. After this long, the connection may be dead without knowing it. */
export const PATIENCE_MS = 2000;
const PATIENCE_STEP_MS = 100;
/** So a connection may take ten seconds to open, as one through Sentinel can on a busy machine. */
const MAX_SLOW_SPARES = 4;

/** Counts in steps of a timer, so that a process that is frozen or busy does not blame Redis. */
async function unlessSilent<T>(answer: Promise<T>): Promise<T> {
  for (let waitedMs = 0; waitedMs < PATIENCE_MS; waitedMs += PATIENCE_STEP_MS) {
    try {
      return await within(PATIENCE_STEP_MS, answer);
    } catch (error) {
      if (!(error instanceof NoAnswer)) throw error;
    }
  }
  throw new NoAnswer(`no answer within ${PATIENCE_MS} ms`);
}

/** What the two packages' clients have, between them. */
export interface AnyRedisClient {
  call?(...words: string[]): Promise<unknown>;
  sendCommand(...args: unknown[]): Promise<unknown>;
  duplicate?(): AnyRedisClient;
  on(event: 'error' | 'ready', listener: (error: unknown) => void): unknown;
  connect(): Promise<unknown>;
  disconnect(): unknown;
  destroy?(): unknown;
  status?: string;
  options?: { keyPrefix?: string | Buffer };
  _keyPrefix?: string | Buffer;
}

export function clientArgument(value: unknown): AnyRedisClient {
  const { call, sendCommand } = (value ?? {}) as Record<string, unknown>;
  if (typeof call === 'function' || typeof sendCommand === 'function')
    return value as AnyRedisClient;
  throw invalidArgument('redisCookieKeys takes a client of the redis or the ioredis package.');
}

/** What the client was told to put before the name of every key. */
const keyPrefixOf = (client: AnyRedisClient): string =>
  String(client._keyPrefix ?? client.options?.keyPrefix ?? '');

/** `command` is in lower case, since only then does ioredis 5 apply its `keyPrefix`. */
function send(
  client: AnyRedisClient,
  command: string,
  key?: string,
  ...rest: string[]
): Promise<unknown> {
  if (client.call) return client.call(command, ...(key === undefined ? [] : [key]), ...rest);
  const name = key === undefined ? undefined : keyPrefixOf(client) + key;
  const words = [command.toUpperCase(), ...(name === undefined ? [] : [name]), ...rest];
  // Reads go to the primary too, since its own replicas lag.
  const isReadOnly = false;
  if ('getSlotMaster' in client) return client.sendCommand(name, isReadOnly, words);
  if ('getMasterNode' in client) return client.sendCommand(isReadOnly, words);
  return client.sendCommand(words);
}

/** Only ioredis connects by itself, and not with `lazyConnect`. */
function readinessOf(client: AnyRedisClient): Promise<unknown> {
  if (!client.call || client.status === 'wait') return client.connect();
  return new Promise((resolve) => client.on('ready', resolve));
}

/** A connection of our own, with the settings of the user's. */
class Spare {
  readonly connected: Promise<this>;
  error: unknown;
  /** Until it has failed, or has been given a command. */
  mayYetServe = true;

  constructor(readonly client: AnyRedisClient) {
    const fail = (error: unknown): void => {
      this.error = error;
      this.mayYetServe = false;
    };
    client.on('error', fail);
    this.connected = readinessOf(client).then(() => this);
    this.connected.catch(fail);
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

/** Sends commands through any client of the ioredis or the redis package, and outlives its connection. */
class RedisLink {
  /** The newest is first. There are several only until one of them has connected. */
  #spares: Spare[] = [];
  #hasFailed = false;
  #closed = false;

  constructor(private readonly client: AnyRedisClient) {}

  /** One at a time. After any failure, the next goes over a new connection. */
  async send(command: string, key?: string, ...rest: string[]): Promise<unknown> {
    if (this.#closed) throw new Error('the server has closed');
    if (this.#hasFailed && this.client.duplicate) {
      // One that is still connecting may only be slow, and its successor would be no faster.
      this.#keepOnly((spare, age) => spare.mayYetServe && age < MAX_SLOW_SPARES);
      this.#spares.unshift(new Spare(this.client.duplicate()));
    }
    this.#hasFailed = false;
    try {
      const client = this.#spares.length > 0 ? await this.#firstToConnect() : this.client;
      return await unlessSilent(send(client, command, key, ...rest));
    } catch (error) {
      this.#hasFailed = true;
      const cause = this.#spares[0]?.error;
      throw cause ? new Error(messageOf(cause), { cause }) : error;
    }
  }

  close(): void {
    this.#closed = true;
    this.#keepOnly(() => false);
  }

  async #firstToConnect(): Promise<AnyRedisClient> {
    const first = await unlessSilent(Promise.race(this.#spares.map((spare) => spare.connected)));
    first.mayYetServe = false;
    this.#keepOnly((spare) => spare === first);
    return first.client;
  }

  #keepOnly(isKept: (spare: Spare, age: number) => boolean): void {
    const kept = this.#spares.filter(isKept);
    for (const spare of this.#spares) if (!kept.includes(spare)) spare.close();
    this.#spares = kept;
  }
}

/** Each command names one key, so that a Cluster can route it. */
export class Board {
  /** `prefix` as Redis sees it. */
  readonly fullPrefix: string;
  readonly #link: RedisLink;

  constructor(
    client: AnyRedisClient,
    private readonly prefix: string,
  ) {
    this.fullPrefix = keyPrefixOf(client) + prefix;
    this.#link = new RedisLink(client);
  }

  close(): void {
    this.#link.close();
  }

  async nowMs(): Promise<number> {
    const [seconds, microseconds] = (await this.#link.send('time')) as unknown[];
    const now = 1000 * Number(seconds) + Math.floor(Number(microseconds) / 1000);
    if (!(now > 0 && Number.isSafeInteger(now))) throw new Error('its TIME is not a time');
    return now;
  }

  lease(): Promise<Uint8Array | undefined> {
    return this.#read('lease');
  }

  /** Whether it was written: `NX` only where there is none, and `XX` only in place of another. */
  async writeLease(lease: Uint8Array, condition: 'NX' | 'XX'): Promise<boolean> {
    return (await this.#send('set', 'lease', hex(lease), 'PX', LEASE_MS, condition)) !== null;
  }

  async renewLease(): Promise<void> {
    await this.#send('pexpire', 'lease', LEASE_MS);
  }

  /** A clock that was set back would stretch the lease, so this also cuts it to its length. */
  async leaseLeftMs(): Promise<number> {
    const [forever, leftMs] = [-1, Number(await this.#send('pttl', 'lease'))];
    if (leftMs !== forever && leftMs <= LEASE_MS) return leftMs;
    await this.renewLease();
    return LEASE_MS;
  }

  /** The first replica to ask chooses that minute's key. */
  async winTurn(minute: number): Promise<boolean> {
    return (await this.#send('set', `turn:${minute}`, '', 'PX', TURN_MS, 'NX')) !== null;
  }

  async post(queue: Queue, request: Uint8Array): Promise<void> {
    await this.#send('sadd', queue, hex(request));
    await this.#send('pexpire', queue, queue === 'requests' ? REQUEST_MS : LEASE_MS);
  }

  async takeRequests(): Promise<Uint8Array[]> {
    return Array.from((await this.#send('spop', 'requests', MAX_REQUESTS)) as unknown[], bytesOf);
  }

  /** They stay, since another holder may have an identity that this one lacks. */
  async waiting(): Promise<Uint8Array[]> {
    const reply = await this.#send('srandmember', 'waiting', MAX_REQUESTS);
    return Array.from(reply as unknown[], bytesOf);
  }

  async stopWaiting(request: Uint8Array): Promise<void> {
    await this.#send('srem', 'waiting', hex(request));
  }

  grantFor(request: Uint8Array): Promise<Uint8Array | undefined> {
    return this.#read(grantName(request));
  }

  async writeGrant(request: Uint8Array, grant: Uint8Array): Promise<void> {
    await this.#send('set', grantName(request), hex(grant), 'PX', LEASE_MS);
  }

  async #read(name: string): Promise<Uint8Array | undefined> {
    const reply = await this.#send('get', name);
    return reply === null ? undefined : bytesOf(reply);
  }

  #send(command: string, name: string, ...rest: (string | number)[]): Promise<unknown> {
    return this.#link.send(command, `${this.prefix}keys:${name}`, ...rest.map(String));
  }
}

/** A request ends with a tag, which no other has. */
const grantName = (request: Uint8Array): string => `grant:${hex(request.subarray(-16))}`;
