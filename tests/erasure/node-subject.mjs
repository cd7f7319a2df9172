// An application of the library that takes commands, one JSON object a line, and touches no secret.
import { once } from 'node:events';
import { appendFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { connect, createClient, KeyPool, loadClientKey, loadServerKey } from 'mctiny';
import { serve } from 'mctiny/server';

// As preload.c does for the C programs.
const getRandomValues = crypto.getRandomValues.bind(crypto);
crypto.getRandomValues = (bytes) => {
  getRandomValues(bytes);
  if (bytes.length === 32) appendFileSync(process.env.ERASURE_SEEDS, bytes);
  return bytes;
};

// These stay reachable, so that only wiping can remove a secret, and not the collector.
const aborter = new AbortController();
let connecting, session, pool, clientKey, socket, client, downloading;

const commands = {
  async connect({ url, publicKeyPath, engine, mode }) {
    const serverKey = await loadServerKey(publicKeyPath);
    const { signal } = aborter;
    connecting = connect(url, {
      serverKey,
      engine,
      signal,
      timeoutMs: 600_000,
      ...(mode && { mode }),
      ...(clientKey && { clientKey }),
    });
    connecting.catch(() => {});
  },
  loadClientKey: async ({ path }) => void (clientKey = await loadClientKey(path)),
  closeClientKey: () => clientKey.close(),
  async request() {
    session = await connecting;
    session.exportKey('label').fill(0);
    return (await session.request('ping')).length;
  },
  close: () => session.close(),
  closeAtOnce: async () => (session = await connecting).close(),
  abort: () => aborter.abort(),
  failure: () => connecting.catch((error) => error.code),
  fillPool: ({ engine }) => (pool = new KeyPool({ size: 1, engine })).ready(),
  closePool: () => pool.close(),
  serve: async (options) => (await serve(options)).port,
  serveStreams: (options) =>
    commands.serve({ ...options, udp: false, onStream: (each) => each.pipe(each) }),
  // With `onEvent`, each look-up and read passes through JavaScript.
  serveFiles: (options) => commands.serve({ ...options, onEvent() {} }),
  async startDownload({ url, publicKeyPath, engine }) {
    const serverKey = await loadServerKey(publicKeyPath);
    client = createClient(url, { serverKey, engine, timeoutMs: 600_000 });
    downloading = client.download('/file');
  },
  finishDownload: async () => (await (await downloading).arrayBuffer()).byteLength,
  openSocket: async () => {
    session = await connecting;
    socket = (await session.openSocket()).on('error', () => {});
  },
  echo: async () => (socket.write('ping'), void (await once(socket, 'data'))),
  endSocket: async () => void (await once(socket.end(), 'close')),
};

for await (const line of createInterface(process.stdin)) {
  const { command, options } = JSON.parse(line);
  console.log(JSON.stringify((await commands[command](options)) ?? null));
}
