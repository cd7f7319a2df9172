// Browsers, web servers and a backend for the browser tests and the browser benchmark.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { delimiter, extname, join } from 'node:path';
import { chromium } from 'playwright-core';
import { openTicket } from 'mctiny/server';
import { makeIdentity, ROOT, startRelay, startServer } from '../support/programs.mjs';

/** Only a hang should reach it, however loaded the machine is. */
export const PATIENCE_MS = 90_000;

export function findBrowser(variable, ...names) {
  const candidates = names.flatMap((name) =>
    process.env.PATH.split(delimiter).map((folder) => join(folder, name)),
  );
  const path = process.env[variable] ?? candidates.find(existsSync);
  if (!path) throw new Error(`Install ${names[0]}, or set ${variable} to its path.`);
  return path;
}

export const chromiumPath = () =>
  findBrowser('CHROMIUM', 'chromium', 'chromium-browser', 'google-chrome');

/** For every new window Chromium would load two pages of its own, at over a second of CPU. */
const ADDRESS_BAR_PAGES = ['WebUIOmniboxPopup', 'WebUIOmniboxAimPopup'];
/** Our list replaces Playwright's, so it repeats those that call out or hold back a page. */
const DISTRACTIONS = [
  'AimEnabled',
  'DestroyProfileOnBrowserClose',
  'HttpsUpgrades',
  'MediaRouter',
  'NetworkTimeServiceQuerying',
  'OptimizationHints',
  'PaintHolding',
  'PreconnectToSearch',
];

export const launchOptions = () => ({
  executablePath: chromiumPath(),
  args: ['--disable-gpu', `--disable-features=${[...ADDRESS_BAR_PAGES, ...DISTRACTIONS].join()}`],
});

export const launchChromium = () => chromium.launch(launchOptions());

/** A page with storage of its own. The test fails if anything in it throws uncaught. */
export async function newPage(t, browser, options) {
  const context = await browser.newContext(options);
  context.setDefaultTimeout(PATIENCE_MS);
  const uncaught = [];
  context.on('weberror', (error) => uncaught.push(error.error().message));
  t.after(async () => {
    await context.close();
    assert.deepEqual(uncaught, []);
  });
  return context.newPage();
}

/**
 * Runs in a page. WebSocket would overtake a WebTransport that stalls for a second, so here it fails
 * once `triedWebTransport` is set. It still works if it is tried first.
 */
export function forbidOvertaking() {
  const { fetch, WebSocket } = globalThis;
  globalThis.fetch = (resource, options) => {
    globalThis.triedWebTransport ||= String(resource).endsWith('/.well-known/mctiny-relay');
    return fetch(resource, options);
  };
  globalThis.WebSocket = class extends WebSocket {
    constructor(url) {
      if (globalThis.triedWebTransport) throw new Error('the test forbids overtaking');
      super(url);
    }
  };
  globalThis.allowOvertaking = () => void Object.assign(globalThis, { fetch, WebSocket });
}

/** How many packets the visualiser draws in these states, or in any. A path starts each with an M. */
export function countPackets(page, ...states) {
  return page.locator('.grid [data-packet]').evaluateAll(
    (elements, wanted) =>
      elements
        .filter(({ dataset }) => wanted.length === 0 || wanted.includes(dataset.packet))
        .map((each) => (each.matches('path') ? (each.getAttribute('d') ?? '') : 'M'))
        .join('')
        .split('M').length - 1,
    states,
  );
}

/** An identity, with the C server behind a relay. */
export async function startBackend({ relayFlags } = {}) {
  const identity = await makeIdentity('directory');
  const server = await startServer(identity.stateDir);
  const relay = await startRelay(server.port, { flags: relayFlags });
  const backend = { ...identity, serverKey: readFileSync(identity.publicKeyPath), server, relay };
  backend.stop = () => Promise.all([backend.relay.stop('SIGKILL'), backend.server.stop()]);
  return backend;
}

/** The key and its fingerprint, in hex, as the server's side recovers them from a ticket. */
export async function recover(stateDir, ticketHex) {
  const opened = await openTicket(stateDir, Buffer.from(ticketHex, 'hex'), {
    requireHybrid: false,
  });
  const hex = (bytes) => Buffer.from(bytes).toString('hex');
  return { key: hex(opened.key), keyCheck: hex(opened.exportKey('key check', 8)) };
}

const CONTENT_TYPES = {
  '.html': 'text/html',
  '.js': 'text/javascript',
  '.mjs': 'text/javascript',
  '.wasm': 'application/wasm',
};

export const BLANK_PAGE = '<!doctype html><link rel="icon" href="/index.html"><title>Test</title>';

/** A blank page beside the package's browser files. */
export function libraryFiles() {
  const names = ['mctiny.mjs', 'mctiny-worker.js', 'mctiny.wasm', 'mctiny-http.wasm'];
  const files = names.map((name) => [`/${name}`, readFileSync(join(ROOT, 'dist', name))]);
  return { '/index.html': BLANK_PAGE, ...Object.fromEntries(files) };
}

/** Serves { path: body or { type, body } }, and resolves to { url, requests, close }. */
export async function serveFiles(files, headers = {}) {
  const requests = [];
  const server = createServer(({ url }, response) => {
    const path = /^\/(\?|$)/.test(url) ? '/index.html' : url;
    const file = files[path];
    requests.push(path);
    response.writeHead(file ? 200 : 404, {
      'content-type': file?.type ?? CONTENT_TYPES[extname(path)] ?? 'application/octet-stream',
      'cache-control': 'no-store',
      ...headers,
    });
    response.end(file?.body ?? file);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => {
    server.close();
    server.closeAllConnections();
  };
  return { url: `http://127.0.0.1:${server.address().port}/`, requests, close };
}

/** Runs in a page, a worker or a bundle: one exchange and one request, or the error. */
export async function exchangeWith(mctiny, { relay, fingerprint, options }) {
  const hex = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join('');
  try {
    const serverKey = await mctiny.loadServerKey('/server-key', { fingerprint });
    const session = await mctiny.connect(relay, {
      serverKey,
      relayTransport: 'webtransport',
      ...options,
    });
    const reply = new TextDecoder().decode(await session.request('ping'));
    const result = { key: hex(session.key), ticket: hex(session.ticket), ...session.stats, reply };
    session.close();
    return result;
  } catch (error) {
    return { code: error.code, message: error.message, ours: error instanceof mctiny.McTinyError };
  }
}

/** Checks a result of `exchangeWith`. */
export async function assertAgreed(result, stateDir, transport = 'webtransport') {
  assert.equal(result.message, undefined);
  assert.equal(result.key, (await recover(stateDir, result.ticket)).key);
  assert.equal(result.transport, transport);
  assert.equal(result.engine, 'wasm');
  assert.equal(result.reply, 'ping');
}
