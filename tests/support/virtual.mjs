// The core's client and responder on a virtual clock, with every random choice seeded.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { LoadedKey } from '../../dist/node/client/server-key.js';
import { Core, MODES, textIn } from '../../dist/node/engine/core.js';
import { loadCore } from '../../dist/node/node/engines.js';
import { Responder } from '../../dist/node/server/responder.js';
import { cString } from '../../dist/node/server/state.js';
import { temporaryFolder } from './programs.mjs';

export const ENGINES = ['native', 'wasm'];
export const MINUTE = 60_000;
const START_OF_TIME = Date.UTC(2027, 0, 1);
const WIRE_OVERHEAD = 66;
const FULL_PACKET = 1226;

export const seedFrom = (text) => new Uint8Array(createHash('sha256').update(text).digest());

export function seededRandom(seed) {
  let x = new DataView(seedFrom(`random ${seed}`).buffer).getInt32(0) | 1;
  return () => ((x ^= x << 13), (x ^= x >>> 17), (x ^= x << 5), (x >>> 0) / 2 ** 32);
}

export class VirtualClient {
  constructor(world, { mode, seed = 0, routes = 1, streams = 0, key = world.oneTimeKey }) {
    const { core } = world;
    Object.assign(this, { core, key, block: core.engine.allocate(core.sizes.client) });
    const serverKey = LoadedKey.structOf(world.serverKey);
    const numbers = [MODES.indexOf(mode), routes, streams];
    const [status] = core.call(
      'client_start',
      this.block,
      serverKey,
      seedFrom(`client ${seed}`),
      ...numbers,
    );
    if (status) throw core.error(status, 'client_start');
    core.call('client_set_public_key', this.block, key.publicKey);
  }

  /** The next query, or the deadline in ms. */
  next(now) {
    const packet = this.core.buffer('datagram');
    const results = this.core.call('client_next_query', packet, this.block, Math.round(now * 1000));
    const [length, routes, renewPorts, resent, step] = results;
    if (length === 0) return results[1] / 1000;
    return { packet: Buffer.from(packet.buffer, 0, length), routes, renewPorts, resent, step };
  }

  receive(packet, now, route = 0) {
    return (
      this.core.call('client_receive', this.block, packet, route, Math.round(now * 1000))[0] === 1
    );
  }

  get ciphertext() {
    const ciphertext = this.core.buffer('ciphertext');
    return this.core.call('client_ciphertext', ciphertext, this.block)[0] ? ciphertext : undefined;
  }

  get stats() {
    const [packetsSent, packetsReceived, bytesSent, bytesReceived, retransmissions] =
      this.core.call('client_stats', this.block);
    return { packetsSent, packetsReceived, bytesSent, bytesReceived, retransmissions };
  }

  /** Throws the core's error if it refuses to finish. */
  finish() {
    const { core } = this;
    const [mcelieceKey, key, peer, ticket] = ['key', 'key', 'peer', 'ticket'].map((shape) =>
      core.buffer(shape),
    );
    const session = core.engine.allocate(core.sizes.session);
    core.call(
      'decapsulate',
      mcelieceKey,
      this.ciphertext ?? core.buffer('ciphertext'),
      this.key.secretKey,
    );
    const [status] = core.call('client_finish', session, this.block, mcelieceKey);
    this.block.free();
    if (status) throw core.error(status, 'client_finish');
    const [length] = core.call('session_key_and_ticket', key, peer, ticket, session);
    return { key, peer, ticket: ticket.slice(0, length), mcelieceKey, session };
  }
}

/** One server identity, one one-time key, and a clock. The same on every engine and in every run. */
export class World {
  static async create(engine = 'native', { requireHybrid = false } = {}) {
    const world = new World();
    const core = new Core((await loadCore(engine)).engine);
    let seeds = 0;
    core.seed = () => seedFrom(`server ${seeds++}`);

    const stateDir = join(temporaryFolder(), 'state');
    const text = core.buffer('text');
    const workspace = { scratch: core.sizes.workspace };
    const room = [core.buffer('key'), { scratch: core.sizes.newIdentity }, workspace];
    const [failure] = core.call(
      'make_identity',
      text,
      cString(stateDir),
      ...room,
      seedFrom('identity'),
      0,
      START_OF_TIME,
    );
    if (failure) throw new Error(textIn(text));

    const oneTimeKey = { publicKey: core.buffer('publicKey'), secretKey: core.buffer('secretKey') };
    core.call(
      'generate_one_time_key',
      oneTimeKey.publicKey,
      oneTimeKey.secretKey,
      workspace,
      seedFrom('one-time key'),
    );
    const publicFile = readFileSync(textIn(text));
    Object.assign(world, { core, stateDir, oneTimeKey, publicFile, requireHybrid, serverMs: 0 });
    world.serverKey = new LoadedKey(core, publicFile, 'the key');
    world.restartServer();
    return world;
  }

  restartServer() {
    this.responder?.close();
    const { stateDir, requireHybrid } = this;
    this.responder = new Responder(this.core, { stateDir, requireHybrid, rotate: true });
    this.pass(0);
  }

  /** Lets time pass at the server, which rotates its keys every minute. */
  pass(ms) {
    this.serverMs += ms;
    const { error } = this.responder.refresh(START_OF_TIME + this.serverMs, this.serverMs);
    if (error) throw error;
  }

  /** The server's reply, if any. It echoes requests. */
  respond(packet) {
    const result = this.responder.respond(packet);
    const reply = result?.state ? this.responder.answer(result.state, result.payload) : result;
    return reply && Buffer.from(reply);
  }

  /** The key in a ticket. Throws the core's error if it is refused. */
  openTicket(ticket) {
    const { core } = this;
    const [text, key, peer] = ['text', 'key', 'peer'].map((shape) => core.buffer(shape));
    const numbers = [START_OF_TIME + this.serverMs, Number(this.requireHybrid)];
    const [failure, status] = core.call(
      'open_ticket',
      text,
      cString(this.stateDir),
      key,
      peer,
      ticket,
      seedFrom(''),
      ...numbers,
    );
    if (failure) throw new Error(textIn(text));
    if (status) throw core.error(status, 'open_ticket');
    return key;
  }

  /**
   * Runs a client over a path like that of tests/peer/link.mjs, until it has every reply or
   * `limitMs` has passed. `serve(query, now, route)` stands for the server, and may give nothing.
   */
  run(client, path = {}) {
    const { rtt = 40, mbps = 100, queue = 1000, loss = 0, duplicate = 0, jitter = 0 } = path;
    const { seed = 0, limitMs = 120_000, serve = ({ packet }) => this.respond(packet) } = path;
    const random = seededRandom(seed);
    const sendingMs = (bytes) => (8 * (bytes + WIRE_OVERHEAD)) / (1000 * mbps);
    const [inTransit, queries, replies] = [[], [], []];
    let [now, uplinkFreeAt] = [0, 0];

    function carry(leavesAt, deliver) {
      if (random() < loss) return;
      for (let copies = random() < duplicate ? 2 : 1; copies > 0; copies--) {
        const at = leavesAt + rtt / 2 + random() * jitter;
        inTransit.splice(inTransit.findLastIndex((other) => other.at <= at) + 1, 0, {
          at,
          deliver,
        });
      }
    }

    function send(query, route) {
      if (uplinkFreeAt - now > queue * sendingMs(FULL_PACKET)) return;
      uplinkFreeAt = Math.max(now, uplinkFreeAt) + sendingMs(query.packet.length);
      carry(uplinkFreeAt, () => {
        const packet = serve(query, now, route);
        if (!packet) return;
        carry(now, () => {
          replies.push({
            packet,
            at: now,
            step: query.step,
            accepted: client.receive(packet, now, route),
          });
        });
      });
    }

    while (!client.ciphertext && now <= limitMs) {
      let next = client.next(now);
      for (; typeof next !== 'number'; next = client.next(now)) {
        queries.push(Object.assign(next, { at: now }));
        for (let route = 0; next.routes >> route; route++)
          if ((next.routes >> route) & 1) send(next, route);
      }
      now = Math.max(now, Math.min(next, inTransit[0]?.at ?? Infinity));
      if (inTransit[0]?.at <= now) inTransit.shift().deliver();
    }
    return { complete: Boolean(client.ciphertext), ms: now, queries, replies, ...client.stats };
  }

  /** One whole exchange. Throws if it does not finish. */
  exchange({ mode = 'hybrid', seed = 0, routes, streams, ...path } = {}) {
    const client = new VirtualClient(this, { mode, seed, routes, streams });
    const trace = this.run(client, { seed, ...path });
    return { ...trace, ...client.finish() };
  }
}
