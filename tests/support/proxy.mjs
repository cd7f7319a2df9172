// UDP on loopback: a socket, and the proxy through which tests watch, drop, delay and steer packets.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';

const LOOPBACK = '127.0.0.1';

const newSocket = () => createSocket({ type: 'udp4', recvBufferSize: 4 << 20 });

export async function openSocket(t, host = LOOPBACK) {
  const socket = newSocket();
  await once(socket.bind(0, host), 'listening');
  t.after(() => socket.close());
  return socket;
}

/** For `server`: a balancer at its most awkward, which gives each packet to the next of `ports()`. */
export const inRotation = (ports) => (_, count) => {
  const choice = ports();
  return choice[count % choice.length];
};

/**
 * Gives each client a port of its own, as a NAT does, and closes with the test `t`, if there is one.
 * `server` is a port, or `(query, count, clientPort)` gives one, or nothing to drop the query.
 * `admit`, with the same arguments, may drop it too. `count` starts at 1.
 * `delays(packet, isQuery)` lists when each copy of a packet passes, in milliseconds.
 */
export async function openProxy(t, server, options = {}) {
  const { admit = () => true, onReply = () => {}, delays = () => [0] } = options;
  const { host = LOOPBACK, port = 0, keepQueries = true } = options;
  const steer = typeof server === 'function' ? server : () => server;
  const front = newSocket();
  const [mappings, timers, queries] = [new Map(), new Set(), []];
  let [count, latestClient] = [0];

  function carry(packet, isQuery, send) {
    for (const delay of delays(packet, isQuery)) {
      if (delay === 0) send();
      else {
        const timer = setTimeout(() => (timers.delete(timer), send()), delay);
        timers.add(timer);
      }
    }
  }

  function mappingFor({ address, port }) {
    const client = `${address}:${port}`;
    if (!mappings.has(client)) {
      const back = newSocket().on('error', () => {});
      back.on('message', (reply) => {
        onReply(reply);
        carry(reply, false, () => front.send(reply, port, address));
      });
      mappings.set(client, back);
    }
    return mappings.get(client);
  }

  front.on('message', (query, client) => {
    if (keepQueries) queries.push(query);
    latestClient = client;
    const about = [query, ++count, client.port];
    const to = admit(...about) && steer(...about);
    if (to) carry(query, true, () => mappingFor(client).send(query, to, LOOPBACK));
  });
  await once(front.bind(port, host), 'listening');
  front.on('error', () => {});

  function rebind() {
    for (const back of mappings.values()) back.close();
    mappings.clear();
  }
  t?.after(() => (timers.forEach(clearTimeout), rebind(), front.close()));
  return {
    port: front.address().port,
    url: `udp://${host}:${front.address().port}`,
    /** All that arrived, whether or not they passed. */
    queries,
    /** Forgets the mappings, so that the server sees new addresses. */
    rebind,
    /** Sends a query to the server as if from the latest client. */
    inject: (query) => mappingFor(latestClient).send(query, server, LOOPBACK),
  };
}
