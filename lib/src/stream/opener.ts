// The client's streams: it opens them from sessions, and finds them carriers until they end.
import type { Core } from '../engine/core.js';
import { consumeChallenge, type Fault, type Opening, StreamState } from '../engine/stream.js';
import { type Bytes, wipe } from '../shared/bytes.js';
import { microseconds, performance } from '../shared/clock.js';
import { diagnose } from '../shared/diagnostics.js';
import {
  abortError,
  invalidArgument,
  McTinyError,
  messageOf,
  timeoutError,
} from '../shared/errors.js';
import {
  Deadline,
  firstToOpen,
  onAbort,
  Semaphore,
  sleep,
  withDeadline,
} from '../shared/waiting.js';
import { type Carrier, type DialCarrier, nameOf } from '../transport/route.js';
import { Endpoint, type EndpointOwner } from './endpoint.js';
import { type Reason, refusalError, REFUSALS_THAT_END } from './faults.js';
import { converse, type Link } from './link.js';
import type { StreamSocket } from './types.js';

/** Far fewer than a server lets wait, so that several busy clients can share it. */
const OPENINGS_AT_ONCE = 64;
/** As Happy Eyeballs (RFC 8305) staggers its attempts. */
const HEAD_START_MS = 250;
/**
 * The head start of each round of attempts. An opening runs nothing, so it is safe to repeat, and
 * behind a load balancer the next may reach another replica. Earlier rounds go on, for slow links.
 */
const ROUNDS_MS = [1000, 3000, 8000, Infinity];
/** How long a server gets to make room, or to come back from a restart. */
const RECOVERY_MS = 5000;
const LONGEST_PAUSE_MS = 250;

const BUSY: readonly unknown[] = ['MAX_PENDING_STREAMS', 'OPENING_TIMEOUT'];
const AWAY: readonly unknown[] = ['UNREACHABLE', 'RELAY_UNREACHABLE', 'CLOSING', 'CARRIER_LOST'];
/** These are about the session, so a silent address is not worth waiting for. */
const DECISIVE: readonly unknown[] = ['UNKNOWN_TICKET', 'NOT_AUTHORIZED'];

/** What a stream needs from its session. */
export interface OpeningSource {
  createOpening(withService: boolean): Opening;
  renewAfterOpening(renewal: Bytes): void;
}

/** How this runtime reaches one session's server. */
export interface StreamRoute {
  core: Core;
  source: OpeningSource;
  addresses: readonly URL[];
  dial: DialCarrier;
  /** Only Node has sockets. */
  Socket: (new (endpoint: Endpoint, allowHalfOpen: boolean) => StreamSocket) | undefined;
}

/** In place of a service: the caller will name one later, and so saves the opening's round trips. */
export const SERVICE_LATER = Symbol('service later');
export type WantedService = string | typeof SERVICE_LATER | undefined;

/** One call's search for a stream. */
export class StreamSearch {
  isQueued = true;
  /** Of the latest race, by address. */
  readonly failures = new Map<URL, unknown>();

  constructor(
    readonly route: StreamRoute,
    readonly service: WantedService,
  ) {}

  get serverName(): string {
    return this.route.addresses.map(nameOf).join(', ');
  }

  /** The one that says most. A replica that does not know the session says less than one that does. */
  get failure(): unknown {
    const all = [...this.failures.values()];
    const refusals = all.filter((error) => !mayPass(error));
    return refusals.find((error) => reasonOf(error) !== 'UNKNOWN_TICKET') ?? refusals[0] ?? all[0];
  }

  timeout(timeoutMs: number): McTinyError {
    const names = this.serverName;
    if (this.isQueued) {
      const text = `It waited behind other streams that were being opened to ${names}, ${OPENINGS_AT_ONCE} at a time.`;
      return timeoutError(timeoutMs, { text, reason: 'QUEUED' });
    }
    const text =
      `No stream was accepted by ${names}: the server is frozen, or TCP does not reach it. ` +
      'A relay needs --streams.';
    return timeoutError(timeoutMs, { text }, [...this.failures.values()].map(messageOf));
  }
}

const reasonOf = (error: unknown): unknown =>
  error instanceof McTinyError && (error.reason ?? error.code);

const mayPass = (error: unknown): boolean => [...BUSY, ...AWAY].includes(reasonOf(error));

/** Resolves when the server has agreed. */
export async function askForService(
  endpoint: Endpoint,
  name: string,
  signal: AbortSignal,
): Promise<void> {
  const giveUp = endpoint.abort.bind(endpoint, 'ABORTED');
  const forget = onAbort(signal, giveUp);
  if (signal.aborted) giveUp();
  endpoint.nameService(name);
  const answer = await endpoint.peerService;
  forget();
  if (typeof answer !== 'object') return;
  throw refusalError(
    (answer.reason ?? 'ABORTED') as Reason,
    name ? `the service ${name}` : 'the service without a name',
  );
}

export function socketMaker(
  Socket: StreamRoute['Socket'],
  allowHalfOpen: boolean,
): (endpoint: Endpoint) => StreamSocket {
  if (!Socket) throw invalidArgument('openSocket() needs Node. Use openStream() here.');
  return (endpoint) => new Socket(endpoint, allowHalfOpen);
}

export class StreamOpener {
  readonly #endpoints = new Set<Endpoint>();
  readonly #closing = new AbortController();
  readonly #turns = new Semaphore(OPENINGS_AT_ONCE);
  /** By address: when it last accepted a stream, or minus when it last failed to. Highest goes first. */
  readonly #merits = new Map<string, number>();
  #lastAcceptedAt: URL | undefined;
  #closed: McTinyError | undefined;

  /** With `waitsForRestart`, a server that has taken streams before is expected to come back. */
  constructor(private readonly waitsForRestart = false) {}

  async open(search: StreamSearch, timeoutMs: number, signal?: AbortSignal): Promise<Endpoint> {
    return withDeadline(timeoutMs, [this.#closing.signal, signal], async (stopped) => {
      try {
        return await this.#turns.run(() => this.#persist(search, stopped), stopped);
      } catch (error) {
        if (!stopped.aborted) throw error;
        throw this.#closed ?? (signal?.aborted ? abortError(signal) : search.timeout(timeoutMs));
      }
    });
  }

  /** Aborts every stream and opening with `error`. */
  close(error: McTinyError): void {
    this.#closed = error;
    this.#closing.abort();
    for (const endpoint of this.#endpoints) endpoint.abort('ABORTED', error);
  }

  async #persist(search: StreamSearch, signal: AbortSignal): Promise<Endpoint> {
    search.isQueued = false;
    for (const deadline = performance.now() + RECOVERY_MS; ;) {
      try {
        const endpoint = await this.#race(search, signal);
        const { service } = search;
        if (typeof service === 'string') await askForService(endpoint, service, signal);
        return endpoint;
      } catch (error) {
        const isExpected = this.waitsForRestart && this.#lastAcceptedAt !== undefined;
        const mayRecover = isExpected ? mayPass(error) : BUSY.includes(reasonOf(error));
        if (!mayRecover || signal.aborted || performance.now() > deadline) throw error;
        diagnose('retry', { type: 'stream', server: search.serverName, error });
      }
      await sleep(Math.random() * LONGEST_PAUSE_MS, signal);
    }
  }

  /** To the acceptance, since the kernel of a frozen server still completes TCP's handshake. */
  async #race(search: StreamSearch, signal: AbortSignal): Promise<Endpoint> {
    const { route, failures } = search;
    const decided = new AbortController();
    const attempt = async (address: URL, stopped: AbortSignal): Promise<Accepted> => {
      try {
        const endpoint = await this.#attempt(search, address, stopped);
        this.#merits.set(address.href, performance.now());
        const [from, to] = [this.#lastAcceptedAt ?? address, address].map(nameOf);
        if (from !== to)
          diagnose('failover', { type: 'stream', server: search.serverName, from, to });
        this.#lastAcceptedAt = address;
        return { endpoint, close: endpoint.drop.bind(endpoint, 'ABORTED') };
      } catch (error) {
        if (stopped.aborted) throw error;
        this.#merits.set(address.href, -performance.now());
        failures.set(address, error);
        throw error;
      }
    };
    const round = async (_: number, stopped: AbortSignal): Promise<Accepted> => {
      if (DECISIVE.includes(reasonOf(search.failure))) decided.abort();
      const merit = ({ href }: URL): number => this.#merits.get(href) ?? 0;
      const addresses = route.addresses
        .filter((address) => !failures.has(address) || mayPass(failures.get(address)))
        .sort((a, b) => merit(b) - merit(a));
      if (stopped.aborted || addresses.length === 0) throw search.failure;
      return firstToOpen(addresses, attempt, HEAD_START_MS, stopped);
    };
    failures.clear();
    try {
      const { endpoint } = await withDeadline(Infinity, [signal, decided.signal], (stopped) =>
        firstToOpen(ROUNDS_MS, round, (ms) => ms, stopped),
      );
      return endpoint;
    } catch (error) {
      throw search.failure ?? error;
    }
  }

  /** One that is stopped never confirms its stream, so the server runs no handler for it. */
  async #attempt(search: StreamSearch, address: URL, signal: AbortSignal): Promise<Endpoint> {
    const { route, service } = search;
    const opening = route.source.createOpening(service !== undefined);
    try {
      signal.throwIfAborted();
      const carrier = await route.dial(address, signal);
      const answer = (frame: Uint8Array, link: Link): Endpoint | Fault =>
        this.#accepted(search, address, opening, frame, link);
      const result = await converse(route.core, carrier, opening.frame, answer, signal);
      if (typeof result === 'object') return result;
      throw refusalError(result ?? 'CARRIER_LOST', nameOf(address));
    } finally {
      wipe(opening.secrets);
    }
  }

  #accepted(
    { route: { core, source, dial }, service }: StreamSearch,
    address: URL,
    opening: Opening,
    frame: Uint8Array,
    link: Link,
  ): Endpoint | Fault {
    const state = new StreamState(core);
    const renewal = state.consumeAcceptance(opening, frame, microseconds());
    if (typeof renewal === 'string') {
      state.free();
      return renewal;
    }
    source.renewAfterOpening(renewal);
    wipe(renewal);
    // Another of the addresses may be another replica, so the stream keeps to this one.
    const { endpoint } = new Roamer(
      core,
      state,
      nameOf(address),
      (signal) => dial(address, signal),
      (released) => this.#endpoints.delete(released),
    );
    this.#endpoints.add(endpoint);
    if (service !== undefined) endpoint.expectService();
    endpoint.attach(link, 0);
    return endpoint;
  }
}

interface Accepted {
  endpoint: Endpoint;
  /** For one that was accepted in the same instant as the winner. */
  close(): void;
}

/** A dial that hangs must leave time for others, within the minute that a stream may roam. */
const ATTEMPT_TIMEOUT_MS = 10_000;
const FIRST_ROAMING_PAUSE_MS = 50;
const LONGEST_ROAMING_PAUSE_MS = 2000;

/** The client's half of reattachment: it finds a new carrier whenever its stream has none. */
class Roamer implements EndpointOwner {
  readonly endpoint: Endpoint;
  #failures = 0;
  #pause: Deadline | undefined;
  #attempt: AbortController | undefined;

  constructor(
    private readonly core: Core,
    state: StreamState,
    private readonly server: string,
    private readonly dial: (signal: AbortSignal) => Promise<Carrier>,
    private readonly onReleased: (endpoint: Endpoint) => void,
  ) {
    this.endpoint = new Endpoint(core, state, this);
  }

  detached(progressed: boolean): void {
    this.#failures = progressed ? 0 : this.#failures + 1;
    const longest = Math.min(
      LONGEST_ROAMING_PAUSE_MS,
      FIRST_ROAMING_PAUSE_MS * (2 ** this.#failures - 1),
    );
    this.#pause = new Deadline(Math.random() * longest, () => void this.#tryOnce());
    this.hold();
  }

  hold(): void {
    this.#pause?.hold(this.endpoint.held);
  }

  released(): void {
    this.#pause?.cancel();
    this.#attempt?.abort();
    this.onReleased(this.endpoint);
  }

  async #tryOnce(): Promise<void> {
    this.#attempt = new AbortController();
    const outcome = await withDeadline(ATTEMPT_TIMEOUT_MS, [this.#attempt.signal], (signal) =>
      this.#reattach(signal),
    ).catch(() => undefined);
    if (outcome === 'attached' || !this.endpoint.live) return;
    if (outcome && REFUSALS_THAT_END.includes(outcome)) this.endpoint.drop(outcome);
    else this.detached(false);
  }

  async #reattach(signal: AbortSignal): Promise<Fault | 'attached' | undefined> {
    const { core, endpoint } = this;
    const greeting = endpoint.state.createReattachment();
    let challenge: Bytes | undefined;
    const answer = (frame: Uint8Array, link: Link): Fault | 'attached' | undefined => {
      if (!challenge) {
        const result = consumeChallenge(core, frame);
        if (typeof result === 'string') return result;
        challenge = result;
        link.carrier.write(endpoint.state.createClaim(challenge));
        return undefined;
      }
      const grant = endpoint.state.consumeGrant(challenge, frame);
      if (typeof grant === 'string') return grant;
      endpoint.attach(link, grant.resendFrom);
      diagnose('failover', { type: 'connection', server: this.server });
      return 'attached';
    };
    return converse(core, await this.dial(signal), greeting, answer, signal);
  }
}
