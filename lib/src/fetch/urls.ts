// Which URLs `fetch` may ask for, at first and after a redirect. Every request goes to the client's
// own server, so one that names another host would take that host's credentials to the wrong place.
import { invalidArgument } from '../shared/errors.js';
import { badResponse } from './parser.js';
import { type HttpRequest, isSource } from './request.js';

/** Says why `url` cannot be fetched, if it cannot. */
export type CheckUrl = (url: URL) => string | undefined;

export function hostName(value: unknown): string {
  const isHost = typeof value === 'string' && /^[^\s/\\@?#*]+$/.test(value);
  if (isHost && URL.canParse(`http://${value}`)) return value;
  throw invalidArgument(
    "Each of hosts must be a name with no scheme or path, such as 'api.example.org' or 'localhost:3000'.",
  );
}

export function urlChecker(addresses: readonly URL[], listed: readonly string[]): CheckUrl {
  const hosts = [...addresses.map(({ host }) => host), ...listed];
  // A URL leaves out its scheme's default port.
  const hostsByProtocol = new Map(
    ['http:', 'https:'].map((protocol) => [
      protocol,
      hosts.map((host) => new URL(`${protocol}//${host}`).host),
    ]),
  );
  return ({ protocol, host, username, password }) => {
    const allowed = hostsByProtocol.get(protocol);
    if (!allowed) return 'its URL is neither http: nor https:';
    if (username || password) return 'its URL holds a name or a password';
    if (allowed.includes(host)) return undefined;
    return `${host} is not this client's server. If that server answers for it, list it in hosts`;
  };
}

export const REDIRECTS = [301, 302, 303, 307, 308];
export const MAX_REDIRECTS = 20;
const ABOUT_BODY = ['content-encoding', 'content-language', 'content-location', 'content-type'];
const CREDENTIALS = ['authorization', 'cookie', 'proxy-authorization'];

/** A header's characters are bytes, which a URL would take for text and encode again. */
const escapeBytes = (text: string): string =>
  text.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`);

/** The request that a response asks for, by the Fetch standard's "HTTP-redirect fetch". */
export function redirectOf(
  request: HttpRequest,
  status: number,
  location: string | null,
  checkUrl: CheckUrl,
): HttpRequest | undefined {
  const { method, body, redirect, redirects } = request;
  if (!REDIRECTS.includes(status) || redirect === 'manual') return undefined;
  const refuse = (problem: string): never => {
    throw badResponse(`it is a redirect, and ${problem}`);
  };
  if (redirect === 'error') refuse("redirect is 'error'");
  if (location === null) return undefined;
  if (!URL.canParse(escapeBytes(location), request.url)) refuse('its Location is no URL');
  const url = new URL(escapeBytes(location), request.url);
  url.hash = '';
  const problem = checkUrl(url);
  if (problem) refuse(problem);
  if (redirects === MAX_REDIRECTS) refuse(`${MAX_REDIRECTS} have been followed already`);
  if (status !== 303 && isSource(body)) refuse('a body that is a stream cannot be sent again');

  const headers = new Headers(request.headers);
  const next = { ...request, url, headers, redirects: redirects + 1 };
  if (url.origin !== request.url.origin) for (const name of CREDENTIALS) headers.delete(name);
  const becomesGet =
    status === 303 ? method !== 'GET' && method !== 'HEAD' : status < 303 && method === 'POST';
  if (!becomesGet) return next;
  for (const name of ABOUT_BODY) headers.delete(name);
  return { ...next, method: 'GET', body: undefined };
}
