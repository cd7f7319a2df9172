// Which HTTP proxy applies to a URL.
import { BlockList, isIP } from 'node:net';
import { MAX_REDIRECTS, REDIRECTS } from '../fetch/urls.js';
import { parseProxy, type ProxySetting } from '../transport/proxy-setting.js';
import { familyOf } from './ip.js';
import type * as Tunnels from './proxy-tunnel.js';

/** No proxy could reach the caller's own machine. */
const OWN_MACHINE = 'localhost,127.0.0.0/8,::1';

const isSecure = ({ protocol }: URL): boolean => protocol === 'https:' || protocol === 'wss:';
const bare = (host: string): string => host.replace(/^\[|\]$|\.$/g, '');

/** The lower-case name wins, as in curl. */
function variable(name: string): [name: string, value: string] | undefined {
  for (const each of [name.toLowerCase(), name]) {
    const value = process.env[each]?.trim();
    if (value) return [each, value];
  }
  return undefined;
}

/** One entry of `NO_PROXY`: a name with its subdomains, an address or a range, and perhaps a port. */
function covers(entry: string, url: URL): boolean {
  const [, place = entry, port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  if (port !== undefined && port !== (url.port || (isSecure(url) ? '443' : '80'))) return false;
  if (place === '*') return true;
  const host = bare(url.hostname);
  const [name = '', bits] = bare(place).split('/');
  if (!isIP(name)) return !isIP(host) && `.${host}`.endsWith(name.replace(/^\*?\.?/, '.'));
  const most = isIP(name) === 6 ? 128 : 32;
  const prefix = Number(bits ?? most);
  if (!isIP(host) || !/^\d+$/.test(bits ?? '0') || prefix > most) return false;
  const range = new BlockList();
  range.addSubnet(name, prefix, familyOf(name));
  return range.check(host, familyOf(host));
}

export function proxyFor(url: URL, setting: ProxySetting): URL | undefined {
  if (setting !== undefined) return setting || undefined;
  const found = variable(isSecure(url) ? 'HTTPS_PROXY' : 'HTTP_PROXY');
  if (!found) return undefined;
  const direct = `${OWN_MACHINE},${variable('NO_PROXY')?.[1] ?? ''}`.toLowerCase();
  if (direct.match(/[^\s,;"']+/g)?.some((entry) => covers(entry, url))) return undefined;
  return parseProxy(found[1], found[0]);
}

export function loadTunnels(): typeof Tunnels {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- only those with a proxy pay for it
  return require('./proxy-tunnel.js') as typeof Tunnels;
}

/** Node's `fetch` takes no proxy. Each redirect is followed here, since its host may need another way. */
export async function fetchByProxy(
  first: URL,
  setting: ProxySetting,
  signal: AbortSignal,
): Promise<Response> {
  for (let [url, redirects] = [first, 0]; redirects <= MAX_REDIRECTS; redirects++) {
    const proxy = proxyFor(url, setting);
    const response = await (proxy
      ? loadTunnels().getThrough(proxy, url, signal)
      : fetch(url, { signal, redirect: 'manual' }));
    const location = response.headers.get('location');
    if (!location || !REDIRECTS.includes(response.status)) return response;
    await response.body?.cancel();
    url = new URL(location, url);
  }
  throw new Error('too many redirects');
}
