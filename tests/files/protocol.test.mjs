// Tokens and recovery, on a virtual clock.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { sendingMs } from '../support/network.mjs';
import { World } from '../support/virtual.mjs';
import { BLOCK, CHUNK, storeOf } from './support.mjs';
import { fileServer, VirtualDownload, virtualDownload } from './virtual.mjs';

const store = await storeOf({});
const world = await World.create();
const { session } = world.exchange({ rtt: 117 });

/** A look-up from `address` at time 0, and the first read that follows it. */
function firstRead(respond, address, on = session) {
  const download = new VirtualDownload(world.core, on, CHUNK);
  const lookup = download.next(0).packet;
  const [notice] = respond(lookup, address, 0);
  download.receive(notice, 1);
  return { download, lookup, notice, read: download.next(1).packet };
}

test('a read brings its blocks only to the address of its token, and only for 30 seconds', (t) => {
  const respond = fileServer(t, world, store);
  const { lookup, read } = firstRead(respond, 'here');
  const lengths = (...args) => respond(...args).map(({ length }) => length);
  assert.deepEqual(lengths(read, 'here', 0), Array(16).fill(1232));
  assert.equal(lengths(read, 'here', 24_000).length, 16);
  for (const [address, ms] of [
    ['there', 0],
    ['here2', 0],
    ['', 0],
    ['here', 30_000],
    ['here', -30_000],
  ]) {
    assert.deepEqual(lengths(read, address, ms), [1232], `${address} at ${ms}`);
    assert.deepEqual(lengths(lookup, address, ms), [1232]);
  }
});

test("the token in a replayed look-up's notice is of no use where the look-up was made", (t) => {
  const respond = fileServer(t, world, store);
  const download = new VirtualDownload(world.core, session, CHUNK);
  const { packet } = download.next(0);
  respond(packet, 'victim', 0);
  download.receive(respond(packet, 'attacker', 0)[0], 1);
  const read = download.next(1).packet;
  assert.equal(respond(read, 'victim', 1).length, 1);
  assert.equal(respond(read, 'attacker', 1).length, 16);
});

test('replies are fresh, answer nothing, and count once and only unchanged', (t) => {
  const respond = fileServer(t, world, store);
  const { download, notice, read } = firstRead(respond, 'here');
  const [first, second] = [respond(read, 'here', 1), respond(read, 'here', 1)];
  const nonces = [...first, ...second].map((reply) =>
    Buffer.from(reply.subarray(-24)).toString('hex'),
  );
  assert.equal(new Set(nonces).size, 32);
  for (const reply of [notice, first[0]]) assert.deepEqual(respond(reply, 'here', 1), []);
  for (const at of [0, 16, 1199, 1200, 1208, 1230, 1231]) {
    const changed = (packet) => packet.with(at, packet[at] ^ 1);
    assert.equal(download.receive(changed(first[0]), 2), false, `byte ${at}`);
    assert.deepEqual(respond(changed(read), 'here', 1), []);
  }
  assert.deepEqual(
    [notice, first[0], first[0], second[0], second[1]].map((reply) => download.receive(reply, 2)),
    [false, true, false, false, true],
  );
  assert.equal(download.received, 2 * BLOCK);
});

test('a small file takes two round trips', (t) => {
  const respond = fileServer(t, world, store);
  const { ms, queries } = virtualDownload(world, session, respond, 16 * BLOCK, { rtt: 117 });
  assert.deepEqual([Math.round(ms), queries.length], [2 * 117, 2]);
});

test('it fills all kinds of paths, and wastes little', (t) => {
  const respond = fileServer(t, world, store);
  for (const [path, chunks, least] of [
    [{ rtt: 40, downMbps: 20, queue: 80 }, 30, 0.85],
    [{ rtt: 40, downMbps: 20, queue: 80, loss: 0.02 }, 30, 0.7],
    [{ rtt: 40, downMbps: 10, queue: 8 }, 12, 0.6],
    [{ rtt: 40, downMbps: 10, jitter: 10 }, 12, 0.75],
    [{ rtt: 300, downMbps: 0.25, queue: 250 }, 5, 0.9],
    [{ rtt: 40, downMbps: 10, mbps: 1 }, 12, 0.8],
    [{ rtt: 40, downMbps: 10, loss: 0.2 }, 4, 0.15],
    [{ rtt: 40, downMbps: 5, isDown: (ms) => ms > 2000 && ms < 4000 }, 20, 0.65],
    [{ isRelayed: true, rtt: 40, downMbps: 20, queue: 80 }, 30, 0.8],
    [{ isRelayed: true, rtt: 40, downMbps: 20, queue: 80, loss: 0.02 }, 30, 0.65],
    [{ isRelayed: true, rtt: 2, downMbps: 50, queue: 30 }, 30, 0.8],
    [{ isRelayed: true, rtt: 300, downMbps: 0.25, queue: 250 }, 5, 0.9],
  ]) {
    const { isDone, ms, sent } = virtualDownload(world, session, respond, chunks * CHUNK, path);
    const blocks = chunks * Math.ceil(CHUNK / BLOCK);
    const share = (blocks * sendingMs(path.downMbps, 1232)) / ms;
    const about = `${JSON.stringify(path)}: ${share.toFixed(2)} of the link, ${sent} for ${blocks}`;
    t.diagnostic(about);
    assert.ok(isDone && share >= least && sent < (1.3 * blocks) / (1 - (path.loss ?? 0)), about);
  }
});

test("through a relay, the hosts' own delay keeps neither the window nor the messages small", (t) => {
  const respond = fileServer(t, world, store);
  const chunks = 60;
  const path = { isRelayed: true, rtt: 1, downMbps: 400, hostDelay: (ms) => (ms < 2 ? 0 : 8) };
  const { ms, queries } = virtualDownload(world, session, respond, chunks * CHUNK, path);
  const share = (chunks * Math.ceil(CHUNK / BLOCK) * sendingMs(path.downMbps, 1232)) / ms;
  const readsPerMessage = queries.length / new Set(queries.map(({ at }) => at)).size;
  const about = `${share.toFixed(2)} of the link, ${readsPerMessage.toFixed(1)} reads at once`;
  t.diagnostic(about);
  assert.ok(share > 0.8 && readsPerMessage > 3, about);
});
