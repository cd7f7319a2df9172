import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readdirSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { connect, loadServerKey, McTinyError } from 'mctiny';
import { hash } from '../peer/secretbox.mjs';
import { makeIdentity, startServer, temporaryFolder } from '../support/programs.mjs';
import { concat, MCELIECE_PUBLIC_BYTES } from '../support/specification.mjs';

const { stateDir, publicKeyPath, fingerprint } = await makeIdentity();
const raw = readFileSync(publicKeyPath);
const base64 = raw.toString('base64');
const armoured = (await loadServerKey(raw)).toText();
const secretFolder = join(stateDir, 'secret/long-term-keys');
const secret = readFileSync(join(secretFolder, readdirSync(secretFolder)[0]));

function saved(content) {
  const path = join(temporaryFolder(), 'key file');
  writeFileSync(path, content);
  return path;
}

test('the fingerprint is the hash of the whole public file', () => {
  assert.equal(hash(raw).toString('hex'), fingerprint);
});

test('every encoding of a key gives the same key', async () => {
  const crlf = armoured.replaceAll('\n', '\r\n');
  const forms = {
    raw,
    'raw with a newline': concat(raw, '\n'),
    'raw with a BOM and CRLF': concat('\ufeff', raw, '\r\n'),
    base64,
    base64url: raw.toString('base64url'),
    'wrapped base64': `\n${base64.replace(/.{76}/g, '$&\r\n')}\n\n`,
    armoured,
    'armoured with a BOM and CRLF': `\ufeff${crlf}`,
    'armoured and indented': armoured.replace(/^/gm, '    '),
    'armoured on one line': armoured.replaceAll('\n', ' '),
    'a JSON string': JSON.stringify(crlf),
    'a JSON string, twice': JSON.stringify(JSON.stringify(armoured)),
    'as PHP and .NET write JSON': JSON.stringify(base64)
      .replaceAll('/', '\\/')
      .replaceAll('+', '\\u002B'),
    'with escaped line endings': armoured.replaceAll('\n', '\\n'),
    'a line of a .env file': `# the server\nSERVER_KEY='${armoured}'\n`,
    'a YAML block': `key: |\n${armoured.replace(/^/gm, '  ')}`,
    'folded by a YAML writer': `"${base64.replace(/.{70}/g, '$&\\\n  \\ ')}"`,
    'from a URL': encodeURIComponent(armoured),
    'UTF-16': Buffer.from(`\ufeff${crlf}`, 'utf16le'),
    'UTF-16 big-endian': Buffer.from(`\ufeff${crlf}`, 'utf16le').swap16(),
  };
  for (const [name, form] of Object.entries(forms)) {
    for (const source of [form, saved(form)]) {
      const key = await loadServerKey(source, { fingerprint });
      assert.ok(key.hybrid && raw.equals(key.toBytes()), name);
    }
  }
  for (const source of [
    pathToFileURL(publicKeyPath),
    new Blob([raw]),
    Uint8Array.from(raw).buffer,
  ]) {
    assert.equal((await loadServerKey(source)).fingerprint, fingerprint);
  }
  assert.ok(raw.equals(readFileSync(publicKeyPath)), "the caller's bytes are left alone");
});

test('what is not a key gets an error that says what it is', async () => {
  const huge = saved('');
  truncateSync(huge, 2 ** 30);
  const cases = [
    [saved(raw.subarray(0, 500_000)), /cut short/],
    [saved(raw.subarray(0, -1)), /cut short/],
    [saved(armoured.slice(0, 700_000)), /cut short/],
    [saved(secret), /secret key/],
    [saved(secret.subarray(0, 13_908)), /secret key/],
    [saved(secret.toString('base64')), /secret key/],
    [saved('-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n'), /secret key/],
    [saved('\n<!DOCTYPE html><title>Überlastet</title>'), /HTML/],
    [saved(''), /empty/],
    [saved(' \r\n'), /empty/],
    [saved(Buffer.alloc(raw.length)), /damaged/],
    [saved(raw.toString('latin1')), /read as text/],
    [saved(raw.toString('utf8')), /read as text/],
    [saved(raw.toString('hex')), /in hex/],
    [saved(btoa(armoured)), /base64 twice/],
    [saved(btoa(base64)), /base64 twice/],
    [saved(base64.replaceAll('+', ' ')), /a space for each \+/],
    [saved(armoured.replace(/^\w{4}/gm, '***')), /mask/],
    [saved(`KEY=${base64}`), /a name in front/],
    [saved(JSON.stringify(secret.toString('base64'))), /secret key/],
    [saved(raw.map((byte, i) => (i === MCELIECE_PUBLIC_BYTES + 8 ? 2 : byte))), /later version/],
    [huge, /too long/],
    [temporaryFolder(), /directory/],
    [join(temporaryFolder(), 'absent'), /no such file/],
  ];
  for (const [path, cause] of cases) {
    await assert.rejects(loadServerKey(path), (error) => {
      assert.ok(error instanceof McTinyError);
      assert.match(error.message, cause);
      assert.ok(error.message.includes(path) && error.message.length < 400, error.message);
      return true;
    });
  }
  await assert.rejects(
    loadServerKey(secret.toString('base64')),
    ({ message }) => message.length < 300,
  );
  await assert.rejects(loadServerKey(42), { code: 'INVALID_ARGUMENT' });
});

test('a fingerprint may have capitals, colons and spaces; a mismatch shows both', async () => {
  for (const form of [
    fingerprint.toUpperCase(),
    JSON.stringify(`${fingerprint}\n`),
    `'${fingerprint}'`,
    fingerprint.match(/../g).join(':'),
    ` ${fingerprint}\r\n`,
  ]) {
    assert.equal((await loadServerKey(raw, { fingerprint: form })).fingerprint, fingerprint);
  }
  const other = 'ab'.repeat(32);
  await assert.rejects(loadServerKey(raw, { fingerprint: other }), {
    code: 'FINGERPRINT_MISMATCH',
    message: new RegExp(`${fingerprint}.*${other}`),
  });
  for (const bad of ['', 'abc', `${fingerprint}0`, 'g'.repeat(64), 7]) {
    await assert.rejects(loadServerKey(raw, { fingerprint: bad }), { code: 'INVALID_ARGUMENT' });
  }
});

test('a hybrid key cut to its McEliece part is refused unless the mode is mceliece', async (t) => {
  const server = await startServer(stateDir);
  t.after(() => server.stop());
  const cut = raw.subarray(0, MCELIECE_PUBLIC_BYTES);
  await assert.rejects(connect(server.url, { serverKey: cut }), { code: 'KEY_NOT_HYBRID' });
  await assert.rejects(loadServerKey(cut, { fingerprint }), { code: 'FINGERPRINT_MISMATCH' });
  assert.equal((await connect(server.url, { serverKey: cut, mode: 'mceliece' })).mode, 'mceliece');
});

test('a key from a URL needs its fingerprint, and the download is bounded', async (t) => {
  const web = createServer((request, response) => {
    if (request.url === '/key') response.end(raw);
    else if (request.url === '/page') response.end('<html>Sign in</html>');
    else if (request.url === '/endless') response.on('drain', () => response.write(raw)).write(raw);
    else response.writeHead(404).end();
  });
  await once(web.listen(0, '127.0.0.1'), 'listening');
  t.after(() => web.close().closeAllConnections());
  const load = (path, options = { fingerprint }) =>
    loadServerKey(`http://127.0.0.1:${web.address().port}${path}`, options);

  assert.equal((await load('/key')).fingerprint, fingerprint);
  await assert.rejects(load('/key', {}), {
    code: 'INVALID_ARGUMENT',
    message: /needs a fingerprint/,
  });
  await assert.rejects(load('/page'), { code: 'BAD_SERVER_KEY', message: /\/page.*HTML/ });
  await assert.rejects(load('/absent'), { code: 'KEY_UNREADABLE', message: /\/absent.*404/ });
  await assert.rejects(load('/endless'), { code: 'BAD_SERVER_KEY', message: /too long/ });
});
