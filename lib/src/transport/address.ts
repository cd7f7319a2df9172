// Addresses as users type them. The commands and the desktop app read theirs here too.
import { invalidArgument, McTinyError } from '../shared/errors.js';
import { isUrl } from '../shared/kinds.js';

const RELAY_PROTOCOLS = ['https:', 'http:', 'wss:', 'ws:'];
const AUTHORITY = /^[a-z]+:[/\\]*(?:[^/?#]*@)?([^/?#]*)/i;
const RELATIVE = /^\.{0,2}\//;
/** A URL has no room for the interface of a link-local address, so it travels in the query. */
const ZONE = /%(?:25(?=[^\]]))?([\w.-]+)(?=\])/;

function notAnAddress(text: string, advice?: string): McTinyError {
  return invalidArgument(
    `${JSON.stringify(text.slice(0, 200))} is not an address. ` +
      (advice ?? 'Write udp://host:port, udp://[::1]:port or the URL of a relay.'),
  );
}

function toUrl(text: string, base?: string): URL | undefined {
  try {
    return new URL(text, base);
  } catch {
    return undefined;
  }
}

/** Refuses what a URL's parser would read as some other place than a person does. */
function checkAuthority(text: string): void {
  const authority = AUTHORITY.exec(text)?.[1] ?? '';
  if (/[\\\s]/.test(authority)) throw notAnAddress(text, 'It has a backslash or a space in it.');
  const numbers = /^[\d.]+(?=:|$)/.exec(authority)?.[0].split('.') ?? [];
  if (numbers.some((number) => number.startsWith('0') && Number(number) > 7))
    throw notAnAddress(text, 'Systems disagree on a number with a leading zero: leave it out.');
}

function udpAddress(text: string): URL {
  const given = toUrl(text.replace(ZONE, ''));
  // Only for HTTP does the parser convert international names, and put numbers in one form.
  const host = given?.hostname && toUrl(`http://${given.hostname}`)?.hostname;
  if (!host) throw notAnAddress(text);
  if (Number(given.port) === 0) throw notAnAddress(text, 'It needs a port, from 1 to 65535.');
  const zone = ZONE.exec(text)?.[1] ?? /^\?zone=([\w.-]+)$/.exec(given.search)?.[1];
  return new URL(`udp://${host}:${given.port}${zone === undefined ? '' : `?zone=${zone}`}`);
}

/** The name or number to look up, of a UDP address. */
export function hostOf({ hostname, search }: URL): string {
  return hostname.replace(/^\[|\]$/g, '') + search.replace('?zone=', '%');
}

export function parseAddress(value: unknown): URL {
  let text = typeof value === 'string' || isUrl(value) ? String(value).trim() : '';
  if (RELATIVE.test(text)) {
    // A path means a server mounted on the page's own, and such a server speaks only WebSocket.
    const { location } = globalThis as { location?: { href: string } };
    const url = toUrl(text, location?.href);
    if (!url) {
      const message = `${JSON.stringify(text.slice(0, 200))} is a path, which is an address only in a page. Write udp://host:port or a whole URL.`;
      throw new McTinyError('INVALID_ARGUMENT', message, { reason: 'NEEDS_PAGE' });
    }
    text = url.href.replace(/^http/, 'ws');
  }
  checkAuthority(text);
  if (/^udp:/i.test(text)) return udpAddress(text);
  const address = toUrl(text);
  if (!address || !RELAY_PROTOCOLS.includes(address.protocol)) throw notAnAddress(text);
  return address;
}

/** Also takes HOST:PORT, and HOST PORT as `mctiny-client` does. */
export function normalizeAddress(text: string): string {
  const [, host, port = ''] = /^\s*([^\s/]+)\s+(\d+)\s*$/.exec(text) ?? [];
  const joined = host?.replace(/^(?!\[).*:.*/, '[$&]').concat(':', port) ?? text;
  const isBare = typeof joined === 'string' && /^[^/]*:[^/]*\/?\s*$/.test(joined);
  const address = parseAddress(isBare ? `udp://${joined.trim()}` : joined);
  if (address.protocol !== 'udp:') return address.href;
  return `udp://${address.host.replace(']', `${address.search.replace('?zone=', '%')}]`)}`;
}
