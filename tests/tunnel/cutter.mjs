// node cutter.mjs ADDRESS PORT BYTES
// Passes UDP and TCP from ADDRESS to the same port on loopback, and resets each TCP connection after
// BYTES. It prints where each comes from.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { openProxy } from '../support/proxy.mjs';

const [address, port, limit] = process.argv.slice(2).map((text) => Number(text) || text);
await openProxy(undefined, port, { host: address, port, keepQueries: false });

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
await once(listener.listen(port, address), 'listening');
console.log('{}');
