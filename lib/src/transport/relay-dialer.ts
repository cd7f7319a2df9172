// Reaches a relay: over WebTransport where that works, else over WebSocket.
import { concatenate, fromHex } from '../shared/bytes.js';
import { clauseOf, McTinyError, messageOf } from '../shared/errors.js';
import { firstToOpen, unlessAborted, withDeadline } from '../shared/waiting.js';
import {
  openWebSocket,
  openWebTransport,
  type RelayConnection,
  type RelaySocket,
  type WebTransportClass,
} from './relay-connection.js';
import {
  CARRIER_HEADER,
  ERROR_FLAG,
  HEADER_BYTES,
  headerOf,
  parseError,
  type RelayError,
} from './relay-framing.js';
import { type Carrier, nameOf } from './route.js';

export interface RelayOptions {
  WebTransport: WebTransportClass | undefined;
  createWebSocket: (url: string, proxy?: URL) => RelaySocket;
  proxyFor: (url: URL) => URL | undefined;
  certificateHashes: readonly string[];
  only: RelayConnection['transport'] | undefined;
}

/** Where UDP is blocked, WebTransport fails only after many seconds. */
const HEAD_START_MS = 1000;
const DIAL_TIMEOUT_MS = 10_000;
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** Where a relay speaks WebTransport. Without hashes, its certificate is one that browsers trust. */
interface Site {
  port: string;
  hashes: readonly string[];
}

/** By origin, what last worked. */
const sites = new Map<string, Site>();

function withProtocol(address: URL, protocol: string): URL {
  const url = new URL(address);
  url.protocol = protocol;
  url.hash = '';
  return url;
}

const isSecure = (address: URL): boolean => ['https:', 'wss:'].includes(address.protocol);

/** A relay on plain HTTP, or behind a TLS proxy, pins a certificate and publishes the hash. */
async function discover(address: URL, options: RelayOptions, signal: AbortSignal): Promise<Site> {
  const direct = { port: address.port, hashes: options.certificateHashes };
  const secure = isSecure(address);
  if (secure && direct.hashes.length > 0) return direct;
  const url = new URL(
    '/.well-known/mctiny-relay',
    withProtocol(address, secure ? 'https:' : 'http:'),
  );
  let response: Response | undefined;
  try {
    response = await fetch(url, { signal });
    const { webTransportPort, certificateHashes } = (await response.json()) as {
      webTransportPort: number;
      certificateHashes: string[];
    };
    if (certificateHashes.length === 0) return direct;
    const hashes = direct.hashes.length > 0 ? direct.hashes : certificateHashes;
    return { port: String(webTransportPort), hashes };
  } catch (error) {
    // A server that answers with something else is no relay, and WebSocket need not wait for it.
    if (secure && (!response || options.only)) return direct;
    throw response ? new Error(`there is no relay's description (HTTP ${response.status})`) : error;
  }
}

/** Tries the likeliest site while the relay is asked for the right one. */
async function dialWebTransport(
  address: URL,
  options: RelayOptions,
  signal: AbortSignal,
): Promise<RelayConnection> {
  const { WebTransport: Class, certificateHashes } = options;
  if (!Class) throw new Error('it is not available here');
  if (options.proxyFor(address)) throw new Error('it cannot go through a proxy');
  const open = async (site: Site): Promise<RelayConnection> => {
    const url = withProtocol(address, 'https:');
    url.port = site.port;
    const connection = await openWebTransport(Class, url, site.hashes.map(fromHex), signal);
    if (certificateHashes.length === 0) sites.set(address.origin, site);
    return connection;
  };
  const discovery = discover(address, options, signal);
  const trusted = isSecure(address) ? { port: address.port, hashes: [] } : undefined;
  const guess = certificateHashes.length > 0 ? undefined : (sites.get(address.origin) ?? trusted);
  if (!guess) return open(await discovery);

  const attempt = open(guess);
  let site: Site | undefined;
  const isGuess = (): boolean => JSON.stringify(site) === JSON.stringify(guess);
  try {
    const confirmed = attempt.then(
      () => guess,
      () => discovery,
    );
    site = await Promise.race([discovery, confirmed]);
    return await (isGuess() ? attempt : open(site));
  } finally {
    if (!isGuess())
      attempt.then(
        (unwanted) => {
          unwanted.close();
        },
        () => undefined,
      );
  }
}

async function dialWebSocket(
  address: URL,
  options: RelayOptions,
  signal: AbortSignal,
): Promise<RelayConnection> {
  // WebSocket cannot pin a certificate, so a pinning relay speaks it in clear. Loopback may use that.
  const pinned = address.protocol === 'https:' && options.certificateHashes.length > 0;
  const clear =
    ['http:', 'ws:'].includes(address.protocol) || (pinned && LOOPBACK.test(address.hostname));
  const url = withProtocol(address, clear ? 'ws:' : 'wss:');
  return openWebSocket(options.createWebSocket(url.href, options.proxyFor(url)), signal);
}

const DIALERS = { WebTransport: dialWebTransport, WebSocket: dialWebSocket };
type Way = keyof typeof DIALERS;

function waysTo(address: URL, { only, WebTransport: Class }: RelayOptions): Way[] {
  if (only === 'webtransport') return ['WebTransport'];
  const webSocketOnly = only ?? (address.protocol.startsWith('ws') || !Class);
  return webSocketOnly ? ['WebSocket'] : ['WebTransport', 'WebSocket'];
}

export async function dialRelay(
  address: URL,
  options: RelayOptions,
  signal: AbortSignal,
): Promise<RelayConnection> {
  // A mistyped proxy is an argument's fault, and no relay's.
  const proxy = options.proxyFor(address);
  const failures: string[] = [];
  const dial = (way: Way, stopped: AbortSignal): Promise<RelayConnection> =>
    DIALERS[way](address, options, stopped).catch((error: unknown) => {
      failures.push(`${way}: ${clauseOf(error)}`);
      throw error;
    });
  try {
    return await withDeadline(DIAL_TIMEOUT_MS, [signal], (stopped) =>
      firstToOpen(waysTo(address, options), dial, HEAD_START_MS, stopped),
    );
  } catch {
    const pinned =
      options.certificateHashes.length > 0 ? ', and that certificateHashes is current' : '';
    throw new McTinyError(
      'RELAY_UNREACHABLE',
      `Cannot reach the relay at ${nameOf(address)}${proxy ? ` through ${proxy.origin}` : ''} (${failures.join('; ')}). ` +
        `Check the URL's path, and that the relay is running${proxy ? ' and that the proxy allows it' : ''}${pinned}.`,
    );
  }
}

/** After these, another attempt may succeed. */
const PASSING_ERRORS = ['shutting-down', 'upstream-unreachable'];

/**
 * WebKit's WebTransport stalls for good after about 16 MiB (its bug 319818). Every browser on iOS is
 * WebKit, and Chromium only borrows the name.
 */
function isWebKit(): boolean {
  const { navigator } = globalThis as { navigator?: { userAgent?: string } };
  return /AppleWebKit\/(?!.*Chrom(e|ium)\/)/.test(navigator?.userAgent ?? '');
}

function refusal(address: URL, { code, message }: RelayError): McTinyError {
  return new McTinyError(
    PASSING_ERRORS.includes(code) ? 'RELAY_UNREACHABLE' : 'RELAY_REFUSED',
    `The relay at ${nameOf(address)} said: ${message} (${code}).`,
  );
}

export async function dialRelayCarrier(
  address: URL,
  options: RelayOptions,
  signal: AbortSignal,
): Promise<Carrier> {
  const only = options.only ?? (isWebKit() ? 'websocket' : undefined);
  const connection = await dialRelay(address, { ...options, only }, signal);
  connection.hold?.(true);
  let unread: Uint8Array = new Uint8Array();
  let deliver: ((chunk: Uint8Array) => void) | undefined;
  let closed: Promise<void>;

  const accepted = new Promise<void>((accept, fail) => {
    closed = new Promise<void>((onClose) => {
      connection.read((chunk) => {
        if (deliver) {
          deliver(chunk);
          return;
        }
        unread = concatenate([unread, chunk]);
        const header = headerOf(unread);
        const end = HEADER_BYTES + (header & ~ERROR_FLAG);
        if (unread.length < end) return;
        if (header === 0) accept();
        else fail(refusal(address, parseError(unread.subarray(HEADER_BYTES, end))));
      }, onClose);
    }).then(() => {
      fail(new Error('it closed the connection'));
    });
  });
  connection.write(Uint8Array.of(CARRIER_HEADER >> 8, CARRIER_HEADER & 0xff));
  try {
    await unlessAborted(accepted, signal, () => {
      connection.close();
    });
  } catch (cause) {
    if (cause instanceof McTinyError) throw cause;
    const message = `The relay at ${nameOf(address)} gave no carrier: ${messageOf(cause)}.`;
    throw new McTinyError('RELAY_UNREACHABLE', message, { cause });
  }

  return {
    ...connection,
    read(onChunk, onClose) {
      deliver = onChunk;
      if (unread.length > HEADER_BYTES) onChunk(unread.subarray(HEADER_BYTES));
      void closed.then(onClose);
    },
  };
}
