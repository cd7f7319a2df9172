// A proxy's URL as users type it. It may hold a password, so no message quotes it.
import { invalidArgument, type McTinyError } from '../shared/errors.js';
import { isUrl } from '../shared/kinds.js';

/** A proxy, `false` for none, or `undefined` for the environment's. */
export type ProxySetting = URL | false | undefined;

export function parseProxy(value: unknown, name: string): URL {
  const typed = typeof value === 'string' || isUrl(value) ? String(value).trim() : '';
  const text = typed.replace(/^(["'])(.*)\1$/, '$2');
  // As in curl, one without a scheme speaks plain HTTP.
  const whole = text.includes('://') ? text : `http://${text}`;
  const url = URL.canParse(whole) ? new URL(whole) : undefined;
  if (url && !['http:', 'https:'].includes(url.protocol))
    throw invalidArgument(`${name} must name an http: or https: proxy. SOCKS is not supported.`);
  try {
    decodeURIComponent(`${url?.username}:${url?.password}`);
    // After a raw / or # in a password, the user's name would be taken for the host.
    if (url?.pathname === '/' && !url.search && !url.hash) return url;
  } catch {
    // The same advice fits.
  }
  throw invalidArgument(
    `${name} must be a URL such as http://user:password@proxy.example:3128, ` +
      'with any of % / ? # in the name or password percent-encoded.',
  );
}

export function proxyInPage(): McTinyError {
  return invalidArgument("A page cannot choose a proxy. It uses the browser's.");
}

export function proxySetting(value: unknown, name: string): ProxySetting {
  return value === undefined || value === false ? value : parseProxy(value, name);
}
