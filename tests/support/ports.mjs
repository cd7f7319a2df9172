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

/** A port that is closed in both TCP and UDP. No other test gets it while this process lives. */
export async function closedPort() {
  const port = FIRST + randomInt(COUNT);
  // Whoever listens on a port's twin owns the port.
  if (
    !(await opens(
      createServer()
        .listen(port + COUNT, HOST)
        .unref(),
    ))
  )
    return closedPort();
  const sockets = [createServer().listen(port, HOST), createSocket('udp4').bind(port, HOST)];
  const opened = await Promise.all(sockets.map(opens));
  await Promise.all(sockets.map((socket) => new Promise((resolve) => socket.close(resolve))));
  return opened.every(Boolean) ? port : closedPort();
}
