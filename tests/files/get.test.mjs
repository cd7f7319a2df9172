// `mctiny get`, against mctiny-server.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import { join } from 'node:path';
import { buffer, text } from 'node:stream/consumers';
import { after, test } from 'node:test';
import { publish } from 'mctiny/server';
import { ownName } from '../support/internals.mjs';
import { CLI, makeIdentity, run, startServer, temporaryFolder } from '../support/programs.mjs';
import { CHUNK, objectFile, sha256, site, writeFiles } from './store-reader.mjs';

const BIG = randomBytes(4 * CHUNK + 5);
const FILES = {
  big: BIG,
  changing: BIG,
  damaged: randomBytes(3 * CHUNK),
  'docs/caf\u00e9 1.txt': 'text',
  'docs/\x9b': '\x1b[2Jone\r\ntwo',
  empty: '',
  '-': 'dash',
};
const { source, store } = site(FILES);
await publish(source, store);
const { stateDir, publicKeyPath } = await makeIdentity();
const server = await startServer(stateDir, { flags: ['--files', store] });
after(() => server.stop());

const commandFor = (args) => [CLI, 'get', publicKeyPath, server.url, '--timeout=600', ...args];
const get = (cwd, ...args) => run(process.execPath, commandFor(args), { cwd });
const hashIn = (cwd, name) => sha256(fs.readFileSync(join(cwd, name)));
const partsIn = (cwd) =>
  fs.readdirSync(cwd).flatMap((name) => (name.endsWith('.part') ? [join(cwd, name)] : []));

function assertSaved({ status, stderr }, cwd, name, content) {
  assert.equal(status, 0, stderr);
  assert.equal(hashIn(cwd, name), sha256(content));
  assert.deepEqual(partsIn(cwd), []);
}

/** Starts a `get`, and resolves once it has written one chunk. It goes on after `release()`. */
async function heldGet(t, cwd, path) {
  const hold = ['--import', new URL('hold-writes.mjs', import.meta.url).href];
  const child = spawn(process.execPath, [...hold, ...commandFor(['--path', path])], { cwd });
  const ended = Promise.all([once(child, 'close'), text(child.stderr)]).then(
    ([[status], stderr]) => ({ status, stderr }),
  );
  t.after(() => child.kill('SIGKILL'));
  assert.equal(String(await Promise.race([once(child.stdout, 'data'), ended])), 'held\n');
  return {
    stop: (signal) => (child.kill(signal), ended),
    release: () => (child.stdin.end(), ended),
  };
}

test('a file gets its own name, and only --output replaces one', async () => {
  const cwd = temporaryFolder();
  const name = 'caf\u00e9 1.txt';
  const first = await get(cwd, '--path', `docs/${name}`);
  assertSaved(first, cwd, name, 'text');
  assert.deepEqual(
    [first.stdout, first.stderr],
    [`Saved ${name}: 4 bytes, SHA-256 ${sha256('text')}\n`, ''],
  );
  const again = await get(cwd, '--path', `/docs/${name}`);
  assert.deepEqual([again.status, /exists/.test(again.stderr)], [111, true]);
  fs.chmodSync(join(cwd, name), 0o600);
  assertSaved(await get(cwd, '--path', '/empty', '--output', name), cwd, name, '');
  assert.equal(fs.statSync(join(cwd, name)).mode & 0o777, 0o600);
  assertSaved(await get(cwd, '--path', '/-'), cwd, '-', 'dash');
});

test('a refusal names its cause, and leaves the folder as it was', async () => {
  const [cwd, outside] = [temporaryFolder(), temporaryFolder()];
  fs.symlinkSync(join(outside, 'victim'), join(cwd, 'big'));
  for (const [args, expected, message] of [
    [[], 100, /--path/],
    [['--path', '/docs'], 111, /has no \/docs\. A folder's path ends in a slash/],
    [['--path', '/docs/..'], 100, /not a safe name/],
    [['--path', '/\x1b[2J'], 100, /"\\u\{1b\}\[2J" is not a safe name/],
    [['--path', '/big'], 111, /exists/],
    [['--path', '/big', '--output', 'big'], 100, /regular file/],
    [['--path', '/big', '--output', outside], 100, /regular file/],
    [['--path', '/big', '--output', 'no/such'], 111, /no folder no/],
  ]) {
    const { status, stderr } = await get(cwd, ...args);
    assert.equal(status, expected, stderr);
    assert.match(stderr, message);
  }
  assert.deepEqual([fs.readdirSync(cwd), fs.readdirSync(outside)], [['big'], []]);
});

test('names that Windows treats specially are refused there', () => {
  const special = [
    'NUL',
    'con.txt',
    'Aux .tar.gz',
    'COM\u00b9',
    'a\\..\\b',
    'C:x',
    'x.',
    'x ',
    'a?',
  ];
  for (const name of special) {
    assert.throws(() => ownName(`/dir/${name}`, 'win32'), /--output/, name);
    assert.equal(ownName(`/dir/${name}`, 'linux'), name);
  }
  for (const name of ['console.txt', 'com10', 'a..b']) assert.equal(ownName(name, 'win32'), name);
});

test('after kill -9 it resumes, unless what it left is damaged or not its own', async (t) => {
  const cwd = temporaryFolder();
  await (await heldGet(t, cwd, '/big')).stop('SIGKILL');
  const [part] = partsIn(cwd);
  assert.equal(fs.readdirSync(cwd).length, 1);
  const left = fs.readFileSync(part);
  async function finish() {
    const result = await get(cwd, '--path', '/big');
    assert.equal(hashIn(cwd, 'big'), sha256(BIG), result.stderr);
    fs.rmSync(join(cwd, 'big'));
    return result.stdout + result.stderr;
  }
  assert.match(await finish(), /resumed at 262,143,/);

  for (const [content, expected] of [
    [BIG, /resumed at/],
    [Buffer.concat([Buffer.of(~left[0]), left.subarray(1)]), /damaged/],
    [Buffer.concat([BIG, left]), /damaged/],
  ]) {
    fs.writeFileSync(part, content);
    assert.match(await finish(), expected);
    assert.deepEqual(fs.readdirSync(cwd), []);
  }

  const victim = join(temporaryFolder(), 'victim');
  fs.writeFileSync(victim, left);
  for (const plant of [fs.symlinkSync, fs.linkSync]) {
    plant(victim, part);
    assert.doesNotMatch(await finish(), /resumed/);
    assert.ok(left.equals(fs.readFileSync(victim)));
    fs.rmSync(part);
  }
});

test('after Ctrl-C it says what it kept, and never adds a new version to it', async (t) => {
  const cwd = temporaryFolder();
  const { status, stderr } = await (await heldGet(t, cwd, '/changing')).stop('SIGINT');
  assert.equal(status, 111);
  assert.match(stderr, /Stopped\. The next get resumes from \.mctiny-.*\.part/);
  const changing = randomBytes(BIG.length);
  writeFiles(source, { changing });
  await publish(source, store);
  const result = await get(cwd, '--path', '/changing');
  assertSaved(result, cwd, 'changing', changing);
  assert.doesNotMatch(result.stdout + result.stderr, /resumed|damaged/);
});

test('two of one file both succeed, and neither replaces what appears meanwhile', async (t) => {
  const cwd = temporaryFolder();
  const [slow, slower] = [await heldGet(t, cwd, '/big'), await heldGet(t, cwd, '/big')];
  assert.equal((await get(cwd, '--path', '/big')).status, 0);
  assert.equal((await slow.release()).status, 0);
  assert.equal(hashIn(cwd, 'big'), sha256(BIG));
  writeFiles(cwd, { big: 'mine' });
  assert.match((await slower.release()).stderr, /big has appeared meanwhile/);
  assert.equal(hashIn(cwd, 'big'), sha256('mine'));
  const renamed = await get(cwd, '--path', '/big', '--output', 'other');
  assertSaved(renamed, cwd, 'other', BIG);
  assert.match(renamed.stdout, /resumed at/);
});

test('a write that fails leaves the old file, and a part to resume', async () => {
  const cwd = site({ out: 'old' }).source;
  const args = ['--path', '/big', '--output', 'out'];
  const limited = ['-c', 'ulimit -f 1000; exec "$@"', '-', process.execPath];
  const { status, stderr } = await run('sh', [...limited, ...commandFor(args)], { cwd });
  assert.deepEqual([status, hashIn(cwd, 'out')], [111, sha256('old')]);
  assert.match(stderr, /too large.*resumes/);
  const result = await get(cwd, ...args);
  assertSaved(result, cwd, 'out', BIG);
  assert.match(result.stdout, /resumed at 511,999/);
});

test('a damaged object is a failure, in a file and on standard output', async () => {
  const cwd = temporaryFolder();
  const harmed = Buffer.from(FILES.damaged);
  harmed[2 * CHUNK] ^= 1;
  fs.writeFileSync(objectFile(store, sha256(FILES.damaged)), harmed);
  for (const output of ['file', '-'])
    assert.equal((await get(cwd, '--path', '/damaged', '--output', output)).status, 111);
  assert.ok(!fs.existsSync(join(cwd, 'file')));
});

test('standard output gets the bytes alone, or a listing', async () => {
  const cwd = temporaryFolder();
  const start = () =>
    spawn(process.execPath, commandFor(['--path', '/big', '--output', '-']), { cwd });
  const whole = start();
  const [bytes, [status]] = await Promise.all([buffer(whole.stdout), once(whole, 'close')]);
  assert.deepEqual([status, sha256(bytes)], [0, sha256(BIG)]);

  const cut = start();
  cut.stdout.destroy();
  assert.deepEqual(await once(cut, 'close'), [111, null]);

  const listing = JSON.parse((await get(cwd, '--path', '/docs/')).stdout);
  assert.deepEqual(listing[0], { name: 'caf\u00e9 1.txt', size: 4, sha256: sha256('text') });
  assert.deepEqual(fs.readdirSync(cwd), []);
});

test("a terminal shows progress, and is not steered by the server's bytes", async () => {
  const cwd = temporaryFolder();
  async function onTerminal(...args) {
    const line = [process.execPath, ...commandFor(args)].map((word) => `'${word}'`);
    const { status, stdout } = await run('script', ['-qec', line.join(' '), '/dev/null'], { cwd });
    assert.equal(status, 0, stdout);
    return stdout.split('\r\x1b[K');
  }
  const frames = await onTerminal('--path', '/big');
  assert.match(frames[1], /^0% \[-+\] 0 B of 1\.0 MB/);
  assert.match(frames.at(-3), /^100% \[#+\] 1\.0 MB of 1\.0 MB, .*B\/s$/);
  assert.match(frames.at(-1), /^Saved big/);
  const [shown] = await onTerminal('--path', '/docs/\x9b', '--output', '-');
  assert.equal(shown, '\\u{1b}[2Jone\r\ntwo\r\n');
});
