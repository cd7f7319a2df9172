// A UDP proxy on loopback that lets a test steer or drop each query.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';

export async function openSocket(t, host = '127.0.0.1') {
  const socket = createSocket({ type: 'udp4', recvBufferSize: 4 << 20 });
  socket.bind(0, host);
  await once(socket, 'listening');
  t.after(() => socket.close());
  return socket;
}

/** For one client at a time. `steer(packet, index, sourcePort)` gives a server's port, or nothing. */
export async function openMiddlebox(t, steer) {
  const [front, back] = [await openSocket(t), await openSocket(t)];
  const queries = [];
  let clientPort;
  front.on('message', (packet, from) => {
    const port = steer(packet, queries.push(packet) - 1, from.port);
    if (!port) return;
    clientPort = from.port;
    back.send(packet, port, '127.0.0.1');
  });
  back.on('message', (packet) => front.send(packet, clientPort, '127.0.0.1'));
  return { port: front.address().port, queries };
}
