// What publish() puts in a store, what it leaves out, and what it refuses.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { test } from 'node:test';
import { generateClientKey } from 'mctiny';
import { publish } from 'mctiny/server';
import { CLI, makeIdentity, output, run } from '../support/programs.mjs';
import { assertServes, assertSound, CHUNK, listingAt, lookUp, namesIn } from './store-reader.mjs';
import { objectFile, recordFile, sha256, site, textAt, writeFiles } from './store-reader.mjs';

const HOUR = 3_600_000;
const [NFC, NFD] = ['caf\u00e9', 'cafe\u0301'];
const failure = (reason, message = /./) => ({ code: 'PUBLISH_FAILED', reason, message });
const mctiny = (...args) => run(process.execPath, [CLI, ...args]);

/** Returns a function that moves the time of day on. */
function skewClock(t) {
  const now = Date.now;
  let skewMs = 0;
  t.mock.method(Date, 'now', () => now() + skewMs);
  return (ms) => (skewMs += ms);
}

test('files of every size around a chunk, with their types and listings', async () => {
  const sizes = [0, 1, CHUNK - 1, CHUNK, CHUNK + 1, 2 * CHUNK, 2 * CHUNK + 1];
  const files = Object.fromEntries(sizes.map((size) => [`sizes/${size}`, randomBytes(size)]));
  Object.assign(files, { 'A b%20..c.HTML': 'same', html: 'same', 'sizes.png': 'x' });
  const { source, store } = site(files);
  fs.mkdirSync(join(source, 'empty'));
  assert.deepEqual(await publish(source, store), {
    files: 10,
    bytes: 7 * CHUNK + 11,
    changed: 10,
    removedRecords: 0,
    removedObjects: 0,
    leftOut: [],
  });
  assert.equal(fs.readFileSync(join(store, 'mctiny-store'), 'utf8'), 'mctiny file store 1\n');
  assertServes(store, files);
  assert.deepEqual(
    ['/A b%20..c.HTML', '/html', '/sizes.png', '/'].map((path) => lookUp(store, path).type),
    ['text/html', 'application/octet-stream', 'image/png', 'application/json'],
  );
  assert.deepEqual(
    listingAt(store, '/').map(({ name }) => name),
    ['A b%20..c.HTML', 'empty/', 'html', 'sizes.png', 'sizes/'],
  );
  assert.equal(textAt(store, '/empty/'), '[]');
});

test('every media type fits a record', () => {
  const types = Object.values(createRequire(import.meta.url)('mime-types').types);
  assert.ok(types.length > 1000);
  for (const type of types) assert.match(type, /^[ -~]{1,115}$/);
});

test('a listing of several chunks has its list of digests', async () => {
  const names = Array.from({ length: 800 }, (_, i) => String(i).padEnd(250, 'x'));
  const { source, store } = site(Object.fromEntries(names.map((name) => [name, ''])));
  await publish(source, store);
  assert.ok(lookUp(store, '/').content.length > CHUNK);
});

test('a name is found in both normal forms, is listed in NFC, and is removed in both', async () => {
  const { source, store } = site({ [`${NFD}/${NFC}`]: 'x' });
  await publish(source, store);
  for (const name of [NFC, NFD]) {
    assert.equal(textAt(store, `/${name}/${name}`), 'x');
    assert.deepEqual(listingAt(store, `/${name}/`), [{ name: NFC, size: 1, sha256: sha256('x') }]);
  }
  fs.rmSync(join(source, NFD), { recursive: true });
  assert.equal((await publish(source, store, { graceMs: 0 })).removedRecords, 4);
  assertServes(store, {});
});

test('ambiguous names and a file over 1 TiB are refused, and change nothing', async () => {
  const { source, store } = site({ [NFC]: 'one' });
  await publish(source, store);
  const before = namesIn(store, 'paths');
  writeFiles(source, { added: '' });
  const cases = [
    [join(source, NFD), 0, failure('AMBIGUOUS_NAME', /caf.*normal form/)],
    [
      Buffer.from(`${source}/caf\xe9\x1b`, 'latin1'),
      0,
      failure('AMBIGUOUS_NAME', /u\{1b\}.*UTF-8/),
    ],
    [join(source, 'huge'), 2 ** 40 + 1, failure('TOO_LARGE', /huge/)],
  ];
  for (const [path, size, expected] of cases) {
    fs.writeFileSync(path, '');
    fs.truncateSync(path, size);
    await assert.rejects(publish(source, store), expected);
    fs.rmSync(path);
  }
  assert.deepEqual(namesIn(store, 'paths'), before);
});

test('a second run reads only what changed, even if its size and time are as before', async (t) => {
  const files = { same: 'same', edited: 'old', gone: 'gone', 'turns/file': 'a' };
  const { source, store } = site(files);
  const edited = join(source, 'edited');
  fs.utimesSync(edited, 1000, 1000);
  skewClock(t)(HOUR);
  await publish(source, store);

  const reads = t.mock.method(fs, 'openSync');
  assert.equal((await publish(source, store)).changed, 0);
  const opened = reads.mock.calls.map((call) => String(call.arguments[0]));
  assert.ok(opened.includes(source));
  assert.ok(!opened.some((path) => /\/objects\/|\/(same|edited|gone|file)$/.test(path)), opened);

  for (const { ctimeMs } = fs.statSync(edited); fs.statSync(edited).ctimeMs === ctimeMs;) {
    fs.writeFileSync(edited, 'new');
    fs.utimesSync(edited, 1000, 1000);
  }
  for (const name of ['gone', 'turns']) fs.rmSync(join(source, name), { recursive: true });
  writeFiles(source, { turns: 'into a file' });
  const { changed, removedRecords } = await publish(source, store);
  assert.deepEqual([changed, removedRecords], [2, 3]);
  assertServes(store, { same: 'same', edited: 'new', turns: 'into a file' });
});

test('each version of a record has a later second, which is all that rsync compares', async () => {
  const { source, store } = site();
  let last = 0;
  for (const version of '123') {
    writeFiles(source, { file: version });
    await publish(source, store);
    const second = Math.floor(fs.statSync(recordFile(store, '/file')).mtimeMs / 1000);
    assert.ok(second > last);
    last = second;
  }
});

test('whatever is missing or altered is repaired', async (t) => {
  const files = { big: randomBytes(CHUNK + 1) };
  const { source, store } = site(files);
  skewClock(t)(HOUR);
  await publish(source, store);
  const { hash, listHash } = lookUp(store, '/big');
  const objects = [hash, listHash, lookUp(store, '/').hash].map((each) => objectFile(store, each));
  const harms = [
    (path) => fs.rmSync(path),
    (path) => fs.truncateSync(path, 7),
    (path) => fs.appendFileSync(path, 'x'),
    (path) => fs.writeFileSync(path, fs.readFileSync(path).reverse()),
    (path) => (fs.rmSync(path), fs.symlinkSync(join(source, 'big'), path)),
    (path) => (fs.rmSync(path), writeFiles(path, { inside: '' })),
    (path) => fs.rmSync(join(path, '../..'), { recursive: true }),
  ];
  for (const harm of harms) {
    for (const path of [...objects, recordFile(store, '/big')]) {
      harm(path);
      await publish(source, store);
      assertServes(store, files);
      assert.ok(fs.lstatSync(path).isFile());
    }
  }
});

test('objects go a day after they lost their last name, and a new name starts it anew', async (t) => {
  const [old, fresh] = [randomBytes(CHUNK + 1), 'fresh'];
  const { source, store } = site({ file: old });
  const wait = skewClock(t);
  async function after(hours, file, options) {
    wait(hours * HOUR);
    writeFiles(source, { file });
    const { removedObjects } = await publish(source, store, options);
    assertServes(store, { file });
    return removedObjects;
  }
  await publish(source, store);
  assert.deepEqual([await after(100, fresh), await after(23, old)], [0, 0]);
  assert.deepEqual([await after(0, fresh), await after(23, fresh)], [0, 0]);
  assert.ok(fs.existsSync(objectFile(store, sha256(old))));
  assert.equal(await after(2, fresh), 3, 'the file, its digests and its listing');
  assert.equal(await after(0, 'last', { graceMs: 0 }), 2);
  assert.equal(namesIn(store, 'objects').length, 2);
});

test("the publisher's notes can be lost or damaged", async (t) => {
  const { source, store } = site({ file: 'old' });
  const notes = join(store, '.mctiny-publish');
  const wait = skewClock(t);
  await publish(source, store);
  writeFiles(source, { file: 'new' });
  wait(HOUR);
  await publish(source, store);
  const rewrite = (change) => () => {
    for (const path of fs.readdirSync(notes).map((name) => join(notes, name)))
      fs.writeFileSync(path, change(fs.readFileSync(path, 'utf8')));
  };
  for (const harm of [
    rewrite((text) => text.replaceAll('"size":3', '"size":4').replace(/,\d{13}\]/g, ',1]')),
    rewrite((text) => text.slice(0, -9)),
    () => fs.rmSync(notes, { recursive: true }),
  ]) {
    harm();
    const { changed, removedObjects } = await publish(source, store);
    assert.deepEqual([changed, removedObjects], [0, 0]);
    assertServes(store, { file: 'new' });
  }
});

test('dot files, links and special files are left out, and named harmlessly', async () => {
  const { folder, source, store } = site({
    kept: '',
    '.git/config': '',
    'a/.\x1b[2J\x9b\n\u202e': '',
  });
  writeFiles(folder, { 'outside/private': 'private' });
  fs.symlinkSync('../outside', join(source, 'folder'));
  fs.symlinkSync('../outside/private', join(source, 'file'));
  await output('mkfifo', [join(source, 'pipe')]);
  const { status, stdout, stderr } = await mctiny('publish', source, store);
  assert.deepEqual([status, stdout], [0, 'Published 1 file (0 bytes), 1 new or changed.\n']);
  assert.deepEqual(stderr.trim().split('\n').sort(), [
    'Left out a dot file: /.git/',
    'Left out a dot file: /a/.\\u{1b}[2J\\u{9b}\\u{a}\\u{202e}',
    'Left out a link: /file',
    'Left out a link: /folder',
    'Left out a special file: /pipe',
  ]);
  assertServes(store, { kept: '' });

  fs.rmSync(join(source, 'kept'));
  const json = (await mctiny('publish', source, store, '--json', '--grace', '0')).stdout;
  assert.match(json, /^[ -~]+\n$/);
  assert.equal(JSON.parse(json).removedObjects, 2);
  assert.ok(JSON.parse(json).leftOut.some(({ path }) => path === '/a/.\x1b[2J\x9b\n\u202e'));
});

test('no part of a secret folder is published', async () => {
  const { stateDir } = await makeIdentity();
  const [holder, linked] = [site(), site()];
  fs.cpSync(stateDir, join(holder.source, 'deep/er'), { recursive: true });
  fs.symlinkSync(join(stateDir, 'secret'), join(linked.source, 'secret'));
  fs.symlinkSync(join(stateDir, 'secret/long-term-keys'), join(linked.folder, 'keys'));
  const inside = ['.', 'secret', 'secret/long-term-keys'].map((path) => join(stateDir, path));
  for (const source of [holder.source, linked.source, join(linked.folder, 'keys'), ...inside])
    await assert.rejects(publish(source, holder.store), failure('STATE_DIRECTORY'));
  assert.ok(!fs.existsSync(join(holder.store, 'objects')));
  assert.equal((await publish(join(stateDir, 'public'), holder.store)).files, 1);
});

test('a file that is a secret key is refused, and a page about keys is not', async () => {
  const { stateDir } = await makeIdentity();
  const clientKey = (await generateClientKey()).toText();
  const identity = await output(process.execPath, [CLI, 'export', stateDir]);
  for (const secret of [clientKey, `\ufeff${clientKey}`, identity]) {
    const { source, store } = site({ 'a/backup.txt': secret });
    await assert.rejects(publish(source, store), failure('SECRET_KEY', /backup.txt is a secret/));
    assert.ok(!fs.existsSync(join(store, 'objects')));
  }
  const { source, store } = site({ 'keys.md': 'mctiny-client-secret-1- begins each key.' });
  assert.equal((await publish(source, store)).files, 1);
});

test('a wrong source, store or option is refused', async () => {
  const { folder, source, store } = site({ file: '' });
  fs.symlinkSync(source, join(folder, 'alias'));
  const invalid = (message) => ({ code: 'INVALID_ARGUMENT', message });
  const marked = (text) => site({ 'mctiny-store': text }).source;
  const cases = [
    [[source, source], invalid(/inside/)],
    [[source, join(folder, 'alias/new/store')], invalid(/inside/)],
    [[source, folder], invalid(/inside/)],
    [[join(source, 'file'), store], invalid(/must be a folder/)],
    [['', store], invalid(/source/)],
    [[source], invalid(/store/)],
    [[source, store, { graceMs: -1 }], invalid(/graceMs/)],
    [[join(folder, 'missing'), store], failure('FILE_SYSTEM', /no such file.*missing/)],
    [[source, site({ '.profile': '' }).source], failure('NOT_A_STORE', /neither empty/)],
    [[source, marked('mctiny file store 1\r\n')], failure('NOT_A_STORE', /line feed/)],
    [[source, marked('mctiny file store 2\n')], failure('UNKNOWN_VERSION', /version 2/)],
  ];
  for (const [args, expected] of cases) await assert.rejects(publish(...args), expected);
  assert.deepEqual(fs.readdirSync(folder).sort(), ['alias', 'source']);
  assert.deepEqual(fs.readdirSync(source), ['file']);
  assert.equal((await mctiny('publish', source, store, '--grace', 'soon')).status, 100);
  assert.equal((await publish(join(folder, 'alias'), `${source}-store`)).files, 1);
});

test('another user can read the store, whatever the umask', async (t) => {
  const { folder, source } = site({ file: '' });
  const umask = process.umask(0o077);
  t.after(() => process.umask(umask));
  const store = join(folder, 'new/store');
  await publish(source, store);
  for (const name of ['..', '.', ...fs.readdirSync(store, { recursive: true })]) {
    const status = fs.statSync(join(store, name));
    assert.equal(status.mode & 0o777, status.isFile() ? 0o644 : 0o755, name);
  }
  assertSound(store);
});
