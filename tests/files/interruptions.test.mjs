// A download outlives its server, its address, its ticket and its version, and uses every replica.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, rmSync } from 'node:fs';
import { describe, test } from 'node:test';
import { startTestServer } from 'mctiny/testing';
import { CLIENT, freshState, until, watchServer } from '../support/harness.mjs';
import { openProxy } from '../support/proxy.mjs';
import {
  assertSame,
  bytesOf,
  CHUNK,
  clientOf,
  flipByte,
  noise,
  objectPath,
  readSlowly,
  storeOf,
} from './support.mjs';

const CONTENT = noise(24 * CHUNK + 5);
const store = await storeOf({ file: CONTENT });
const SENT = 'file_queries_total{outcome="sent"}';
const isRead = (query) => query.at(-2) === 0 && query.at(-1) === 196;

function copyOfStore(name) {
  cpSync(store, `${store}-${name}`, { recursive: true });
  return `${store}-${name}`;
}

/** A server behind a proxy, which holds back all else while it calls `interrupt` after every few reads. */
async function interrupted(t, { cookieKeys, times, interrupt }) {
  const state = await freshState(cookieKeys);
  const start = () => watchServer(t, state.stateDir, { flags: ['--files', store] });
  const scene = { state, server: await start(), done: 0 };
  let [blocks, isBusy] = [0, false];
  scene.restart = async () => {
    await scene.server.stop('SIGKILL');
    scene.server = await start();
  };
  scene.proxy = await openProxy(t, () => !isBusy && scene.server.port, {
    keepQueries: false,
    onReply(reply) {
      if (reply.length !== 1232 || isBusy || scene.done === times || ++blocks % 200 !== 0) return;
      isBusy = true;
      void Promise.resolve(scene)
        .then(interrupt)
        .then(() => ([isBusy, scene.done] = [false, scene.done + 1]));
    },
  });
  return scene;
}

describe('a download', { concurrency: true }, () => {
  for (const cookieKeys of ['memory', 'directory']) {
    test(`goes on through ten kills of a server in ${cookieKeys} mode`, async (t) => {
      const interrupt = ({ restart }) => restart();
      const scene = await interrupted(t, { cookieKeys, times: 10, interrupt });
      const client = await clientOf(t, scene.proxy.url, scene.state);
      assertSame(await bytesOf(client.download('/file')), CONTENT);
      assert.equal(scene.done, 10);
    });
  }

  test('by mctiny-client goes on through kills too', async (t) => {
    const interrupt = ({ restart }) => restart();
    const scene = await interrupted(t, { cookieKeys: 'memory', times: 3, interrupt });
    const address = ['127.0.0.1', String(scene.proxy.port)];
    const args = [scene.state.publicKeyPath, ...address, '--get', 'file', '--timeout', '120'];
    const child = spawn(CLIENT, args, { stdio: ['ignore', 'pipe', 'inherit'] });
    const [chunks, [status]] = await Promise.all([child.stdout.toArray(), once(child, 'exit')]);
    assertSame(Buffer.concat(chunks), CONTENT);
    assert.deepEqual([status, scene.done], [0, 3]);
  });

  test('follows its client to new addresses', async (t) => {
    const interrupt = ({ proxy }) => proxy.rebind();
    const scene = await interrupted(t, { cookieKeys: 'memory', times: 5, interrupt });
    const client = await clientOf(t, scene.proxy.url, scene.state);
    assertSame(await bytesOf(client.download('/file')), CONTENT);
    assert.equal(scene.done, 5);
  });

  test('keeps its version through a new one and an expired ticket', async (t) => {
    const own = copyOfStore('versions');
    const server = await startTestServer({ files: own });
    t.after(server.close);
    const client = await clientOf(t, server.url, server);
    const [unread, begun] = [await client.download('/file'), await client.download('/file')];
    const bytes = await readSlowly(begun, async (index) => {
      if (index > 0) return;
      await storeOf({ file: 'the next version' }, own);
      assert.equal(await (await client.download('/file')).text(), 'the next version');
      for (let i = 0; i < 9; i++) await server.rotate();
    });
    assertSame(bytes, CONTENT);
    assertSame(await bytesOf(unread), CONTENT);
  });

  test('survives loss, duplicates and reordering', async (t) => {
    const state = await freshState();
    const server = await watchServer(t, state.stateDir, { flags: ['--files', store] });
    let count = 0;
    const delays = () =>
      ++count % 19 === 0 ? [] : count % 23 === 0 ? [0, 3] : [(count % 7 === 0) * 2];
    const proxy = await openProxy(t, server.port, { delays, keepQueries: false });
    const client = await clientOf(t, proxy.url, state);
    const response = client.download('/file', { headers: { range: `bytes=-${4 * CHUNK}` } });
    assertSame(await bytesOf(response), CONTENT.subarray(-4 * CHUNK));
  });

  test('times out if its server never comes back', async (t) => {
    const state = await freshState();
    const server = await watchServer(t, state.stateDir, { flags: ['--files', store] });
    const patient = await clientOf(t, `udp://127.0.0.1:${server.port}`, state);
    const resume = await patient.save();
    await server.stop('SIGKILL');
    const options = { resume, timeoutMs: 1000 };
    const client = await clientOf(t, `udp://127.0.0.1:${server.port}`, state, options);
    await assert.rejects(client.download('/file'), { code: 'TIMEOUT', message: /127\.0\.0\.1/ });
  });
});

/** Servers of one identity. In memory mode, each has cookie keys of its own. */
async function replicasOf(t, stores, cookieKeys = 'memory') {
  const state = await freshState(cookieKeys);
  const flagsOf = (each) => ({ flags: ['--files', each] });
  const servers = await Promise.all(stores.map((s) => watchServer(t, state.stateDir, flagsOf(s))));
  return { state, servers };
}

describe('with replicas, a download', { concurrency: true }, () => {
  for (const cookieKeys of ['memory', 'directory']) {
    test(`uses them at once in ${cookieKeys} mode, and finishes when one dies`, async (t) => {
      const { state, servers } = await replicasOf(t, [store, store], cookieKeys);
      // Neither gets far until the other has begun. Then the first to have begun falls silent.
      const reads = [0, 0];
      let leader;
      const admit = (i) => (query) => {
        if (!isRead(query)) return true;
        leader ??= i;
        if (i === leader && reads[1 - i] > 10) return false;
        return (reads[i] < 20 || reads[1 - i] > 0) && ++reads[i];
      };
      const proxies = await Promise.all(
        servers.map(({ port }, i) => openProxy(t, port, { admit: admit(i), keepQueries: false })),
      );
      const client = await clientOf(
        t,
        proxies.map(({ url }) => url),
        state,
      );
      assertSame(await bytesOf(client.download('/file')), CONTENT);
      for (const server of servers) await until(async () => (await server.metric(SENT)) > 0);
    });
  }

  test('makes a whole file of two copies that are damaged in different chunks', async (t) => {
    const stores = ['even-damaged', 'odd-damaged'].map(copyOfStore);
    for (let chunk = 0; chunk * CHUNK < CONTENT.length; chunk++)
      flipByte(objectPath(stores[chunk % 2], CONTENT), chunk * CHUNK);
    const { state, servers } = await replicasOf(t, stores);
    const urls = servers.map(({ port }) => `udp://127.0.0.1:${port}`);
    const client = await clientOf(t, urls, state);
    assertSame(await bytesOf(client.download('/file')), CONTENT);
  });

  test('gets round one that lacks the version, and one whose copy is damaged', async (t) => {
    const stores = ['lacking', 'first-damaged', 'second-damaged'].map(copyOfStore);
    rmSync(objectPath(stores[0], CONTENT));
    flipByte(objectPath(stores[1], CONTENT), 5);
    flipByte(objectPath(stores[2], CONTENT), CHUNK + 5);
    const { state, servers } = await replicasOf(t, stores);
    const urls = servers.map(({ port }) => `udp://127.0.0.1:${port}`);
    const client = await clientOf(t, urls, state);
    const ask = (range) => bytesOf(client.download('/file', { headers: { range } }));
    assertSame(await ask('bytes=0-9'), CONTENT.subarray(0, 10));
    assertSame(await ask(`bytes=${CHUNK}-${CHUNK + 9}`), CONTENT.subarray(CHUNK, CHUNK + 10));

    flipByte(objectPath(stores[2], CONTENT), 5);
    await assert.rejects(ask('bytes=0-9'), { code: 'FILE_UNAVAILABLE' });
  });
});
