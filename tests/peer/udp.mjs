// Runs the two roles of protocol.mjs over UDP sockets.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { isIPv6 } from 'node:net';

export const socketFor = (host) => createSocket(isIPv6(host) ? 'udp6' : 'udp4');
// A fixed window and timeout: enough for round trips under 300 ms, and no model for a real client.
const WINDOW = 24;
const QUIET_MS = 300;

/** Drives `client` until it has no pending step, or none below `stopAtPhase`. Resolves to traffic totals. */
export async function drive(client, host, port, { stopAtPhase = 4, timeoutMs = 30_000 } = {}) {
  const socket = socketFor(host).on('error', () => {});
  socket.connect(port, host);
  await once(socket, 'connect');
  const totals = { packetsSent: 0, packetsReceived: 0, bytesSent: 0, bytesReceived: 0 };
  let [queue, inFlight, quiet, deadline] = [[], 0];

  return new Promise((resolve, reject) => {
    const pump = () => {
      if (!queue.length && !inFlight)
        queue = client.pending().filter(({ phase }) => phase < stopAtPhase);
      if (!queue.length && !inFlight) return resolve(totals);
      for (; queue.length && inFlight < WINDOW; inFlight++) {
        const packet = client.query(queue.shift());
        socket.send(packet);
        totals.packetsSent++;
        totals.bytesSent += packet.length;
      }
      quiet.refresh();
    };
    socket.on('message', (packet) => {
      totals.packetsReceived++;
      totals.bytesReceived += packet.length;
      if (!client.receive(packet)) return;
      inFlight = Math.max(0, inFlight - 1);
      pump();
    });
    quiet = setInterval(() => {
      inFlight = 0;
      pump();
    }, QUIET_MS);
    deadline = setTimeout(
      () => reject(new Error(`no valid reply in phase ${client.pending()[0].phase}`)),
      timeoutMs,
    );
    pump();
  }).finally(() => {
    clearInterval(quiet);
    clearTimeout(deadline);
    socket.close();
  });
}

/** Answers queries until the returned socket is closed. */
export async function listen(server, host, port, onSessionKey) {
  const socket = socketFor(host).on('message', (packet, from) => {
    const answer = server.answer(packet);
    if (answer?.sessionKey) onSessionKey(answer.sessionKey);
    if (answer) socket.send(answer.reply, from.port, from.address);
  });
  socket.bind(port, host);
  await once(socket, 'listening');
  return socket;
}
