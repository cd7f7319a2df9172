// node cutter.mjs ADDRESS PORT BYTES
// Passes UDP and TCP from ADDRESS to the same port on loopback, and resets each TCP connection after
// BYTES. It prints where each comes from.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';

const [address, port, limit] = process.argv.slice(2).map((text) => Number(text) || text);
const openUdp = () => createSocket({ type: 'udp4', recvBufferSize: 4 << 20 }).on('error', () => {});

const front = openUdp().bind(port, address);
const backs = new Map();
front.on('message', (query, from) => {
  if (!backs.has(from.port)) {
    const back = openUdp().on('message', (reply) => front.send(reply, from.port, from.address));
    backs.set(from.port, back);
  }
  backs.get(from.port).send(query, port, '127.0.0.1');
});

const listener = createServer({ noDelay: true }, (client) => {
  console.log(JSON.stringify({ from: client.remoteAddress }));
  const server = connect({ port, host: '127.0.0.1', noDelay: true });
  let passed = 0;
  const cut = () => {
    if (!client.destroyed && !client.writableEnded) client.resetAndDestroy();
    server.destroy();
  };
  for (const socket of [client, server]) {
    socket.on('error', cut).on('data', ({ length }) => (passed += length) > limit && cut());
  }
  client.pipe(server).pipe(client);
});
await Promise.all([once(front, 'listening'), once(listener.listen(port, address), 'listening')]);
console.log('{}');
