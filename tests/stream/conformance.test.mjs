// The core against independent code, which also plays a client that holds the keys and breaks the rules.
import assert from 'node:assert/strict';
import { EventEmitter, on } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect as connectTcp } from 'node:net';
import { join } from 'node:path';
import { getDefaultHighWaterMark } from 'node:stream';
import { describe, test } from 'node:test';
import { StreamState } from '../support/internals.mjs';
import { ROOT } from '../support/programs.mjs';
import { concat, labelled, ratchet } from '../support/specification.mjs';
import { ENGINES, World } from '../support/virtual.mjs';
import {
  CONTROL,
  control,
  frame,
  makeOpening,
  position,
  REKEY,
  Secretstream,
  service,
  STATUS,
} from './specification.mjs';
import { FRAME, framer, MIB, noise, outcomeOf, setUp, until } from './support.mjs';

function vectorsOf(page) {
  const [, block] = readFileSync(join(ROOT, 'docs', page), 'utf8')
    .split('# Test vectors')[1]
    .split('```');
  const lines = block.replace(/\n +/g, '').matchAll(/^(\w+) +([\da-f]+)$/gm);
  return Object.fromEntries([...lines].map(([, name, hex]) => [name, Buffer.from(hex, 'hex')]));
}

const inHex = (vectors) =>
  Object.fromEntries(
    Object.entries(vectors).map(([name, bytes]) => [name, Buffer.from(bytes).toString('hex')]),
  );

for (const engine of ENGINES) {
  test(`${engine}: the core's client and independent code both give the test vectors`, async () => {
    const { requestKey, requestTicket } = vectorsOf('protocol.md');
    const documented = vectorsOf('streams.md');
    const { seed, coins, challenge } = documented;
    const { opening, mac, chain, ...peer } = makeOpening(requestKey, requestTicket, seed);
    const acceptance = peer.makeAcceptance(coins, requestTicket);
    const { secret, acceptanceKey, clientKey, serverKey, attachmentKey, id } =
      peer.openAcceptance(acceptance);
    const sender = new Secretstream(clientKey);
    const records = {
      firstRecord: sender.seal(CONTROL, control(STATUS.ok)),
      dataRecord: sender.seal(REKEY, Buffer.from('hello')),
      closeRecord: sender.seal(CONTROL, control(STATUS.close)),
      claim: position('claim', attachmentKey, challenge, 1, 0),
    };
    const keys = { mac, chain, secret, acceptanceKey, clientKey, serverKey, attachmentKey, id };
    assert.deepEqual(inHex({ seed, coins, challenge, ...keys, ...records }), inHex(documented));

    const world = await World.create(engine);
    const { core } = world;
    const { session } = world.exchange();
    core.seed = () => Uint8Array.from(seed);
    const ours = session.createOpening();
    assert.ok(opening.equals(ours.frame));
    const stream = new StreamState(core);
    assert.equal(typeof stream.consumeAcceptance(ours, acceptance, 0), 'object');
    const room = Buffer.alloc(21 + 5);
    const made = {
      firstRecord: stream.createControlRecord('OK', 59_999_999),
      dataRecord: stream.createDataRecord(room, Buffer.from('hello'), 60_000_000) && room,
      closeRecord: stream.createControlRecord('CLOSE', 119_999_999),
      claim: stream.createClaim(challenge),
    };
    assert.deepEqual(inHex(made), inHex(records));
    assert.ok(frame(FRAME.reattachment, [1], id).equals(stream.createReattachment()));
  });
}

function dial(t, port) {
  const socket = connectTcp({ port, host: '127.0.0.1', noDelay: true }).on('error', () => {});
  const emitter = new EventEmitter();
  const frames = on(emitter, 'frame');
  socket.on(
    'data',
    framer((each) => emitter.emit('frame', each)),
  );
  t.after(() => socket.destroy());
  const next = async () => (await frames.next()).value[0];
  return { socket, next, ask: (bytes) => (socket.write(bytes), next()) };
}

/** In McEliece mode the first request key and ticket follow from what a session shows. */
async function setUpByHand(t, options) {
  const context = await setUp(t, {
    requireHybrid: false,
    client: { mode: 'mceliece' },
    ...options,
  });
  const { session, server } = context;
  const requestKey = labelled('request key', session.key);
  const ticket = concat([0], session.ticket, Buffer.alloc(138 - 72));
  let seeds = 0;
  async function open(key = requestKey, withTicket = ticket, version = 1) {
    const { opening, openAcceptance } = makeOpening(key, withTicket, noise(seeds++, 32), version);
    const wire = dial(t, server.port);
    const keys = openAcceptance(await wire.ask(opening));
    const [sender, receiver] = [keys.clientKey, keys.serverKey].map(
      (each) => new Secretstream(each),
    );
    const send = (tag, message) => wire.socket.write(sender.seal(tag, Buffer.from(message)));
    return {
      ...keys,
      wire,
      sender,
      receiver,
      send,
      receive: async () => receiver.open(await wire.next()),
    };
  }
  return {
    ...context,
    requestKey,
    ticket,
    open,
    openForService: () => open(requestKey, ticket, 2),
  };
}

for (const engine of ENGINES) {
  test(`${engine}: independent code opens, rekeys, reattaches and renews at the server`, async (t) => {
    const { open, requestKey, server } = await setUpByHand(t, { engine });
    const stream = await open();
    assert.equal(stream.status, STATUS.ok);
    stream.send(CONTROL, control(STATUS.ok));
    stream.send(REKEY, 'before');
    const echoed = await stream.wire.next();
    assert.equal(stream.receiver.open(echoed).message.toString(), 'before');

    const wire = dial(t, server.port);
    const challenge = (await wire.ask(frame(FRAME.reattachment, [1], stream.id))).subarray(4);
    const grant = await wire.ask(position('claim', stream.attachmentKey, challenge, 1, 0));
    assert.deepEqual(grant, position('grant', stream.attachmentKey, challenge, 1, 38 + 27));
    assert.deepEqual(await wire.next(), echoed, 'the same ciphertext is resent');
    assert.deepEqual(
      stream.receiver.open(await wire.next()).message,
      control(STATUS.ok, 38 + 27, 6 + 256),
    );
    const again = await wire.ask(stream.sender.seal(0, Buffer.from('after')));
    assert.equal(stream.receiver.open(again).message.toString(), 'after');

    assert.equal((await open(ratchet(requestKey), stream.nextTicket)).status, STATUS.ok);
  });
}

test('in version 2, no handler runs until the service is named, allowed and confirmed', async (t) => {
  const { openForService, sockets, stats } = await setUpByHand(t, {
    services: { db: ['*'], ssh: [] },
  });
  const [db, ssh] = [await openForService(), await openForService()];
  for (const { send, receive } of [db, ssh]) {
    send(CONTROL, control(STATUS.ok));
    send(CONTROL, control(STATUS.ok));
    assert.equal((await receive()).tag, CONTROL);
  }
  assert.deepEqual([stats().open, sockets.length], [2, 0]);

  async function next({ receive }) {
    const { tag, message } = await receive();
    return tag === CONTROL && message[0] === STATUS.ok ? next({ receive }) : message;
  }
  ssh.send(0, service('ssh'));
  ssh.send(0, 'unwanted');
  assert.equal((await next(ssh))[0], STATUS.forbidden);
  db.send(0, service('db'));
  db.send(0, 'query');
  assert.deepEqual([await next(db), String(await next(db))], [service('db'), 'query']);
  assert.deepEqual(
    sockets.map((socket) => socket.service),
    ['db'],
  );
});

test('in version 2, anything else in place of a service record is a breach', async (t) => {
  const { openForService, sockets } = await setUpByHand(t);
  const names = ['d b', 'db\n', 'db\0x', '\x7f', '\xe9'].map((name) => [0, service(name)]);
  const others = [
    [0, 'db'],
    [0, Buffer.alloc(65)],
    [CONTROL, control(STATUS.close)],
  ];
  for (const record of [...names, ...others]) {
    const { send, receive } = await openForService();
    send(CONTROL, control(STATUS.ok));
    send(...record);
    while ((await receive()).message[0] !== STATUS.damaged);
  }
  assert.equal(sockets.length, 0);
});

test('a replayed opening gets other keys, and the next ticket never shows', async (t) => {
  const { requestKey, ticket, server } = await setUpByHand(t);
  const { opening, openAcceptance } = makeOpening(requestKey, ticket, noise('seed', 32));
  const answers = [
    await dial(t, server.port).ask(opening),
    await dial(t, server.port).ask(opening),
  ];
  const [first, second] = answers.map(openAcceptance);
  assert.notDeepEqual(first.clientKey, second.clientKey);
  assert.ok(!answers[0].includes(first.nextTicket.subarray(1, 17)));
});

test('a later version is told that it is unknown, whatever its length', async (t) => {
  const { server } = await setUp(t, { requireHybrid: false });
  for (const [type, version] of [
    [FRAME.opening, 3],
    [FRAME.reattachment, 2],
  ]) {
    const answer = await dial(t, server.port).ask(frame(type, [version], Buffer.alloc(3000)));
    assert.deepEqual(answer, frame(FRAME.refusal, [STATUS.version]));
  }
});

test('a claim that was held back, reflected or out of range does not take the stream', async (t) => {
  const { open, server, stats } = await setUpByHand(t);
  const { id, attachmentKey, send } = await open();
  send(CONTROL, control(STATUS.ok));
  async function challenged() {
    const wire = dial(t, server.port);
    const challenge = (await wire.ask(frame(FRAME.reattachment, [1], id))).subarray(4);
    return (kind, attempt, received) =>
      wire.ask(position(kind, attachmentKey, challenge, attempt, received));
  }
  const [early, late] = [await challenged(), await challenged()];
  assert.equal((await late('claim', 2, 0))[0], 7);
  const refusal = frame(FRAME.refusal, [STATUS.damaged]);
  assert.deepEqual(await early('claim', 1, 0), refusal);
  assert.deepEqual(await (await challenged())('grant', 3, 0), refusal);
  assert.deepEqual(await (await challenged())('claim', 3, 10_000), refusal);
  assert.equal(stats().reattached, 1);
});

describe('a client with the keys is reset if it sends', () => {
  const BREACHES = {
    'more than the window': (send) => {
      for (let i = 0; i < (2 * MIB) / 65_536 + 3; i++) send(0, Buffer.alloc(65_536));
    },
    'more tiny records than the window': (send) => {
      for (let i = 0; i < (2 * MIB) / 256 + getDefaultHighWaterMark(false); i++) send(0, 'x');
    },
    'an empty record': (send) => send(0, ''),
    'a short control record': (send) => send(CONTROL, [0]),
    'data after its close': (send) => (send(CONTROL, control(STATUS.close)), send(0, 'more')),
    'two closes': (send) => [1, 2].forEach(() => send(CONTROL, control(STATUS.close))),
    '"finished" without a close': (send) => send(CONTROL, control(STATUS.finished)),
    'an acknowledgement of what was never sent': (send) => send(CONTROL, control(STATUS.ok, 1)),
    'credit for what was never sent': (send) => send(CONTROL, control(STATUS.ok, 0, 1)),
  };
  for (const [name, breach] of Object.entries(BREACHES)) {
    test(name, async (t) => {
      const { open, sockets } = await setUpByHand(t, { onStream() {} });
      const { send, receive } = await open();
      send(CONTROL, control(STATUS.ok));
      breach(send);
      while ((await receive()).message[0] !== STATUS.damaged);
      // The error follows the data that came before it.
      await until(() => sockets[0].resume().errored);
      assert.equal(sockets[0].errored.reason, 'DAMAGED');
    });
  }

  test('a large record first', async (t) => {
    const { open, sockets } = await setUpByHand(t);
    const { send, receive } = await open();
    send(0, Buffer.alloc(5000));
    assert.equal((await receive()).message[0], STATUS.damaged);
    assert.equal(sockets.length, 0);
  });

  test('acknowledgements of records that it does not read', async (t) => {
    const { open, sockets } = await setUpByHand(t, { onStream() {} });
    const { send, wire } = await open();
    wire.socket.pause();
    send(CONTROL, control(STATUS.ok));
    await until(() => sockets.length === 1);
    const outcome = outcomeOf(sockets[0]);
    for (let records = 16; !sockets[0].destroyed; records += 16) {
      assert.ok(records < 1024, 'the server has buffered 64 MiB');
      await new Promise((resolve) => sockets[0].write(Buffer.alloc(MIB), resolve));
      send(CONTROL, control(STATUS.ok, records * (65_536 + 21), records * (65_536 + 256)));
    }
    assert.equal((await outcome).ending.reason, 'DAMAGED');
  });
});
