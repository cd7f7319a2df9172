// HTTP proxies: which one applies to a URL, and a tunnel through it.
import { get as httpGet, type IncomingMessage } from 'node:http';
import { get as httpsGet } from 'node:https';
import { BlockList, isIP } from 'node:net';
import { Readable } from 'node:stream';
import { checkServerIdentity } from 'node:tls';
import type * as ProxyAgents from 'https-proxy-agent';
import { clauseOf } from '../shared/errors.js';
import { parseProxy, type ProxySetting } from '../transport/proxy-setting.js';

/** No proxy could reach the caller's own machine. */
const OWN_MACHINE = 'localhost,127.0.0.0/8,::1';
const MAX_REDIRECTS = 20;
const REDIRECTS = [301, 302, 303, 307, 308];

const isSecure = ({ protocol }: URL): boolean => protocol === 'https:' || protocol === 'wss:';
const bare = (host: string): string => host.replace(/^\[|\]$|\.$/g, '');
const familyOf = (ip: string): 'ipv4' | 'ipv6' => (isIP(ip) === 6 ? 'ipv6' : 'ipv4');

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

function refusal(status: number | undefined, proxy: URL, target: URL): Error {
  const advice =
    status !== 407
      ? ''
      : proxy.username
        ? ', so check the name and password in its URL'
        : ', and wants a name and password in its URL';
  return new Error(`the proxy ${proxy.host} refused ${target.host} with HTTP ${status}${advice}`);
}

/** An agent for one connection to `target`. `signal` hangs up on the proxy. */
export function tunnelThrough(
  proxy: URL,
  target: URL,
  signal: AbortSignal,
): ProxyAgents.HttpsProxyAgent<string> {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- only those with a proxy pay for it
  const { HttpsProxyAgent } = require('https-proxy-agent') as typeof ProxyAgents;
  const credentials = decodeURIComponent(`${proxy.username}:${proxy.password}`);
  const authorization = `Basic ${Buffer.from(credentials).toString('base64')}`;
  // Not in the URL, which the library logs under DEBUG.
  const headers = credentials === ':' ? {} : { 'Proxy-Authorization': authorization };

  return new (class extends HttpsProxyAgent<string> {
    override async connect(
      ...[request, options]: Parameters<ProxyAgents.HttpsProxyAgent<string>['connect']>
    ) {
      let status: number | undefined;
      this.once('proxyConnect', (answer: { statusCode: number }) => (status = answer.statusCode));
      // For a target that is an IP address, the library would check the proxy's name instead.
      const check: typeof checkServerIdentity = (_, certificate) =>
        checkServerIdentity(bare(target.hostname), certificate);
      const socket = await super
        .connect(request, Object.assign({ checkServerIdentity: check }, options))
        .catch((error: unknown) => {
          const cause = error instanceof AggregateError ? (error.errors[0] as unknown) : error;
          throw new Error(`the proxy ${proxy.host} failed: ${clauseOf(cause)}`);
        });
      if (status === 200) return socket;
      socket.destroy();
      throw refusal(status, proxy, target);
    }
  })(proxy.origin, { headers, signal });
}

async function getThrough(proxy: URL, url: URL, signal: AbortSignal): Promise<Response> {
  const options = { agent: tunnelThrough(proxy, url, signal), signal };
  const answer = await new Promise<IncomingMessage>((resolve, reject) => {
    (isSecure(url) ? httpsGet : httpGet)(url, options, resolve).on('error', reject);
  });
  const { statusCode: status, headers } = answer;
  const body = status === 200 ? (Readable.toWeb(answer) as ReadableStream) : null;
  if (!body) answer.destroy();
  return new Response(body, { status, headers: { location: headers.location ?? '' } });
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
      ? getThrough(proxy, url, signal)
      : fetch(url, { signal, redirect: 'manual' }));
    const location = response.headers.get('location');
    if (!location || !REDIRECTS.includes(response.status)) return response;
    await response.body?.cancel();
    url = new URL(location, url);
  }
  throw new Error('too many redirects');
}
