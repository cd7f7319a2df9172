// Reaches a relay: over WebTransport where that works, else over WebSocket.
import type { Bytes } from '../bytes.js';
import { McTinyError, messageOf } from '../errors.js';
import { nameOf } from './route.js';
import { openWebSocket, openWebTransport, type Stream, type WebTransportClass } from './streams.js';

export interface RelayOptions {
  WebTransport: WebTransportClass | undefined;
  createWebSocket(url: string): WebSocket | Promise<WebSocket>;
  certificateHashes: readonly string[];
  only: Stream['transport'] | undefined;
}

/** Where UDP is blocked, WebTransport fails only after many seconds. */
const HEAD_START_MS = 1000;
const DIAL_TIMEOUT_MS = 10_000;
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

interface Description {
  webTransportPort: number;
  certificateHashes: string[];
}

function withProtocol(address: URL, protocol: string): URL {
  const url = new URL(address);
  url.protocol = protocol;
  url.hash = '';
  return url;
}

function fromHex(hex: string): Bytes {
  return Uint8Array.from(hex.match(/../g) ?? [], (pair) => parseInt(pair, 16));
}

async function dialWebTransport(
  address: URL,
  options: RelayOptions,
  signal: AbortSignal,
): Promise<Stream> {
  if (!options.WebTransport) throw new Error('it is not available here');
  const url = withProtocol(address, 'https:');
  let hashes = options.certificateHashes;
  if (address.protocol === 'http:') {
    // Such a relay pins a certificate of its own making, and publishes the hash.
    const response = await fetch(new URL('/.well-known/mctiny-relay', address), { signal });
    if (!response.ok) throw new Error(`its description gave HTTP ${response.status}`);
    const description = (await response.json()) as Description;
    url.port = String(description.webTransportPort);
    if (hashes.length === 0) hashes = description.certificateHashes;
  }
  return openWebTransport(options.WebTransport, url, hashes.map(fromHex), signal);
}

async function dialWebSocket(
  address: URL,
  options: RelayOptions,
  signal: AbortSignal,
): Promise<Stream> {
  // WebSocket cannot pin a certificate, so a pinning relay speaks it in clear. Loopback may use that.
  const pinned = address.protocol === 'https:' && options.certificateHashes.length > 0;
  const clear =
    ['http:', 'ws:'].includes(address.protocol) || (pinned && LOOPBACK.test(address.hostname));
  const url = withProtocol(address, clear ? 'ws:' : 'wss:');
  return openWebSocket(await options.createWebSocket(url.href), signal);
}

function dialers(address: URL, options: RelayOptions): [string, typeof dialWebSocket][] {
  const webTransport: [string, typeof dialWebSocket] = ['WebTransport', dialWebTransport];
  const webSocket: [string, typeof dialWebSocket] = ['WebSocket', dialWebSocket];
  if (options.only === 'webtransport') return [webTransport];
  const webSocketOnly =
    options.only ?? (address.protocol.startsWith('ws') || !options.WebTransport);
  return webSocketOnly ? [webSocket] : [webTransport, webSocket];
}

/** Each way starts when the one before it has failed or had its head start. The first to open wins. */
export function dialRelay(
  address: URL,
  options: RelayOptions,
  signal: AbortSignal,
): Promise<Stream> {
  const ways = dialers(address, options);
  const dialing = new AbortController();
  const giveUp = (): void => {
    dialing.abort();
  };
  const deadline = setTimeout(giveUp, DIAL_TIMEOUT_MS);
  let headStart: ReturnType<typeof setTimeout> | undefined;
  if (signal.aborted) giveUp();
  signal.addEventListener('abort', giveUp);

  return new Promise<Stream>((resolve, reject) => {
    const failures: string[] = [];
    let started = 0;
    let won = false;
    const startNext = (): void => {
      clearTimeout(headStart);
      const way = ways[started];
      if (!way || won) return;
      started++;
      headStart = setTimeout(startNext, HEAD_START_MS);
      way[1](address, options, dialing.signal).then(
        (stream) => {
          if (won) stream.close();
          won = true;
          resolve(stream);
        },
        (error: unknown) => {
          failures.push(`${way[0]}: ${messageOf(error).replace(/\.$/, '')}`);
          if (failures.length < ways.length && !dialing.signal.aborted) startNext();
          else if (failures.length === started) reject(unreachable(address, options, failures));
        },
      );
    };
    startNext();
  }).finally(() => {
    clearTimeout(deadline);
    clearTimeout(headStart);
    signal.removeEventListener('abort', giveUp);
    giveUp();
  });
}

function unreachable(address: URL, options: RelayOptions, failures: string[]): McTinyError {
  const pinned =
    options.certificateHashes.length > 0 ? ', and that certificateHashes is current' : '';
  return new McTinyError(
    'RELAY_UNREACHABLE',
    `Cannot reach the relay at ${nameOf(address)} (${failures.join('; ')}). ` +
      `Check that it is running${pinned}.`,
  );
}
