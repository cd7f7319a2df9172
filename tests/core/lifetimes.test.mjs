// The lifetimes and thefts of docs/security.md. The thief has recorded all traffic, may have replayed
// any of it, and then reads the server's directory.
import assert from 'node:assert/strict';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { consumeOpening, generateClientKey } from '../support/internals.mjs';
import { hash, open } from '../peer/secretbox.mjs';
import { makeOpening } from '../stream/specification.mjs';
import * as keySpec from '../support/client-key-specification.mjs';
import { binary, output, temporaryFolder } from '../support/programs.mjs';
import { openSaved } from '../support/saved-session.mjs';
import * as spec from '../support/specification.mjs';
import { VirtualSession } from '../support/virtual-session.mjs';
import { FIRST_MINUTE, MINUTE, seedFrom, VirtualClient, World } from '../support/virtual.mjs';

const { STEPS } = spec;
const world = await World.create();
const { stateDir } = world;

/** An exchange just after a rotation, which gives its cookies their longest life. */
function exchange(server, clientKey) {
  server.pass(MINUTE - (server.serverMs % MINUTE));
  const started = server.serverMs;
  const trace = server.exchange({ seed: started, clientKey });
  const queries = Object.fromEntries(trace.queries.map(({ step, packet }) => [step, packet]));
  return {
    ...spec.openSessionCookie(server.stateDir, queries[STEPS.final]),
    queries,
    session: trace.session,
    finalReply: trace.replies.find(({ step }) => step === STEPS.final).packet,
    goTo: (ms) => server.pass(started + ms - server.serverMs),
  };
}

/** An anonymous exchange, with its keys and tickets. */
function record(server = world) {
  const recorded = exchange(server);
  const ticketsIn = (reply) => spec.fields(spec.openReply(reply, recorded.S), spec.FINAL_REPLY);
  const tickets = ticketsIn(recorded.finalReply);
  const keys = spec.hybridKeys(spec.masterInputs(server, recorded.queries), tickets);
  return { ...recorded, ...keys, tickets, ticketsIn };
}

/** Each thief gives a secret, or throws. All must succeed until `ms`, and none from then on. */
function assertLifetime({ goTo }, ms, ...thefts) {
  goTo(ms - 1);
  for (const [steal, secret] of thefts) assert.deepEqual(steal(), secret);
  goTo(ms);
  for (const [steal] of thefts) assert.throws(steal);
}

const inTicket = (ticket, folder = stateDir) => spec.openTicket(folder, ticket, 'hybrid ticket');
const inRequestTicket = (ticket, folder = stateDir) =>
  spec.openTicket(folder, ticket, 'hybrid request ticket');
const requestWith = (key, ticket, text) =>
  spec.makeRequest(key, ticket, seedFrom(text).subarray(0, 22), text);

/** Another machine with a copy of the directory. It does nothing until it is restarted. */
function copyOf(server) {
  const copy = Object.assign(new World(), server, { responder: undefined });
  copy.stateDir = join(temporaryFolder(), 'state');
  cpSync(server.stateDir, copy.stateDir, { recursive: true, verbatimSymlinks: true });
  return copy;
}

describe('a stolen server yields', () => {
  test('S for as long as it has the identity', () => {
    const { S, queries, goTo } = record();
    goTo(1440 * MINUTE);
    assert.ok(spec.openReply(world.respond(queries[STEPS.hello]), S), 'the hello gives S again');
  });

  test('E for 8 minutes, whatever is replayed', () => {
    const session = record();
    const { S, E, queries } = session;
    session.goTo(8 * MINUTE - 1);
    // Only block and piece replies hold C0.
    const echoed = [1, 953].map((step) => spec.openReply(world.respond(queries[step]), S));
    for (const reply of echoed)
      assert.deepEqual(reply.subarray(0, 81), queries[1].subarray(-105, -24), 'C0 is echoed');
    assertLifetime(session, 8 * MINUTE, [() => spec.openSessionCookie(stateDir, queries[1]).E, E]);
    for (const [step, query] of Object.entries(queries).slice(1))
      assert.equal(world.respond(query), undefined, `step ${step}`);
  });

  const firstKeys = ({ key, exporter, requestKey }, { ticket, requestTicket }) => [
    [() => inTicket(ticket).key, key],
    [() => inTicket(ticket).exporter, exporter],
    [() => inRequestTicket(requestTicket).key, requestKey],
  ];

  test("a session's first keys for 8 minutes", () => {
    const session = record();
    assertLifetime(session, 8 * MINUTE, ...firstKeys(session, session.tickets));
  });

  test('or for 15, with the ML-KEM secrets, if their steps were replayed', () => {
    const session = record();
    const { S, nonceBase, queries } = session;
    const { mlkemOneTime } = spec.masterInputs(world, queries);
    session.goTo(8 * MINUTE - 1);
    const tickets = session.ticketsIn(world.respond(queries[STEPS.final]));
    const cookie = spec.openReply(world.respond(queries[STEPS.oneTime]), S);
    function inCookie() {
      const key = spec.labelled('one-time ml-kem cookie', spec.cookieKeyFor(stateDir, cookie));
      const bound = spec.labelled('bound cookie', key, S, nonceBase);
      return open(cookie.subarray(24, -1), cookie.subarray(0, 24), bound).subarray(0, 32);
    }
    assertLifetime(session, 15 * MINUTE, ...firstKeys(session, tickets), [inCookie, mlkemOneTime]);
  });

  test('or for 11 from a replica whose clock is 3 minutes behind, and for ever from a stopped one', () => {
    const [replica, stopped] = [copyOf(world), copyOf(world)];
    const { key, tickets, goTo } = record();
    stopped.serverMs = world.serverMs;
    stopped.restartServer();
    function goBothTo(ms) {
      goTo(ms);
      replica.serverMs = world.serverMs - 3 * MINUTE;
      replica.restartServer();
    }
    const keyAt = (machine) => () => inTicket(tickets.ticket, machine.stateDir).key;
    assertLifetime({ goTo: goBothTo }, 11 * MINUTE, [keyAt(replica), key]);
    assert.deepEqual(keyAt(stopped)(), key);
  });

  test('a later request key, and the exporter, for 8 minutes from the answer with its ticket', () => {
    const session = record();
    let [key, ticket] = [session.requestKey, session.tickets.requestTicket];
    let request;
    for (const minute of [7, 14, 21]) {
      session.goTo(minute * MINUTE);
      request = requestWith(key, ticket, `minute ${minute}`);
      ({ ticket } = request.openAnswer(world.respond(request.packet)));
      key = spec.ratchet(key);
    }
    const last = requestWith(key, ticket, 'the last');
    session.goTo(29 * MINUTE - 1);
    const answer = world.respond(last.packet);
    assert.ok(!answer.includes(last.openAnswer(answer).ticket), 'a replay shows no newer ticket');
    assertLifetime(
      session,
      29 * MINUTE,
      [() => inRequestTicket(ticket).key, key],
      [() => inRequestTicket(ticket).exporter, session.exporter],
    );
    assert.equal(world.respond(last.packet), undefined);
  });

  test("a client's fingerprint for 15 minutes, if the final query was replayed", () => {
    const clientKey = generateClientKey(world.core, seedFrom('client key'));
    const { queries, S, goTo } = exchange(world, clientKey);
    goTo(8 * MINUTE - 1);
    const reply = spec.openReply(world.respond(queries[STEPS.final]), S);
    const { ticket } = spec.fields(reply, keySpec.FINAL_REPLY);
    const named = () =>
      keySpec.openTicket(stateDir, ticket, 'client ticket').client.toString('hex');
    goTo(15 * MINUTE - 1);
    assert.equal(named(), clientKey.fingerprint);
    goTo(15 * MINUTE);
    assert.notEqual(named(), clientKey.fingerprint);
  });
});

/** A request ticket that names `victim`, from the server's latest cookie key. */
function forge(bornMinutesAgo = 0) {
  const { ticket } = record().tickets;
  const [key, exporter, victim] = ['key', 'exporter', 'victim'].map(seedFrom);
  const birth = FIRST_MINUTE + Math.floor(world.serverMs / MINUTE) - bornMinutesAgo;
  const forged = keySpec.sealTicket(
    5,
    'client request ticket',
    spec.cookieKeyFor(stateDir, ticket),
    ticket.at(-1),
    spec.concat(key, exporter, spec.withBirth(hash(world.publicFile), birth), victim),
  );
  const { opening } = makeOpening(key, forged, seedFrom('opening'));
  return {
    victim: Buffer.from(victim).toString('hex'),
    inRequest: world.responder.respond(requestWith(key, forged, 'it is me').packet)?.caller,
    inStream: consumeOpening(world.core, opening, world.responder.view())?.clientFingerprint,
  };
}

test('whoever holds the cookie keys poses as any client, knowing only its fingerprint', () => {
  const { victim, inRequest, inStream } = forge();
  assert.deepEqual([inRequest, inStream], [victim, victim]);
});

test('a ticket is refused if its birth is over 70 minutes ago, or over 2 ahead', () => {
  for (const [age, isServed] of [
    [70, true],
    [71, false],
    [-2, true],
    [-3, false],
    [2 ** 24, false],
  ]) {
    const { victim, inRequest, inStream } = forge(age);
    const expected = isServed ? victim : undefined;
    assert.deepEqual([inRequest, inStream], [expected, expected], `${age} minutes`);
  }
});

test('a session that keeps making requests ends after 70 minutes', () => {
  const { requestKey, tickets, goTo } = record();
  let [key, ticket] = [requestKey, tickets.requestTicket];
  for (let minute = 7; minute <= 70; minute += 7) {
    goTo(minute * MINUTE);
    const { packet, openAnswer } = requestWith(key, ticket, 'still here');
    [key, ticket] = [spec.ratchet(key), openAnswer(world.respond(packet)).ticket];
  }
  const { packet } = requestWith(key, ticket, 'and now?');
  assert.ok(world.respond(packet));
  goTo(71 * MINUTE);
  assert.equal(world.respond(packet), undefined);
});

function save(session) {
  const dates = { started: 0, lastAnswer: 0 };
  const saved = Buffer.from(session.save(hash(world.publicFile), dates));
  const { requestKey, requestTicket } = openSaved(saved, seedFrom('client key'));
  return { saved, key: requestKey, ticket: requestTicket };
}

/** One request from the core's own client. Gives what the network carried. */
function carried(session, text) {
  const client = new VirtualSession(session);
  client.submit(Buffer.from(text), () => {});
  world.pass(1000);
  const { packet } = client.next(world.serverMs);
  const answer = world.respond(packet);
  assert.ok(client.receive(answer, world.serverMs));
  return { packet, answer };
}

test('a saved session, opened with the client key, acts as its client for 8 minutes, and then with each later key', () => {
  const clientKey = generateClientKey(world.core, seedFrom('client key'));
  const { session, goTo } = exchange(world, clientKey);
  const { key, ticket } = save(session);

  const thiefs = requestWith(key, ticket, 'it is me');
  goTo(8 * MINUTE - 1);
  assert.equal(world.responder.respond(thiefs.packet).caller, clientKey.fingerprint);
  const next = thiefs.openAnswer(world.respond(thiefs.packet)).ticket;
  goTo(8 * MINUTE);
  assert.equal(world.respond(thiefs.packet), undefined);
  // The client's next key is this one too.
  const later = requestWith(spec.ratchet(key), next, 'later');
  assert.equal(String(later.openAnswer(world.respond(later.packet)).payload), 'later');
});

test('read a day later, it opens the requests made after it, and neither earlier ones nor the client key', () => {
  const seed = seedFrom('client key');
  const { session, goTo } = exchange(world, generateClientKey(world.core, seed));
  const before = carried(session, 'before');
  const { saved, key } = save(session);
  const after = ['first', 'second'].map((text) => carried(session, text));
  goTo(1440 * MINUTE);

  function read({ packet, answer }, requestKey) {
    const { ticket, base } = spec.fields(packet.subarray(-178), { ticket: 154, base: 22 });
    return spec.makeRequest(requestKey, ticket, base, '').openAnswer(answer)?.payload.toString();
  }
  const readable = (each) => read(each, key) ?? read(each, spec.ratchet(key));
  assert.deepEqual([before, ...after].map(readable), [undefined, 'first', 'second']);
  const { mlkemSeed, x } = keySpec.expandKey(seed);
  for (const secret of [seed, mlkemSeed, x]) assert.ok(!saved.includes(secret.subarray(0, 16)));
});

test("a replayed request runs in its client's name, after the session is wiped", () => {
  const clientKey = generateClientKey(world.core, seedFrom('client key'));
  const { session } = exchange(world, clientKey);
  const { packet } = carried(session, 'open');
  session.free();
  assert.equal(world.responder.respond(packet).caller, clientKey.fingerprint);
});

test('retiring an identity stops its exchanges, its requests and its openings', async () => {
  const server = copyOf(world);
  server.restartServer();
  const { requestKey, tickets, queries } = record(server);
  const { packet } = requestWith(requestKey, tickets.requestTicket, 'still here');
  const { opening } = makeOpening(requestKey, tickets.requestTicket, seedFrom('opening'));
  const served = () =>
    [
      server.respond(queries[STEPS.hello]),
      server.respond(packet),
      consumeOpening(server.core, opening, server.responder.view()).id,
    ].map(Boolean);
  for (const [flags, isServed] of [
    [['--add'], true],
    [['--retire', world.serverKey.fingerprint], false],
  ]) {
    await output(binary('mctiny-master'), [...flags, server.stateDir]);
    server.pass(0);
    assert.deepEqual(served(), [isServed, isServed, isServed]);
  }
});

test('on a replayable server a recorded request runs again, out of order, until its own ticket expires', () => {
  const { requestKey, tickets, queries, ticketsIn, goTo } = record();
  const [unlock, lock] = ['open', 'locked'].map((text) =>
    requestWith(requestKey, tickets.requestTicket, text),
  );
  // The server echoes, so each answer shows what its handler was given.
  const handled = ({ packet, openAnswer }) => String(openAnswer(world.respond(packet)).payload);
  assert.deepEqual([unlock, lock].map(handled), ['open', 'locked']);
  goTo(8 * MINUTE - 1);
  assert.equal(handled(unlock), 'open');

  const { requestTicket } = ticketsIn(world.respond(queries[STEPS.final]));
  goTo(8 * MINUTE);
  assert.equal(world.respond(unlock.packet), undefined);
  const moved = Buffer.from(unlock.packet);
  moved.set(requestTicket, moved.length - 24 - requestTicket.length);
  assert.equal(world.respond(moved), undefined, 'a fresher ticket for the same key does not help');
});

test('an idle copy of a ratchet opens later sessions until a reseed, and then still poses as the server', async () => {
  const server = await World.create();
  const thief = copyOf(server);
  function stealKey({ tickets }) {
    thief.serverMs = server.serverMs;
    thief.restartServer();
    return inRequestTicket(tickets.requestTicket, thief.stateDir).key;
  }
  server.pass(30 * 1440 * MINUTE);
  const before = record(server);
  assert.deepEqual(stealKey(before), before.requestKey);

  server.reseed();
  const { packet } = requestWith(before.requestKey, before.tickets.requestTicket, 'still there?');
  assert.equal(server.respond(packet), undefined, 'a reseed ends every session');
  const after = record(server);
  assert.throws(() => stealKey(after));

  const client = new VirtualClient(server, { mode: 'hybrid' });
  thief.run(client);
  const { key, ticket } = client.finish();
  assert.deepEqual(thief.openTicket(ticket), key);
});
