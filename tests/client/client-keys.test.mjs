// Client keys as users hold them: text, files and commands.
import assert from 'node:assert/strict';
import { readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { inspect } from 'node:util';
import { connect, describeSteps, generateClientKey, loadClientKey, loadServerKey } from 'mctiny';
import { openTicket } from 'mctiny/server';
import {
  binary,
  CLI,
  makeIdentity,
  output,
  run,
  startServer,
  temporaryFolder,
} from '../support/programs.mjs';
import { openProxy } from '../support/proxy.mjs';
import { ENGINES } from '../support/virtual.mjs';

const identity = await makeIdentity('directory');
const serverKey = await loadServerKey(identity.publicKeyPath);
const server = await startServer(identity.stateDir);
after(() => server.stop());

const clientKey = await generateClientKey();
const text = clientKey.toText();
const digits = text.slice(-72);
const mctiny = (...args) => run(process.execPath, [CLI, ...args]);

function fileOf(contents, name = 'client.key') {
  const path = join(temporaryFolder(), name);
  writeFileSync(path, contents);
  return path;
}

function assertHidesKey(shown) {
  for (const part of [digits.slice(0, 12), digits.slice(30, 42), btoa(text).slice(40, 60)])
    assert.ok(!shown.toLowerCase().includes(part.toLowerCase()), shown);
}

test('a key is one short line, and logging it shows only its fingerprint', async () => {
  assert.match(text, /^mctiny-client-secret-1-[\da-f]{72}$/);
  assert.notEqual((await generateClientKey()).fingerprint, clientKey.fingerprint);
  assertHidesKey(inspect(clientKey, { showHidden: true, depth: 9 }) + JSON.stringify(clientKey));
});

test('a key loads from any source, however it was saved or passed', async () => {
  const utf16 = Buffer.from(`\ufeff${text}\r\n`, 'utf16le');
  const spellings = [
    text,
    `\ufeff${text}\r\n\r\n`,
    `  "${text}"\n`,
    `'${text}\\n'`,
    text.toUpperCase(),
    `${text.slice(0, 64)}\n  ${text.slice(64)}\n`,
    `# the billing service, 0123abcd\n${text} # since May\n`,
  ];
  const sources = [
    ...spellings,
    ...spellings.map((spelling) => fileOf(spelling)),
    utf16,
    Buffer.from(utf16).swap16(),
    new Blob([text]),
    new TextEncoder().encode(text).buffer,
    pathToFileURL(fileOf(text)),
    fileOf(text, 'mctiny-client-secret-1'),
  ];
  for (const source of sources)
    assert.equal((await loadClientKey(source)).fingerprint, clientKey.fingerprint);
});

test('anything else gets an error that names the cause and never repeats the secret', async () => {
  const mistyped = text.slice(0, 50) + (text[50] === '0' ? '1' : '0') + text.slice(51);
  const damaged = [
    ['', /empty/],
    [text.slice(0, -1), /cut short/],
    [mistyped, /wrong character/],
    [`${text}\n${text}`, /something follows/],
    [text.replace('-1-', '-2-'), /later version/],
    [clientKey.fingerprint, /a fingerprint, not/],
    [`KEY=${text}`, /begins with mctiny-client-secret/],
    [digits, /begins with/],
    [btoa(text), /begins with/],
  ];
  const cases = [
    ...damaged.flatMap(([source, cause]) =>
      [source, fileOf(source)].map((each) => [each, 'BAD_CLIENT_KEY', cause]),
    ),
    [identity.publicKeyPath, 'BAD_CLIENT_KEY', /not a client key/],
    ['missing.key', 'KEY_UNREADABLE', /client key .*missing\.key: there is no such file/],
    [temporaryFolder(), 'KEY_UNREADABLE', /it is a directory\.$/],
    [undefined, 'INVALID_ARGUMENT', /not undefined/],
    [new URL('http://127.0.0.1:1/key'), 'INVALID_ARGUMENT', /never downloaded/],
  ];
  for (const [source, code, cause] of cases) {
    const error = await loadClientKey(source).then(assert.fail, (thrown) => thrown);
    assert.equal(error.code, code, error.message);
    assert.match(error.message, cause);
    assertHidesKey(inspect(error));
  }
  for (const source of [text, fileOf(text)]) {
    const error = await loadServerKey(source).then(assert.fail, (thrown) => thrown);
    assert.match(error.message, /a secret key, not a public key/);
    assertHidesKey(inspect(error));
  }
});

for (const engine of ENGINES) {
  test(`connect proves a key to mctiny-server on the ${engine} engine, in the steps described`, async (t) => {
    const events = [];
    const onProgress = (progress) => events.push(...progress.events);
    const session = await connect(server.url, { serverKey, clientKey, engine, onProgress });
    t.after(() => session.close());
    const opened = await openTicket(identity.stateDir, session.ticket, { engine });
    assert.ok(opened.verify(session.prove(''), ''));
    assert.deepEqual(opened.client, { fingerprint: clientKey.fingerprint, name: undefined });
    assert.deepEqual([opened.key, opened.fingerprint], [session.key, identity.fingerprint]);
    const payload = new Uint8Array(1024).fill(1);
    assert.deepEqual(await session.request(payload), payload);

    const steps = await describeSteps('hybrid', { clientKey: true });
    assert.deepEqual(
      steps.slice(975).map(({ kind }) => kind),
      ['client-open', 'client-upload'],
    );
    assert.equal(new Set(events.map(({ step }) => step)).size, 977);
    for (const { type, step, bytes } of events) {
      const { fields } = steps[step][type === 'answered' ? 'reply' : 'query'];
      assert.equal(
        fields.reduce((sum, field) => sum + field.bytes, 0),
        bytes,
      );
    }
  });
}

test('connect never goes on without a key that it was given', async () => {
  const closed = await loadClientKey(text);
  closed.close();
  for (const [options, code] of [
    [{ clientKey: null }, 'INVALID_ARGUMENT'],
    [{ clientKey: text }, 'INVALID_ARGUMENT'],
    [{ clientKey, mode: 'mceliece' }, 'INVALID_ARGUMENT'],
    [{ clientKey: closed }, 'CLOSED'],
  ])
    await assert.rejects(connect(server.url, { serverKey, ...options }), { code });
});

test("neither client goes on without its key when that key's steps are dropped", async (t) => {
  const tags = new Set();
  const dropping = await openProxy(t, server.port, {
    admit: (packet) => {
      const tag = packet.toString('hex', packet.length - 2);
      tags.add(tag);
      return !['0083', '0084', 'fefd'].includes(tag);
    },
  });
  await assert.rejects(connect(dropping.url, { serverKey, clientKey, timeoutMs: 8000 }), {
    code: 'TIMEOUT',
  });
  assert.ok(tags.has('0083'));
  const args = [
    identity.publicKeyPath,
    '127.0.0.1',
    String(dropping.port),
    '--client-key',
    fileOf(text),
    '--timeout',
    '2',
  ];
  const { status, stderr } = await run(binary('mctiny-client'), args);
  assert.equal(status, 111);
  assert.match(stderr, /timed out/i);
  assert.ok(!tags.has('fefe') && !tags.has('feff'), 'no anonymous final step was sent');
});

test('mctiny client-key makes a private file, never overwrites, and serves both commands', async () => {
  const path = join(temporaryFolder(), 'alice.key');
  const fingerprint = await output(process.execPath, [CLI, 'client-key', path]);
  const contents = readFileSync(path, 'utf8');
  assert.equal(`${(await loadClientKey(path)).fingerprint}\n`, fingerprint);
  if (process.platform !== 'win32') assert.equal(statSync(path).mode & 0o777, 0o600);
  assert.equal((await mctiny('fingerprint', path)).stdout, fingerprint);
  assert.match(
    (await mctiny('fingerprint', fileOf(text.slice(0, 60)))).stderr,
    /client key is cut short/,
  );

  symlinkSync(`${path}.target`, `${path}.link`);
  for (const existing of [path, `${path}.link`]) {
    const again = await mctiny('client-key', existing);
    assert.deepEqual([again.status, again.stdout], [111, '']);
    assert.match(again.stderr, /it exists/);
  }
  assert.equal(readFileSync(path, 'utf8'), contents);

  const target = [
    identity.publicKeyPath,
    '127.0.0.1',
    String(server.port),
    '--json',
    '--client-key',
  ];
  for (const [program, ...args] of [
    [process.execPath, CLI, 'connect'],
    [binary('mctiny-client')],
  ]) {
    const { ticket } = JSON.parse(await output(program, [...args, ...target, path]));
    await openTicket(identity.stateDir, Buffer.from(ticket, 'hex'), {
      clients: { it: fingerprint },
    });

    const cut = await run(program, [...args, ...target, fileOf(text.slice(0, 60))]);
    assert.deepEqual([cut.status, /cut short/.test(cut.stderr)], [111, true]);
    assert.equal(
      (await run(program, [...args, ...target, path, '--mode', 'mceliece'])).status,
      100,
    );
  }
  for (const misplaced of [text, text.slice(0, -1)])
    assertHidesKey((await run(binary('mctiny-client'), [...target, misplaced])).stderr);
});
