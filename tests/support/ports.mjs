// Ports that stay closed, or free, while other test files run.
import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';

const HOST = '127.0.0.1';

/** Above the ports that browsers block, and below those of `startTestServer` and of port 0. */
const [FIRST, COUNT] = [11_000, 4500];

const opens = (socket) =>
  once(socket, 'listening').then(
    () => true,
    (error) => (error.code === 'EADDRINUSE' ? false : Promise.reject(error)),
  );

async function claim(port) {
  // Whoever listens on a port's twin owns the port.
  const twin = createServer().listen(port + COUNT, HOST);
  if (!(await opens(twin.unref()))) return false;
  const sockets = [createServer().listen(port, HOST), createSocket('udp4').bind(port, HOST)];
  const opened = await Promise.all(sockets.map(opens));
  await Promise.all(sockets.map((socket) => new Promise((resolve) => socket.close(resolve))));
  return opened.every(Boolean);
}

/** A port that is closed in both TCP and UDP. No other test gets it while this process lives. */
export async function closedPort() {
  const port = FIRST + randomInt(COUNT);
  return (await claim(port)) ? port : closedPort();
}

/** The first of two such ports in a row. */
export async function closedPortPair() {
  const port = await closedPort();
  return port + 1 < FIRST + COUNT && (await claim(port + 1)) ? port : closedPortPair();
}
