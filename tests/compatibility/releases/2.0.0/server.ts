// A user's code, written against this release. Never edit it: it must keep compiling.
import { createServer, request } from 'node:http';
import type { Duplex } from 'node:stream';
import { createClient } from 'mctiny';
import { exportIdentity, McTinyError, openTicket, redisCookieKeys } from 'mctiny/server';
import { addIdentity, createIdentity, currentIdentity, publish } from 'mctiny/server';
import { retireIdentity, rotateCookieKeys, serve, sessionOf, startProgram } from 'mctiny/server';
import type { ClientInfo, ClientLookup, Clients, CookieKeys, RedisClient } from 'mctiny/server';
import type { CookieKeyMode, EventHandler, Published, PublishOptions } from 'mctiny/server';
import type { RunningProgram, ServerEvent, Services } from 'mctiny/server';
import type { Server, ServerStats, StreamHandler, StreamSocket } from 'mctiny/server';
import { startTestServer, testServerFixture } from 'mctiny/testing';
import type { TestServer, TestServerFixture } from 'mctiny/testing';

export async function shortest(stateDir: string): Promise<void> {
  const app = createServer();
  await exportIdentity(stateDir);
  await rotateCookieKeys(stateDir);
  const server = await serve({
    identity: process.env.MCTINY_IDENTITY,
    onStream: (socket) => app.emit('connection', socket),
  });
  await server.close({});
}

const lookup: ClientLookup = async (fingerprint) => (fingerprint === '00' ? 'name' : undefined);
export const lists: Clients[] = [{ one: '00', two: ['00', '11'] }, 'clients.txt', lookup];
export const stores: RedisClient[] = [
  { call: async (command: string, ...args: string[]) => [command, ...args] },
  { sendCommand: async (args: string[]) => args },
];

export async function longest(stateDir: string, redis: RedisClient, ticket: Uint8Array) {
  await retireIdentity(stateDir, '00', { engine: 'wasm' });
  await rotateCookieKeys(stateDir, { reseed: true, engine: 'wasm' });
  const cookieKeys: CookieKeys = redisCookieKeys(redis, { prefix: 'service:' });
  const onStream: StreamHandler = async (socket, { client, exportKey }) => {
    socket.setTimeout(1000, () => socket.destroy()).unref();
    socket.write(exportKey(socket.session.client?.fingerprint ?? 'anonymous'));
    socket.end(`${client?.name} at ${socket.remoteAddress}:${socket.remotePort}`);
  };
  const httpServer = createServer((incoming, response) => server.healthz(incoming, response));
  const server: Server = await serve({
    identity: [await exportIdentity(stateDir, { engine: 'wasm' }), new Uint8Array()],
    cookieKeys,
    clients: lookup,
    udp: false,
    onStream,
    maxStreams: 1,
    maxStreamsPerClient: 1,
    maxPendingStreams: 1,
    maxBufferedBytes: 1,
    httpServer,
    path: '/mctiny',
    origins: ['*'],
    trustedProxies: ['10.0.0.0/8'],
    publicKeys: ['server.pub', new Uint8Array()],
    webSocketLimits: {
      maxConnections: 1,
      maxConnectionsPerAddress: 1,
      maxBytes: 1,
      idleTimeoutMs: 1,
    },
    onError: (error) => error instanceof McTinyError && error.code === 'KEY_STORE',
  });
  const callers: (ClientInfo | undefined)[] = [
    (await server.openTicket(ticket)).client,
    (await openTicket(stateDir, ticket, { clients: 'clients.txt' })).client,
  ];
  const { answered, requests, streams, keyStore }: ServerStats = server.stats();
  const figures = [answered.ping, requests.pending, streams?.open, keyStore?.faults.unreachable];
  const metrics: string = server.metrics();
  await server.close({ drainMs: 1000 });
  return { callers, figures, metrics };
}

export async function identities(stateDir: string, cookieKeys: CookieKeyMode): Promise<boolean> {
  await createIdentity(stateDir, { cookieKeys, engine: 'wasm' });
  await rotateCookieKeys(stateDir, { cookieKeys: 'ratchet' });
  return (
    (await addIdentity(stateDir)).fingerprint === (await currentIdentity(stateDir)).fingerprint
  );
}

export async function files(stateDir: string, options: PublishOptions) {
  await publish('site', 'store', { graceMs: 0, signal: AbortSignal.timeout(1000) });
  const { changed, leftOut }: Published = await publish('site', 'store', options);
  const server = await serve({ stateDir, files: 'store', maxFileRate: 1e6 });
  const args = [stateDir, '::', '0', '--json', '--files', 'store'];
  const program: RunningProgram<{ port: number }> = await startProgram('mctiny-server', args, {
    quiet: true,
    onLine: console.log,
  });
  const ending: string = await Promise.race([program.ended, program.stop(), program.kill()]);
  const sent = server.stats().files?.sentBytes;
  return [
    changed,
    leftOut.map(({ path, reason }) => path + reason),
    sent,
    program.ready.port,
    ending,
  ];
}

export async function guarded(stateDir: string, ticket: Uint8Array, proof: Uint8Array) {
  const services: Services = { db: ['alice'] };
  const onEvent: EventHandler = ({ type, via, client, service, reason }: ServerEvent) =>
    type === 'refused' && [via, client?.name, service, reason];
  const app = createServer((incoming, response) => response.end(sessionOf(incoming)?.client?.name));
  const server = await serve({
    stateDir,
    clients: 'clients.txt',
    services,
    onEvent,
    onStream: (socket) =>
      socket.service ? socket.resetAndDestroy() : app.emit('connection', socket),
    onRequest: (payload) => payload,
    replayable: false,
    requireHybrid: false,
    maxRememberedRequests: 1000,
  });
  const opened = await server.openTicket(ticket);
  const { healthy, identityUse, requests, streams } = server.stats();
  const figures = [identityUse['00']?.exchanges, requests.table?.size, streams?.bufferedBytes];
  return healthy && opened.verify(proof, 'context') && [opened.client?.name, figures];
}

export const fixture: TestServerFixture = testServerFixture({ webTransport: true });

export async function tested(): Promise<string[]> {
  await (await startTestServer({ cookieKeys: 'directory' })).close();
  const server: TestServer = await startTestServer({ clients: lookup, onRequest: () => 'text' });
  const client = createClient(server.url, { serverKey: server.serverKey });
  const socket: StreamSocket = await client.openSocket({ allowHalfOpen: true, timeoutMs: 1000 });
  const other: Duplex = await (await client.session()).openSocket();
  request('http://localhost/', { createConnection: () => other }).end(String(socket.bytesRead));
  request('http://localhost/', { agent: client.agent }).end();
  await server.openTicket((await client.session()).ticket);
  await server.rotate();
  await server.restart();
  await server.restart({ reseed: true });
  await server[Symbol.asyncDispose]();
  return [server.relayUrl, server.serverKeyUrl, server.fingerprint, server.stateDir];
}

// @ts-expect-error The declarations have not decayed to `any`.
export const refused = () => startTestServer({ clients: 5 });
