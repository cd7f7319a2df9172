// What `mctiny doctor` checks at one address, in the order in which a client depends on it.
import { lookup } from 'node:dns/promises';
import { connect } from '../client/connect.js';
import type { LiveSession } from '../client/session.js';
import type { ConnectSettings } from '../client/settings.js';
import type { Progress } from '../client/types.js';
import { describeSteps } from '../index.js';
import { nodePlatform } from '../node/platform.js';
import { proxyFor } from '../node/proxy.js';
import { hasCode, McTinyError, messageOf } from '../shared/errors.js';
import type { Step } from '../shared/types.js';
import { ignore, withDeadline, within } from '../shared/waiting.js';
import type { Endpoint } from '../stream/endpoint.js';
import { askForService, SERVICE_LATER, StreamOpener, StreamSearch } from '../stream/opener.js';
import { hostOf } from '../transport/address.js';
import { isRelay } from '../transport/route.js';

export type Check =
  | 'key'
  | 'name'
  | 'UDP'
  | 'relay'
  | 'largest datagram'
  | 'exchange'
  | 'authorisation'
  | 'TCP'
  | 'stream'
  | 'service';

export interface Finding {
  check: Check;
  result: 'ok' | 'skipped' | 'failed';
  text: string;
  remedy?: string;
}

export interface Wishes {
  service: string | undefined;
  request: string | undefined;
  streams: boolean;
  clientFingerprint: string | undefined;
}

const ok = (check: Check, text: string): Finding => ({ check, result: 'ok', text });
const skipped = (check: Check, text: string): Finding => ({ check, result: 'skipped', text });

export function failed(check: Check, cause: unknown, remedy: string): Finding {
  return { check, result: 'failed', text: messageOf(cause), remedy };
}

const reasonOf = (error: unknown): string | undefined =>
  error instanceof McTinyError ? error.reason : undefined;

const COMPARE_KEYS =
  'On the server, compare the fingerprint above with that of `mctiny public-key DIR --json`. ' +
  'A wrong key also makes its metric mctiny_dropped_total{reason="unknown_identity"} grow.';

const SERVICE_REMEDIES: Partial<Record<string, string>> = {
  UNKNOWN_SERVICE: "Check the name against the server's --service and --offered-by.",
  SERVICE_FORBIDDEN: "Add this client's name to the server's --allow for that service.",
  SERVICE_UNAVAILABLE: "Start the service's target, or the `mctiny offer` that provides it.",
};

export class Checkup {
  readonly #sent = new Set<number>();
  readonly #answered = new Set<number>();
  #session: LiveSession | undefined;

  constructor(
    private readonly address: URL,
    private readonly settings: ConnectSettings,
    private readonly wishes: Wishes,
  ) {}

  /** The caller stops at the first that has failed. */
  async *findings(): AsyncGenerator<Finding> {
    const streams = new StreamOpener();
    try {
      yield await this.#name();
      yield* this.#exchange();
      if (this.#session) yield* this.#calls(this.#session, streams);
    } finally {
      streams.close(new McTinyError('CLOSED', 'The check is over.'));
      this.#session?.close();
    }
  }

  async #name(): Promise<Finding> {
    const { address, settings } = this;
    const host = hostOf(isRelay(address) ? new URL(address.origin) : address);
    try {
      const proxy = isRelay(address) && proxyFor(address, settings.proxy);
      if (proxy) return skipped('name', `The proxy ${proxy.host} looks it up.`);
      const found = await within(settings.timeoutMs, lookup(host, { all: true }));
      return ok('name', found.map((each) => each.address).join(', '));
    } catch (error) {
      if (hasCode(error, 'INVALID_ARGUMENT')) return failed('name', error, 'Correct or unset it.');
      const text = `Cannot find ${host}: ${messageOf(error)}.`;
      return failed('name', text, "Check the spelling, the name's records and this machine's DNS.");
    }
  }

  /** One exchange tests three things, and how far it came says which of them failed. */
  async *#exchange(): AsyncGenerator<Finding> {
    const { settings } = this;
    const onProgress = ({ events }: Progress): void => {
      for (const { type, step } of events)
        (type === 'answered' ? this.#answered : this.#sent).add(step);
    };
    // As a reconnection it times out only in silence, so a slow link passes.
    const patiently = { path: undefined, onReplies: ignore, onPath: ignore };
    let failure: unknown;
    try {
      this.#session = await connect(nodePlatform, { ...settings, onProgress }, patiently);
    } catch (error) {
      failure = error;
    }
    const path = isRelay(this.address) ? 'relay' : 'UDP';
    yield this.#answered.size > 0 ? ok(path, 'The server answers.') : this.#noAnswer(failure);
    yield this.#sizes(await describeSteps(settings.mode, { clientKey: !!settings.clientKey }));
    if (this.#session) {
      const { serverFingerprint, stats } = this.#session;
      const cost = `${Math.round(stats.totalMs)} ms, and ${stats.retransmissions} of ${stats.packetsSent} packets were resent`;
      yield ok('exchange', `The server proved ${serverFingerprint}. It took ${cost}.`);
    } else {
      const remedy =
        reasonOf(failure) === 'OTHER_COOKIE_KEYS'
          ? 'If several servers share this address, have them share their cookie keys too.'
          : "Try again, and look at the server's log and at its mctiny_dropped_total.";
      yield failed('exchange', failure, remedy);
    }
  }

  #noAnswer(failure: unknown): Finding {
    const { port } = this.address;
    const isSilence = hasCode(failure, 'TIMEOUT');
    if (isRelay(this.address)) {
      if (!isSilence || this.#sent.size === 0)
        return failed('relay', failure, "Check the URL's path, its certificate, and any proxy.");
      const text =
        'The relay takes the connection, but no reply comes. A server is silent about a key that it lacks, ' +
        'so a wrong key and a relay that cannot reach its server cannot be told apart from here.';
      const upstream = 'If the key is right and this is mctiny-relay, check its --upstream.';
      return failed('relay', text, `${COMPARE_KEYS} ${upstream}`);
    }
    const open = `Check that the server listens on an address that this machine can reach, and open UDP port ${port} in both directions, or use a wss: address.`;
    // The system's own report, such as ECONNREFUSED, rules out the key.
    const problem = /At \S+ port \d+, .*/.exec(messageOf(failure))?.[0];
    if (problem ?? !isSilence) return failed('UDP', problem ?? failure, open);
    const text =
      'No reply. A server is silent about a key that it lacks, so a wrong key, ' +
      'a firewall that drops UDP and a host that is down cannot be told apart from here.';
    return failed(
      'UDP',
      text,
      `${COMPARE_KEYS} If the key is right, the path is at fault. ${open}`,
    );
  }

  /** Only a reply to a later step than the hello shows that the silence is not about cookies. */
  #sizes(steps: Step[]): Finding {
    const stepsAt = (indices: Iterable<number>): Step[] =>
      [...indices].flatMap((index) => steps[index] ?? []);
    const largest = (some: Step[], way: 'query' | 'reply'): number =>
      Math.max(0, ...some.map((step) => step[way].bytes));
    const answered = stepsAt(this.#answered);
    const lost = stepsAt([...this.#sent].filter((index) => !this.#answered.has(index)));
    const [up, down] = [largest(answered, 'query'), largest(answered, 'reply')];
    const passed = `${up} bytes reach the server, and ${down} come back.`;
    // A small reply that never comes, as to a mode that the server refuses, is no matter of size.
    const isTooLarge = ({ query, reply }: Step): boolean =>
      query.bytes > up || reply.bytes > Math.max(down, steps[0]?.query.bytes ?? 0);
    if (answered.length > 1 && lost.length > 0 && lost.every(isTooLarge)) {
      const remedy =
        'The path must carry UDP payloads of 1232 bytes, which is an MTU of 1280. ' +
        'Raise the MTU of any VPN or tunnel on the way, or use a wss: address.';
      return failed('largest datagram', `${passed} Every larger datagram is lost.`, remedy);
    }
    if (up >= largest(steps, 'query')) return ok('largest datagram', passed);
    return skipped('largest datagram', 'The exchange stopped too early to tell.');
  }

  async *#calls(session: LiveSession, streams: StreamOpener): AsyncGenerator<Finding> {
    const { request, streams: wantsStreams } = this.wishes;
    const { timeoutMs } = this.settings;
    const carrier = isRelay(this.address) ? 'stream' : 'TCP';
    if (request !== undefined) yield await this.#request(session, request);
    const unasked = skipped('authorisation', 'Only a stream, or --request TEXT, can show it.');
    if (!wantsStreams) {
      if (request === undefined) yield unasked;
      return;
    }
    // Until it names a service, the stream runs no handler.
    const search = new StreamSearch(session.streamRoute, SERVICE_LATER);
    let endpoint: Endpoint;
    try {
      endpoint = await streams.open(search, timeoutMs);
    } catch (error) {
      if (hasCode(error, 'NOT_AUTHORIZED')) yield this.#refused(error);
      else if (request === undefined) yield unasked;
      yield failed(carrier, error, this.#streamRemedy(error));
      return;
    }
    if (request === undefined) yield this.#admitted();
    yield ok(carrier, 'The server accepts a stream.');
    yield await this.#service(endpoint);
  }

  async #request(session: LiveSession, text: string): Promise<Finding> {
    try {
      await session.request(text, { signal: undefined, timeoutMs: this.settings.timeoutMs });
      return this.#admitted();
    } catch (error) {
      if (hasCode(error, 'NOT_AUTHORIZED')) return this.#refused(error);
      return failed(
        'service',
        error,
        hasCode(error, 'HANDLER_FAILED', 'REPLY_TOO_LARGE')
          ? "The server's onError hears why."
          : "Look for a slow handler, or a path that drops a request's 1232 bytes.",
      );
    }
  }

  #admitted(): Finding {
    const who = this.wishes.clientFingerprint ? 'this client' : 'a client without a key';
    return ok('authorisation', `The server admits ${who}.`);
  }

  #refused(error: unknown): Finding {
    const { clientFingerprint } = this.wishes;
    const remedy = clientFingerprint
      ? `Add the line "${clientFingerprint} NAME" to the server's list of clients.`
      : 'The server admits only the clients on its list. Pass --client-key FILE.';
    return failed('authorisation', error, remedy);
  }

  #streamRemedy(error: unknown): string {
    const reason = reasonOf(error);
    if (reason === 'UNKNOWN_TICKET')
      return 'The stream reached another process than the exchange. Send both to one, or share the cookie keys.';
    if (hasCode(error, 'STREAM_REFUSED') && reason !== 'UNREACHABLE' && reason !== 'CARRIER_LOST')
      return 'The server was reached. Look at its log and its mctiny_streams_refused_total.';
    const way = isRelay(this.address)
      ? 'Start the relay with --streams, and let it reach the server by TCP.'
      : `Open TCP port ${this.address.port} as well as UDP, or use a wss: address.`;
    return `${way} For a server that takes only requests, pass --no-streams.`;
  }

  async #service(endpoint: Endpoint): Promise<Finding> {
    const { service } = this.wishes;
    const { timeoutMs } = this.settings;
    try {
      await withDeadline(timeoutMs, [], (late) => askForService(endpoint, service ?? '', late));
      return ok('service', `${service ?? 'It'} takes the connection.`);
    } catch (error) {
      const reason = reasonOf(error) ?? '';
      if (service === undefined && reason === 'UNKNOWN_SERVICE')
        return skipped('service', 'The server has only named services. Pass --service NAME.');
      const remedy = SERVICE_REMEDIES[reason];
      if (remedy) return failed('service', error, remedy);
      const text =
        reason === 'ABORTED' ? `It did not take the connection within ${timeoutMs} ms.` : error;
      return failed('service', text, "Look at the server's log, and check its way to the target.");
    }
  }
}
