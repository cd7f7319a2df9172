// The core's client and responder on a virtual clock, with every random choice seeded.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  Core,
  decapsulate,
  generateKeyPair,
  Handshake,
  loadCore,
  LoadedKey,
  StateDirectory,
} from './internals.mjs';
import { Network, seededRandom, seedFrom } from './network.mjs';
import { temporaryFolder } from './programs.mjs';
import { Responder } from './responder.mjs';
import { replaceKeys } from './state-directory.mjs';

export const ENGINES = ['native', 'wasm'];
export const MINUTE = 60_000;
const START_OF_TIME = Date.UTC(2027, 0, 1);
export const FIRST_MINUTE = START_OF_TIME / MINUTE;
/** That of the documented test vectors, with its name. */
const FIRST_KEY = 'be1feac183a1ff42f9e0132e709a63c523482e8c76c792332925b9b4eac0964588';

export { seededRandom, seedFrom };

export class VirtualClient {
  constructor(
    world,
    { mode, seed = 0, routes = 1, streams = 0, key = world.oneTimeKey, clientKey },
  ) {
    const { core } = world;
    const handshake = new Handshake(
      core,
      LoadedKey.structOf(world.serverKey),
      seedFrom(`client ${seed}`),
      {
        mode,
        clientKey: clientKey?.struct,
        routeCount: routes,
        relayRoutes: streams,
      },
    );
    handshake.setPublicKey(key.publicKey);
    Object.assign(this, { core, key, handshake });
  }

  /** The next query, or the deadline in ms. */
  next(now) {
    const { queries, deadline } = this.handshake.nextQueries(Math.round(now * 1000), 1);
    if (queries.length === 0) return deadline / 1000;
    const [{ datagram, ...rest }] = queries;
    return { packet: Buffer.from(datagram.buffer), ...rest };
  }

  receive(packet, now, route = 0) {
    const arrival = { datagram: packet, route, now: Math.round(now * 1000) };
    return this.handshake.receive([arrival]).length > 0;
  }

  get ciphertext() {
    return this.handshake.ciphertext;
  }

  get stats() {
    return this.handshake.stats.traffic;
  }

  /** Throws the core's error if it refuses to finish. */
  finish() {
    const { core } = this;
    const ciphertext = this.ciphertext ?? core.buffer('ciphertext');
    const mcelieceKey = core.run(decapsulate(core, ciphertext, this.key.secretKey));
    try {
      const session = this.handshake.finish(mcelieceKey, 'the server');
      return { ...session.keyAndTicket(), mcelieceKey, session };
    } finally {
      this.handshake.free();
    }
  }
}

/** One server identity, one one-time key, and a clock. The same on every engine and in every run. */
export class World {
  static async create(
    engine = 'native',
    { requireHybrid = false, cookieKeys = 'ratchet', runsOnce } = {},
  ) {
    const world = new World();
    const core = new Core((await loadCore(engine)).engine);
    let seeds = 0;
    core.seed = () => seedFrom(`server ${seeds++}`);

    const stateDir = join(temporaryFolder(), 'state');
    const directory = new StateDirectory(core, stateDir, seedFrom('identity'), START_OF_TIME);
    const made = core.run(directory.makeIdentity(cookieKeys));
    const publicFile = readFileSync(made.publicKeyPath);
    if (cookieKeys === 'ratchet') replaceKeys(stateDir, Buffer.from(FIRST_KEY, 'hex'));
    const oneTimeKey = core.run(generateKeyPair(core, seedFrom('one-time key')));
    Object.assign(world, {
      core,
      stateDir,
      oneTimeKey,
      publicFile,
      requireHybrid,
      runsOnce,
      serverMs: 0,
    });
    world.serverKey = new LoadedKey(core, publicFile, 'the key');
    world.restartServer();
    return world;
  }

  restartServer() {
    this.responder?.close();
    const { stateDir, requireHybrid, runsOnce } = this;
    this.responder = new Responder(this.core, { stateDir, requireHybrid, runsOnce });
    this.pass(0);
  }

  /** Lets time pass at the server, which rotates its keys every minute. */
  pass(ms) {
    this.serverMs += ms;
    this.responder.refresh(START_OF_TIME + this.serverMs, this.serverMs);
  }

  reseed() {
    const { core, stateDir } = this;
    const wallMs = START_OF_TIME + this.serverMs;
    core.run(new StateDirectory(core, stateDir, core.seed(), wallMs).rotateKeys(true));
    this.pass(0);
  }

  /** The server's reply, if any. It echoes requests. */
  respond(packet) {
    const result = this.responder.respond(packet);
    const reply = result?.state ? this.responder.answer(result.state, result.payload) : result;
    return reply && Buffer.from(reply);
  }

  /** The key in a ticket. Throws the core's error if it is refused. */
  openTicket(ticket) {
    const { core, stateDir, requireHybrid } = this;
    const wallMs = START_OF_TIME + this.serverMs;
    const keys = core.run(new StateDirectory(core, stateDir, seedFrom(''), wallMs).readKeys());
    return keys.openTicket(ticket, requireHybrid).key;
  }

  /**
   * Runs a client over a `Network`, until it has every reply or
   * `limitMs` has passed. `serve(query, now, route)` stands for the server, and may give nothing.
   */
  run(client, path = {}) {
    const { limitMs = 120_000, serve = ({ packet }) => this.respond(packet) } = path;
    const network = new Network(path);
    const log = network.run(client, {
      limitMs,
      isDone: () => client.ciphertext,
      serve(query, route, reply) {
        const packet = serve(query, network.now, route);
        if (packet) reply(packet);
      },
    });
    return { complete: Boolean(client.ciphertext), ms: network.now, ...log, ...client.stats };
  }

  /** One whole exchange. Throws if it does not finish. */
  exchange({ mode = 'hybrid', seed = 0, routes, streams, clientKey, ...path } = {}) {
    const client = new VirtualClient(this, { mode, seed, routes, streams, clientKey });
    const trace = this.run(client, { seed, ...path });
    return { ...trace, ...client.finish() };
  }
}
