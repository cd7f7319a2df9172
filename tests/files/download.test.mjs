// `client.download`, against each kind of server and by each way.
import assert from 'node:assert/strict';
import { existsSync, renameSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { generateClientKey } from 'mctiny';
import { publish, serve } from 'mctiny/server';
import { startTestServer } from 'mctiny/testing';
import { makeIdentity, startRelay, startServer, temporaryFolder } from '../support/programs.mjs';
import { until } from '../support/until.mjs';
import {
  addSparseFile,
  assertSame,
  BLOCK,
  bytesOf,
  CHUNK,
  clientOf,
  digestsOf,
  flipByte,
  noise,
  objectPath,
  readSlowly,
  recordPath,
  sha256,
  storeOf,
} from './support.mjs';

const SIZES = [0, 1, BLOCK - 1, BLOCK, BLOCK + 1, 16 * BLOCK, CHUNK, CHUNK + 1, 5 * CHUNK + 77];
const BIG = noise(5 * CHUNK + 77);
const NAMES = [
  'with space.txt',
  'a..b',
  '100%41?#.txt',
  'caf\u00e9',
  'dir/nai\u0308ve/\u65e5\u672c',
];
const FILES = {
  ...Object.fromEntries(SIZES.map((size) => [`size/${size}`, noise(size)])),
  ...Object.fromEntries(NAMES.map((name) => [name, name])),
  'index.html': '<p>hello',
  '.secret': 'left out',
};

let identity, store, server;
before(async () => {
  [identity, store] = await Promise.all([makeIdentity(), storeOf(FILES)]);
  server = await startServer(identity.stateDir, { flags: ['--files', store] });
});
after(() => server?.stop());

async function testServer(t, options) {
  const started = await startTestServer(options);
  t.after(started.close);
  return started;
}

async function assertServesAll(client) {
  await Promise.all(
    SIZES.map(async (size) => {
      const response = await client.download(`/size/${size}`);
      assert.equal(response.status, 200);
      assert.equal(response.headers.get('content-length'), String(size));
      assert.equal(response.headers.get('etag'), `"${sha256(noise(size))}"`);
      assertSame(await bytesOf(response), noise(size));
    }),
  );
  assert.equal((await client.download('/none')).status, 404);
}

for (const engine of ['native', 'wasm']) {
  test(`a ${engine} client gets files of every size from mctiny-server`, async (t) => {
    await assertServesAll(await clientOf(t, server.url, identity, { engine }));
  });

  test(`serve() on ${engine} serves them over UDP and on the app's port`, async (t) => {
    const served = await testServer(t, { engine, files: store });
    await assertServesAll(await clientOf(t, served.url, served));
    await assertServesAll(await clientOf(t, served.relayUrl, served));
  });

  test(`serve() on ${engine} asks its clients at every look-up and read`, async (t) => {
    const [alice, mallory] = await Promise.all([generateClientKey(), generateClientKey()]);
    const names = new Map([[alice.fingerprint, 'alice']]);
    const events = [];
    const served = await testServer(t, {
      engine,
      files: store,
      clients: (fingerprint) => names.get(fingerprint),
      onEvent: ({ type, via }) => events.push(`${type} ${via}`),
    });
    const refused = { code: 'NOT_AUTHORIZED' };
    for (const options of [{}, { clientKey: mallory }])
      await assert.rejects((await clientOf(t, served.url, served, options)).download('/'), refused);

    const client = await clientOf(t, served.url, served, { clientKey: alice });
    await assertServesAll(client);
    const begun = await client.download('/index.html');
    names.clear();
    await assert.rejects(begun.text(), refused);
    await until(() => events.includes('admitted download') && events.includes('refused download'));
  });

  test(`serve() on ${engine} counts its files, and reports damage`, async (t) => {
    const own = await storeOf({ good: 'good', cut: 'cut short' });
    truncateSync(objectPath(own, 'cut short'), 3);
    const errors = [];
    const { stateDir } = identity;
    const served = await serve({ stateDir, engine, files: own, onError: (e) => errors.push(e) });
    t.after(() => served.close());
    const client = await clientOf(t, `udp://127.0.0.1:${served.port}`, identity);
    assert.equal(await (await client.download('/good')).text(), 'good');
    await assert.rejects(bytesOf(client.download('/cut')), { reason: 'DAMAGED' });
    await until(() => errors.length > 0 && served.stats().files.queries.damaged > 0);
    assert.equal(errors[0].code, 'FILE_STORE');
    assert.match(errors[0].message, /objects.*cut short or damaged/);
    assert.match(served.metrics(), /^mctiny_file_queries_total\{outcome="sent"\} [1-9]/m);
    assert.match(served.metrics(), /^mctiny_file_bytes_total [1-9]/m);
  });

  test(`serve() on ${engine} refuses what is not a store of this version`, async () => {
    const [{ stateDir }, folder] = [identity, temporaryFolder()];
    await assert.rejects(serve({ stateDir, engine, files: folder }), {
      code: 'FILE_STORE',
      message: /not a file store; make one with: mctiny publish/,
    });
    writeFileSync(join(folder, 'mctiny-store'), 'mctiny file store 2\n');
    await assert.rejects(serve({ stateDir, engine, files: folder }), /a later version/);
  });
}

test('files come through the relay', async (t) => {
  const relay = await startRelay(server.port);
  t.after(() => relay.stop('SIGKILL'));
  await assertServesAll(await clientOf(t, relay.url, identity));
});

test('with one client', async (t) => {
  const client = await clientOf(t, server.url, identity);
  const path = `/size/${BIG.length}`;
  const etag = `"${sha256(BIG)}"`;
  const ask = (headers) => client.download(path, { headers });

  await t.test('a path is literal, in either normal form', async () => {
    for (const name of NAMES)
      for (const asked of [name, `/${name.normalize('NFC')}`, `/${name.normalize('NFD')}`])
        assert.equal(await (await client.download(asked)).text(), name);
    const strays = ['/..', '/../mctiny-store', '/dir/../index.html', '/.secret', '/dir', '//'];
    for (const asked of [...strays, '/with%20space.txt', `/${'x'.repeat(100_000)}`, '/a\0'])
      assert.equal((await client.download(asked)).status, 404, asked.slice(0, 40));
  });

  await t.test('a file has its type, and a folder a listing', async () => {
    const { headers, body } = await client.download('/index.html', { method: 'HEAD' });
    assert.match(headers.get('content-type'), /^text\/html/);
    assert.deepEqual([headers.get('content-length'), body], ['8', null]);
    assert.deepEqual(await (await client.download('/dir/')).json(), [{ name: 'na\u00efve/' }]);
  });

  await t.test('a range gives those bytes', async () => {
    const size = BIG.length;
    for (const [range, start, end] of [
      ['0-0', 0, 1],
      [`${CHUNK - 1}-${CHUNK}`, CHUNK - 1, CHUNK + 1],
      [`${CHUNK}-${2 * CHUNK - 1}`, CHUNK, 2 * CHUNK],
      ['1000000-', 1_000_000, size],
      ['-100', size - 100, size],
      ['-99999999999', 0, size],
      [`${size - 1}-${10 ** 20}`, size - 1, size],
    ]) {
      const response = await ask({ range: `bytes=${range}` });
      assert.equal(response.status, 206, range);
      assert.equal(response.headers.get('content-range'), `bytes ${start}-${end - 1}/${size}`);
      assertSame(await bytesOf(response), BIG.subarray(start, end), range);
    }
    for (const range of [`bytes=${size}-`, 'bytes=-0']) {
      const { status, headers } = await ask({ range });
      assert.deepEqual([status, headers.get('content-range')], [416, `bytes */${size}`]);
    }
    for (const range of ['bytes=5-2', 'bytes=0-1,5-6', 'lines=1-2', 'bytes=-'])
      assert.equal((await ask({ range })).status, 200, range);
  });

  await t.test('conditions name a version', async () => {
    for (const [headers, status] of [
      [{ 'if-none-match': `"old", W/${etag}` }, 304],
      [{ 'if-none-match': '"old"' }, 200],
      [{ 'if-match': etag }, 200],
      [{ 'if-match': '"old"' }, 412],
      [{ range: 'bytes=1-', 'if-range': etag }, 206],
      [{ range: 'bytes=1-', 'if-range': '"old"' }, 200],
    ])
      assert.equal((await ask(headers)).status, status, JSON.stringify(headers));
  });

  await t.test('offsets pass 4 GiB', async () => {
    const chunks = 2 ** 32 / CHUNK + 1;
    addSparseFile(store, '/huge', chunks, Buffer.from('the end'));
    const response = await client.download('/huge', { headers: { range: 'bytes=-9' } });
    const size = chunks * CHUNK + 7;
    assert.equal(response.headers.get('content-range'), `bytes ${size - 9}-${size - 1}/${size}`);
    assert.equal(await response.text(), '\0\0the end');
  });

  await t.test('hundreds of downloads at once take turns', async () => {
    const all = Array.from({ length: 300 }, () => bytesOf(client.download('/size/1185')));
    for (const bytes of await Promise.all(all)) assertSame(bytes, noise(1185));
  });

  await t.test('mistakes are named', async () => {
    const invalid = { code: 'INVALID_ARGUMENT' };
    for (const bad of [undefined, '', 7, '/\ud800', new URL('udp://a/b')])
      await assert.rejects(client.download(bad), invalid);
    for (const init of [{ method: 'PUT' }, { header: {} }, { headers: { 'a b': '' } }])
      await assert.rejects(client.download('/', init), invalid);
  });

  await t.test('an abort and a close are errors, wherever they come', async () => {
    const aborted = { code: 'ABORTED' };
    await assert.rejects(client.download(path, { signal: AbortSignal.abort() }), aborted);
    for (const chunksFirst of [0, 1]) {
      const controller = new AbortController();
      const reader = (await client.download(path, { signal: controller.signal })).body.getReader();
      if (chunksFirst) await reader.read();
      controller.abort();
      await assert.rejects(reader.read(), aborted);
    }
    const unread = await client.download(path);
    await assert.rejects(
      readSlowly(await client.download(path), () => client.close()),
      { code: 'CLOSED' },
    );
    await assert.rejects(unread.arrayBuffer(), { code: 'CLOSED' });
    await assert.rejects(client.download(path), { code: 'CLOSED' });
  });
});

test('a reader that stalls stops the asking', async (t) => {
  const own = await storeOf({});
  addSparseFile(own, '/large', 400, Buffer.from('end'));
  const served = await serve({ stateDir: identity.stateDir, files: own });
  t.after(() => served.close());
  const client = await clientOf(t, `udp://127.0.0.1:${served.port}`, identity);
  const reader = (await client.download('/large')).body.getReader();
  await reader.read();
  // Other downloads take turns with it, so by their end it has asked for all that it will.
  for (let i = 0; i < 80; i++)
    await bytesOf(client.download('/large', { headers: { range: 'bytes=-1' } }));
  assert.ok(served.stats().files.sentBytes < 100 * CHUNK, `${served.stats().files.sentBytes}`);
  for (let i = 0; i < 70; i++) assert.equal((await reader.read()).value.length, CHUNK);
  await reader.cancel();
});

test('damage is an error, and no wrong byte is given out', async (t) => {
  const contents = Array.from({ length: 8 }, (_, seed) => noise(3 * CHUNK, seed + 1));
  const own = await storeOf({ ...contents, small: 'small' });
  const damages = [
    ['DAMAGED', (content) => flipByte(objectPath(own, content), 2 * CHUNK + 5)],
    ['DAMAGED', (content) => truncateSync(objectPath(own, content), 2 * CHUNK)],
    ['DAMAGED', (content) => truncateSync(objectPath(own, content), 3 * CHUNK - 1)],
    ['DAMAGED', (content) => flipByte(objectPath(own, digestsOf(content)), 0)],
    ['DAMAGED', (_, path) => truncateSync(recordPath(own, path), 100)],
    // Its size becomes smaller by a whole chunk.
    ['DAMAGED', (_, path) => flipByte(recordPath(own, path), 7, 4)],
    ['GONE', (content) => rmSync(objectPath(own, content))],
    ['GONE', (content) => rmSync(objectPath(own, digestsOf(content)))],
  ];
  const served = await testServer(t, { files: own, onError() {} });
  const client = await clientOf(t, served.url, served);
  for (const [i, [reason, damage]] of damages.entries()) {
    damage(contents[i], `/${i}`);
    for (const start of [0, 2 * CHUNK - 9]) {
      const got = [];
      const read = async () => {
        const response = await client.download(`/${i}`, { headers: { range: `bytes=${start}-` } });
        for await (const chunk of response.body) got.push(chunk);
      };
      await assert.rejects(read, { code: 'FILE_UNAVAILABLE', reason }, `damage ${i}`);
      const bytes = Buffer.concat(got);
      assertSame(bytes, contents[i].subarray(start, start + bytes.length));
    }
  }
  flipByte(objectPath(own, 'small'), 0);
  await assert.rejects(bytesOf(client.download('/small')), { reason: 'DAMAGED' });

  // Each chunk fits its list of digests, but the whole is not the file that the ETag names.
  addSparseFile(own, '/misnamed', 2, Buffer.from('end'));
  await assert.rejects(bytesOf(client.download('/misnamed')), { reason: 'DAMAGED' });

  renameSync(own, `${own}-unmounted`);
  await assert.rejects(client.download('/none'), { reason: 'DAMAGED' });
});

test('an empty source withdraws the files only if that is meant', async () => {
  const [own, empty] = [await storeOf({ file: 'kept' }), temporaryFolder()];
  await assert.rejects(publish(empty, own), { reason: 'EMPTY_SOURCE' });
  assert.ok(existsSync(recordPath(own, '/file')));
  await publish(empty, own, { graceMs: 0 });
  assert.ok(!existsSync(recordPath(own, '/file')));
});

test('a server without files says so', async (t) => {
  const served = await testServer(t);
  await assert.rejects((await clientOf(t, served.url, served)).download('/'), {
    code: 'FILE_UNAVAILABLE',
    reason: 'NO_STORE',
  });
  await assert.rejects(serve({ stateDir: identity.stateDir, maxFileRate: 1e6 }), /without files/);
});
