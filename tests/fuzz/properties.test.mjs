// What holds of a client and of a session in any weather. SEEDS=1000 tries more than CI does.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Handshake, LoadedKey, MODES } from '../support/internals.mjs';
import { seedFrom, VirtualClient, World } from '../support/virtual.mjs';
import { Weather } from './weather.mjs';

const SEEDS = Number(process.env.SEEDS ?? 24);
const FIRST_WINDOW = 32;
const STREAM_WINDOW = 512;
const REQUESTS = 150;
/** It takes a few timeouts to find the one route that works, and a suspension lengthens them. */
const RECOVERY_MS = 60_000;

const world = await World.create();
const { core } = world;
const isBlock = (step) => step >= 1 && step <= 952;

function forEachSeed(t, check) {
  const recoveries = Array.from({ length: SEEDS }, (_, seed) => {
    const routes = 1 + (seed % 3);
    const weather = new Weather(`${t.name} ${seed}`, routes);
    const streams = weather.pick(0, 0, weather.below(2 ** routes));
    try {
      const recoveryMs = check(weather, { seed, mode: MODES[seed % 2], routes, streams });
      assert.ok(recoveryMs < RECOVERY_MS, `it took ${recoveryMs} ms after the network healed`);
      return recoveryMs;
    } catch (cause) {
      throw new Error(`with seed ${seed}: ${cause.message}`, { cause });
    }
  });
  t.diagnostic(`the slowest recovery took ${Math.max(...recoveries)} virtual ms`);
}

class WatchedClient extends VirtualClient {
  #hasKey = false;
  #sent = new Map();
  #answered = new Set();
  #answeredBlocks = 0;

  /** Starts again, this time without its public key. */
  constructor({ seed, mode, routes, streams }) {
    super(world, { mode });
    this.streams = streams;
    this.handshake.free();
    const options = { mode, routeCount: routes, relayRoutes: streams };
    this.handshake = new Handshake(
      core,
      LoadedKey.structOf(world.serverKey),
      seedFrom(`client ${seed}`),
      options,
    );
  }

  setKey() {
    this.handshake.setPublicKey(this.key.publicKey);
    this.#hasKey = true;
  }

  next(now) {
    const query = super.next(now);
    if (typeof query === 'number') return query;
    const { step, packet, resent } = query;
    assert.ok(!this.#answered.has(step), 'an answered step is not sent again');
    assert.ok(this.#hasKey || !isBlock(step), 'no block goes before the key is made');
    assert.equal(Boolean(resent), this.#sent.has(step));
    if (resent) assert.ok(packet.equals(this.#sent.get(step)), 'a resent query repeats its bytes');
    this.#sent.set(step, packet);
    if (!resent && isBlock(step)) this.#checkWindow();
    return query;
  }

  /** Lost steps go before new ones, so when a new block leaves, all unanswered are in flight. */
  #checkWindow() {
    const { route } = this.handshake.stats;
    const window =
      (this.streams >> route) & 1 ? STREAM_WINDOW : FIRST_WINDOW + 2 * this.#answeredBlocks;
    assert.ok(this.#sent.size - this.#answered.size <= window, 'the window is exceeded');
  }

  receive(packet, now, route) {
    const arrival = { datagram: packet, route, now: now * 1000 };
    const [accepted] = this.handshake.receive([arrival]);
    if (!accepted) return;
    const { step } = accepted;
    assert.ok(this.#sent.has(step) && !this.#answered.has(step), 'only a first reply counts');
    this.#answered.add(step);
    this.#answeredBlocks += isBlock(step);
  }

  checkDeadline(deadline) {
    if (this.#hasKey) assert.equal(deadline === Infinity, this.isDone());
  }

  isDone() {
    return this.#answered.has(970);
  }
}

test('an exchange ends with equal keys once the network heals', (t) => {
  forEachSeed(t, (weather, options) => {
    const client = new WatchedClient(options);
    weather.at(weather.pick(0, weather.below(weather.healsAt)), () => client.setKey());
    const recoveryMs = weather.run(client, (packet) => world.respond(packet));
    const { key, ticket, session } = client.finish();
    session.free();
    assert.deepEqual(world.openTicket(ticket), key);
    return recoveryMs;
  });
});

class WatchedSession {
  #waiting = [];
  #inFlight = new Map();
  #sent = new Map();
  #settled = 0;

  constructor(session) {
    this.session = session;
  }

  request(payload) {
    this.#waiting.push(payload);
  }

  cancel(slot) {
    this.session.cancel(slot);
    this.#settled += this.#inFlight.delete(slot);
  }

  next(now) {
    while (this.#waiting.length > 0 && this.#inFlight.size < core.sizes.requests) {
      const payload = this.#waiting.shift();
      const slot = this.session.submit(payload);
      assert.ok(!this.#inFlight.has(slot));
      this.#inFlight.set(slot, payload);
    }
    const { queries, deadline } = this.session.nextQueries(now * 1000, 1);
    if (queries.length === 0) return deadline / 1000;
    const [packet, routes] = [Buffer.from(queries[0].datagram), queries[0].routes];
    const nonce = packet.toString('hex', packet.length - 24);
    assert.ok(packet.equals(this.#sent.get(nonce) ?? packet), 'one nonce has one plaintext');
    this.#sent.set(nonce, packet);
    return { packet, routes };
  }

  receive(packet, now, route) {
    const answered = this.session.receive(packet, route, now * 1000);
    // The answer to a ping has no slot.
    if (answered?.slot === undefined) return;
    const { slot, status, payload } = answered;
    assert.equal(status, 0);
    assert.deepEqual(payload, this.#inFlight.get(slot), 'it is the right reply');
    this.#settled += this.#inFlight.delete(slot);
  }

  checkDeadline(deadline) {
    assert.equal(deadline === Infinity, this.#inFlight.size === 0);
  }

  isDone() {
    return this.#settled === REQUESTS;
  }
}

test('each request gets its own reply, once, when the network heals', (t) => {
  forEachSeed(t, (weather, options) => {
    const { session, ms } = world.exchange(options);
    const watched = new WatchedSession(session);
    weather.now = Math.ceil(ms);
    for (let i = 0; i < REQUESTS; i++) {
      const payload = new TextEncoder().encode(`request ${i} `.repeat(weather.below(80)));
      const at = weather.pick(0, weather.below(weather.healsAt), weather.healsAt);
      weather.at(at, () => watched.request(payload));
      if (i % 10 === 0) weather.at(at, () => watched.cancel(weather.below(core.sizes.requests)));
    }
    // Only the responder can tell a request from a ping.
    const ids = new Set();
    const recoveryMs = weather.run(watched, (packet) => {
      const { id } = world.responder.respond(packet) ?? {};
      if (id) ids.add(String(id));
      return world.respond(packet);
    });
    assert.ok(ids.size > 0 && ids.size <= REQUESTS, 'a resent request repeats its bytes');
    session.free();
    return recoveryMs;
  });
});
