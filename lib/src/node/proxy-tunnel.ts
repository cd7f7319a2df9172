// A connection through an HTTP proxy. It is loaded on first use, with TLS and the library.
import { type ClientRequest, get as httpGet, type IncomingMessage } from 'node:http';
import { get as httpsGet } from 'node:https';
import type { Socket } from 'node:net';
import { Readable } from 'node:stream';
import { checkServerIdentity, type PeerCertificate } from 'node:tls';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { clauseOf } from '../shared/errors.js';

type Target = Parameters<HttpsProxyAgent<string>['connect']>[1];

function authorisationFor({ username, password }: URL): Record<string, string> {
  if (!username && !password) return {};
  const credentials = Buffer.from(decodeURIComponent(`${username}:${password}`));
  return { 'Proxy-Authorization': `Basic ${credentials.toString('base64')}` };
}

/** An agent for one connection. `signal` hangs up on the proxy. */
export class ProxyTunnel extends HttpsProxyAgent<string> {
  readonly #hasCredentials: boolean;

  constructor(proxy: URL, signal: AbortSignal) {
    // The password stays out of the URL, which the library logs under DEBUG.
    super(proxy.origin, { headers: authorisationFor(proxy), signal });
    this.#hasCredentials = proxy.username !== '';
  }

  /** The library would pass the proxy's refusal on as if it were the server's answer. */
  override async connect(request: ClientRequest, target: Target): Promise<Socket> {
    const [name, host = ''] = [`the proxy ${this.proxy.host}`, target.host];
    let status: number | undefined;
    this.once('proxyConnect', (answer: { statusCode: number }) => (status = answer.statusCode));
    // For a target that is an IP address, it would check the certificate against the proxy's name.
    const checks = {
      checkServerIdentity: (_: string, certificate: PeerCertificate) =>
        checkServerIdentity(host, certificate),
    };
    const socket = await super
      .connect(request, { ...target, ...checks })
      .catch((error: unknown) => {
        throw new Error(`${name} failed: ${clauseOf(error)}`);
      });
    if (status === 200) return socket;
    socket.destroy();
    const advice = this.#hasCredentials
      ? ', so check the name and password in its URL'
      : ', and wants a name and password in its URL';
    throw new Error(`${name} refused ${host} with HTTP ${status}${status === 407 ? advice : ''}`);
  }
}

/** As much of `fetch` as a download needs. It follows no redirect. */
export async function getThrough(proxy: URL, url: URL, signal: AbortSignal): Promise<Response> {
  const options = { agent: new ProxyTunnel(proxy, signal), signal };
  const answer = await new Promise<IncomingMessage>((resolve, reject) => {
    (url.protocol === 'https:' ? httpsGet : httpGet)(url, options, resolve).on('error', reject);
  });
  const { statusCode: status, headers } = answer;
  const body = status === 200 ? (Readable.toWeb(answer) as ReadableStream) : null;
  if (!body) answer.destroy();
  return new Response(body, { status, headers: { location: headers.location ?? '' } });
}
