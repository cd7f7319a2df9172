// A real server behind a TCP tap. mctiny-server takes the handshakes, and a Node server the streams.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { connect as connectTcp, createServer } from 'node:net';
import { after } from 'node:test';
import { connect, loadServerKey } from 'mctiny';
import { serve } from 'mctiny/server';
import { tickAll } from '../support/internals.mjs';
import { keyPool } from '../support/one-time-key.mjs';
import { makeIdentity, startServer } from '../support/programs.mjs';
import { ignoreStalls } from '../support/stalls.mjs';
import { until } from '../support/until.mjs';

ignoreStalls();

export { until };

export const MIB = 2 ** 20;
export const FRAME = {
  opening: 1,
  acceptance: 2,
  refusal: 3,
  reattachment: 4,
  claim: 6,
  record: 8,
};

export const identity = await makeIdentity('directory');
export const serverKey = await loadServerKey(identity.publicKeyPath);

export const noise = (seed, length) =>
  createHash('shake128', { outputLength: length }).update(String(seed)).digest();

export const echo = (socket) => socket.pipe(socket);

/** Makes every stream in this process believe that so many seconds have passed. */
export function passSeconds(seconds) {
  for (let i = 0; i < seconds; i++) tickAll();
}

export const readAll = async (readable) => Buffer.from(await new Response(readable).arrayBuffer());

export async function writeAll(writable, ...chunks) {
  const writer = writable.getWriter();
  for (const chunk of chunks) await writer.write(Buffer.from(chunk));
  await writer.close();
}

export async function roundTrip(stream, ...chunks) {
  const [reply] = await Promise.all([
    readAll(stream.readable),
    writeAll(stream.writable, ...chunks),
  ]);
  return reply;
}

/** Resolves to what a socket read, and the error or `'end'` that followed. */
export function outcomeOf(socket) {
  const chunks = [];
  socket.on('data', (chunk) => chunks.push(chunk));
  return new Promise((resolve) => {
    const settle = (ending) => resolve({ data: Buffer.concat(chunks), ending });
    socket.on('end', () => settle('end')).on('error', settle);
  });
}

/** Returns a function that takes chunks, and calls `onFrame` with each whole frame. */
export function framer(onFrame) {
  let held = Buffer.alloc(0);
  return (chunk) => {
    held = Buffer.concat([held, chunk]);
    while (held.length >= 4 && held.length >= 4 + held.readUIntLE(1, 3)) {
      const frame = held.subarray(0, 4 + held.readUIntLE(1, 3));
      held = held.subarray(frame.length);
      onFrame(frame);
    }
  };
}

/**
 * Forwards TCP to `tap.target`. `tap.meddle(wire)` may replace `wire.up` and `wire.down`, which get
 * each chunk and by default call `wire.toServer` and `wire.toClient`.
 */
async function openTap(port) {
  const tap = { wires: [], meddle: undefined, target: undefined };
  const listener = createServer({ noDelay: true }, (client) => {
    const server = connectTcp({ host: '127.0.0.1', port: tap.target, noDelay: true });
    const wire = {
      toServer: (bytes) => server.writable && server.write(bytes),
      toClient: (bytes) => client.writable && client.write(bytes),
      /** What was forwarded still arrives. */
      cut: () => [client, server].forEach((socket) => socket.end()),
      reset: () => [client, server].forEach((socket) => socket.destroy()),
      /** Neither end hears anything more, even of the other's closing. */
      silence: () => Object.assign(wire, { up() {}, down() {}, cut() {} }),
    };
    Object.assign(wire, { up: wire.toServer, down: wire.toClient });
    client.on('data', (chunk) => wire.up(chunk));
    server.on('data', (chunk) => wire.down(chunk));
    for (const socket of [client, server])
      socket.on('error', () => {}).on('close', () => wire.cut());
    tap.wires.push(wire);
    tap.meddle?.(wire);
  });
  await once(listener.listen(port, '127.0.0.1'), 'listening');
  after(() => (listener.close(), tap.wires.forEach((wire) => wire.reset())));
  return tap;
}

const handshakes = await startServer(identity.stateDir);
after(() => handshakes.stop());

export const { url } = handshakes;
export const tap = await openTap(handshakes.port);

/** The server's sockets collect in `sockets`, and its errors in `errors`. It ends with the test. */
export async function setUp(t, { onStream = echo, client, engine, ...options } = {}) {
  const [sockets, errors] = [[], []];
  const server = await serve({
    stateDir: identity.stateDir,
    udp: false,
    engine,
    onStream: (socket, session) => (sockets.push(socket), onStream(socket, session)),
    onError: (error) => errors.push(error),
    ...options,
  });
  Object.assign(tap, { target: server.port, meddle: undefined, wires: [] });
  const { wires } = tap;
  const another = async (more) => {
    const session = await connect(url, { serverKey, engine, keyPool, ...more });
    t.after(() => session.close());
    return session;
  };
  const stats = () => server.stats().streams;
  t.after(async () => {
    for (const wire of wires) wire.reset();
    await Promise.all([server.close(), until(() => (passSeconds(1), stats().open === 0))]);
  });
  return { server, session: await another(client), another, sockets, errors, stats };
}
