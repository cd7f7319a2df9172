// The demo's web server: a fixed set of files, on loopback.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { basename, extname, join } from 'node:path';
import { messageOf } from '../shared/errors.js';
import { PACKAGE_ROOT } from './command.js';

export const DEMO_HOST = '127.0.0.1';

const PAGE_FILES = [
  'demo/index.html',
  'demo/icon.svg',
  'demo/page.css',
  'demo/page.js',
  'mctiny-worker.js',
  'mctiny.wasm',
];

const CONTENT_TYPES: Record<string, string> = {
  '.html': 'text/html; charset=utf-8',
  '.svg': 'image/svg+xml',
  '.css': 'text/css; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.json': 'application/json',
  '.wasm': 'application/wasm',
};

export interface DemoPageOptions {
  port: number;
  /** The URL that mctiny-relay printed. */
  relay: string;
  serverKey: Uint8Array;
  fingerprint: string;
}

export interface DemoPage {
  url: string;
  close(): void;
}

function securityPolicy(relay: URL): string {
  // The relay's description, its WebTransport and its WebSocket.
  const relaySources = ['http', 'https', 'ws'].map((scheme) => `${scheme}://${relay.host}`);
  return [
    "default-src 'self'",
    "script-src 'self' 'wasm-unsafe-eval'",
    `connect-src 'self' ${relaySources.join(' ')}`,
    "object-src 'none'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
  ].join('; ');
}

function listenError(port: number, cause: unknown): Error {
  const busy = (cause as NodeJS.ErrnoException).code === 'EADDRINUSE';
  const problem = busy ? 'is in use' : `cannot be used (${messageOf(cause)})`;
  const remedy = 'Choose another with --port, or pass --port 0 for any free one.';
  return new Error(`Port ${port} ${problem}. ${remedy}`);
}

export async function serveDemoPage(options: DemoPageOptions): Promise<DemoPage> {
  const { port, relay, serverKey, fingerprint } = options;
  const files = new Map<string, Uint8Array>([
    ['/demo.json', Buffer.from(JSON.stringify({ relay, fingerprint }))],
    ['/server-key', serverKey],
  ]);
  for (const file of PAGE_FILES) {
    files.set(`/${basename(file)}`, readFileSync(join(PACKAGE_ROOT, 'dist', file)));
  }
  const policy = securityPolicy(new URL(relay));

  const server = createServer(({ method, url = '' }, response) => {
    const path = url.replace(/\?.*/, '').replace(/^\/$/, '/index.html');
    const body = files.get(path);
    if (method !== 'GET' && method !== 'HEAD') {
      response.writeHead(405, { allow: 'GET, HEAD' }).end();
    } else if (!body) {
      response.writeHead(404, { 'content-type': 'text/plain' }).end('Not found\n');
    } else {
      response.writeHead(200, {
        'content-type': CONTENT_TYPES[extname(path)] ?? 'application/octet-stream',
        'content-length': body.length,
        'content-security-policy': policy,
        'x-content-type-options': 'nosniff',
        // The next demo on this port has another identity and another relay.
        'cache-control': 'no-store',
      });
      response.end(body);
    }
  });
  await once(server.listen(port, DEMO_HOST), 'listening').catch((cause: unknown) => {
    throw listenError(port, cause);
  });
  return {
    url: `http://${DEMO_HOST}:${(server.address() as AddressInfo).port}/`,
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}
