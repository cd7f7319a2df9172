// node service-process.mjs STATE_DIR MODE: echoes requests, by serve() or by a bare UDP socket.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { serve } from 'mctiny/server';

const [stateDir, mode] = process.argv.slice(2);

async function echoDatagrams() {
  const socket = createSocket('udp4').bind(0, '127.0.0.1');
  socket.on('message', (datagram, { port, address }) => socket.send(datagram, port, address));
  await once(socket, 'listening');
  return socket.address();
}

const options = { stateDir, engine: 'native', replayable: mode === 'replayable' };
const { port } = await (mode === 'bare'
  ? echoDatagrams()
  : serve({ ...options, onRequest: (payload) => payload }));
console.log(JSON.stringify({ port }));
process.stdin.on('end', () => process.exit()).resume();
