/// <reference lib="esnext.disposable" preserve="true" />
// `mctiny/testing`: a throwaway server for an application's own tests. Node only.
import '../node/surroundings.js';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { ServerKey } from '../client/types.js';
import { loadServerKey } from '../index.js';
import { startProgram, throwawayState } from '../node/programs.js';
import { createIdentity, rotateCookieKeys, serve } from '../server/index.js';
import type { CookieKeyMode, ServeOptions, Server } from '../server/types.js';
import { hasCode, invalidArgument, McTinyError } from '../shared/errors.js';
import { flag, neverBlank, readOptions } from '../shared/options.js';
import { Semaphore, sleep } from '../shared/waiting.js';

type Chosen =
  'stateDir' | 'identity' | 'cookieKeys' | 'host' | 'port' | 'udp' | 'httpServer' | 'path';

/** Those of `serve`, without the keys and the addresses. */
export interface TestServerOptions extends Omit<ServeOptions, Chosen> {
  /** Default `'memory'`, as in production. */
  cookieKeys?: CookieKeyMode;
  /** Also run `mctiny-relay`, and make `relayUrl` its address. Default false: WebSocket alone. */
  webTransport?: boolean;
}

export interface TestServer extends AsyncDisposable {
  /** For Node: `udp://127.0.0.1:PORT`. */
  readonly url: string;
  /** For pages on loopback origins, and for Node too. */
  readonly relayUrl: string;
  readonly serverKey: ServerKey;
  /** Where a page can load `serverKey`. */
  readonly serverKeyUrl: string;
  readonly fingerprint: string;
  readonly stateDir: string;
  /** The running server's own. */
  readonly openTicket: Server['openTicket'];
  /**
   * Keeps the ports and the identity, and resets every stream. It ends every session too, unless
   * `cookieKeys` are shared and there is no `reseed`.
   */
  restart(options?: { reseed?: boolean }): Promise<void>;
  /** Ages the cookie keys by a minute. After eight calls, an idle session has expired. */
  rotate(): Promise<void>;
  /** Stops everything, and removes `stateDir`. */
  close(): Promise<void>;
}

export type TestServerFixture = (
  fixtures: object,
  use: (server: TestServer) => Promise<void>,
) => Promise<void>;

const HOST = '127.0.0.1';
const PATH = '/mctiny';
const POLL_MS = 10;

/** Below the ports that a system hands to other sockets, one of which could take ours in a restart. */
const PORTS = { from: 20_000, to: 32_768, attempts: 20 };

const CHOSEN = ['stateDir', 'identity', 'host', 'port', 'udp', 'httpServer', 'path'];

const RESTART_OPTIONS = { reseed: neverBlank(flag(false)) };

async function serveOnFreePort(options: ServeOptions): Promise<Server> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await serve({ ...options, port: randomInt(PORTS.from, PORTS.to) });
    } catch (error) {
      if (!hasCode(error, 'LISTEN_FAILED') || attempt === PORTS.attempts) throw error;
    }
  }
}

/** Starts a server with a new identity and the given handlers, on free ports of 127.0.0.1. */
export async function startTestServer(given?: TestServerOptions): Promise<TestServer> {
  const options = given ?? {};
  const { webTransport, cookieKeys = 'memory', ...serveOptions } = options;
  const chosen = CHOSEN.find((name) => name in options);
  if (chosen) throw invalidArgument(`startTestServer() chooses ${chosen} itself.`);
  const withRelay = flag(false)(webTransport, 'webTransport');
  const { stateDir, remove } = throwawayState();
  const cleanUps: (() => unknown)[] = [remove];

  // Calls take turns, so that `close` during a `restart` leaves nothing running.
  const turns = new Semaphore(1);
  const close = (): Promise<void> =>
    turns.run(async () => {
      for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
    });
  const whileOpen = (step: () => Promise<void>): Promise<void> =>
    turns.run(() => {
      if (cleanUps.length === 0) throw new McTinyError('CLOSED', 'The test server is closed.');
      return step();
    });

  try {
    const { engine } = options;
    const { fingerprint, publicKeyPath } = await createIdentity(stateDir, { engine, cookieKeys });
    const httpServer = createServer((_, response) => response.writeHead(404).end());
    await once(httpServer.listen(0, HOST), 'listening');
    cleanUps.push(() => {
      httpServer.close().closeAllConnections();
      return once(httpServer, 'close');
    });
    const site = `${HOST}:${(httpServer.address() as AddressInfo).port}${PATH}`;

    const settings = { ...serveOptions, stateDir, host: HOST, httpServer, path: PATH };
    let server = await serveOnFreePort(settings);
    cleanUps.push(() => server.close());
    const { port } = server;

    let relayUrl = `ws://${site}`;
    if (withRelay) {
      const relay = await startProgram<{ url: string }>('mctiny-relay', [
        ...['--listen', `${HOST}:0`, '--upstream', `${HOST}:${port}`, '--streams'],
        ...(options.origins ?? []).flatMap((origin) => ['--origin', origin]),
      ]);
      cleanUps.push(() => relay.kill());
      relayUrl = relay.ready.url;
    }

    return {
      url: `udp://${HOST}:${port}`,
      relayUrl,
      serverKey: await loadServerKey(publicKeyPath),
      serverKeyUrl: `http://${site}/${fingerprint}`,
      fingerprint,
      stateDir,
      openTicket: (ticket) => server.openTicket(ticket),
      restart: (how) =>
        whileOpen(async () => {
          const { reseed } = readOptions(RESTART_OPTIONS, how);
          await server.close();
          if (reseed) await rotateCookieKeys(stateDir, { reseed, engine });
          server = await serve({ ...settings, port });
        }),
      rotate: () =>
        whileOpen(async () => {
          const { cookieKeySlot } = server.stats();
          await rotateCookieKeys(stateDir, { engine });
          while (server.stats().cookieKeySlot === cookieKeySlot) await sleep(POLL_MS);
        }),
      close,
      [Symbol.asyncDispose]: close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}

/** For `test.extend` in Playwright Test: each test that asks for it gets its own server. */
export function testServerFixture(options?: TestServerOptions): TestServerFixture {
  // eslint-disable-next-line no-empty-pattern -- Playwright reads the fixtures that it needs from here
  return async ({}, use) => {
    const server = await startTestServer(options);
    try {
      await use(server);
    } finally {
      await server.close();
    }
  };
}
