// The demo's web server: a fixed set of files and controls, on loopback.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { basename, extname, join } from 'node:path';
import { LOOPBACK } from '../demo/terms.js';
import { messageOf } from '../shared/errors.js';
import { PACKAGE_ROOT } from './command.js';
import { answerControl, CONTROL_PATH, type Controls } from './demo-controls.js';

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
  /** The relay must offer the rig at /tour. */
  controls?: Controls;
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
  const { port, relay, serverKey, fingerprint, controls } = options;
  const tourFingerprint = controls?.rig.serverKey.fingerprint;
  const files = new Map<string, Uint8Array>([
    ['/demo.json', Buffer.from(JSON.stringify({ relay, fingerprint, tourFingerprint }))],
    ['/server-key', serverKey],
  ]);
  if (controls) files.set('/tour-key', controls.rig.serverKey.toBytes());
  for (const file of PAGE_FILES) {
    files.set(`/${basename(file)}`, readFileSync(join(PACKAGE_ROOT, 'dist', file)));
  }
  const policy = securityPolicy(new URL(relay));

  const server = createServer((request, response) => {
    const { method, url = '' } = request;
    const path = url.replace(/\?.*/, '').replace(/^\/$/, '/index.html');
    const body = files.get(path);
    if (controls && path.startsWith(CONTROL_PATH)) {
      answerControl(controls, request, response);
    } else if (method !== 'GET' && method !== 'HEAD') {
      response.writeHead(405, { allow: 'GET, HEAD' }).end();
    } else if (!body) {
      response.writeHead(404, { 'content-type': 'text/plain' }).end('Not found\n');
    } else {
      response.writeHead(200, {
        'content-type': CONTENT_TYPES[extname(path)] ?? 'application/octet-stream',
        'content-length': body.length,
        'content-security-policy': policy,
        'x-content-type-options': 'nosniff',
        // The next demo on this port has another identity.
        'cache-control': 'no-store',
      });
      response.end(body);
    }
  });
  await once(server.listen(port, LOOPBACK), 'listening').catch((cause: unknown) => {
    throw listenError(port, cause);
  });
  return {
    url: `http://${LOOPBACK}:${(server.address() as AddressInfo).port}/`,
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}
