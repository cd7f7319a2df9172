// Someone else's server, played by a second mctiny-server on loopback.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { basename, join } from 'node:path';
import { after, before, test } from 'node:test';
import { makeIdentity, startServer, temporaryFolder } from '../support/programs.mjs';
import { launch } from './support.mjs';

const MCELIECE_KEY_BYTES = 1_047_319;

let app, identity, server, key;
before(async () => {
  [app, identity] = await Promise.all([launch(), makeIdentity()]);
  server = await startServer(identity.stateDir);
  key = readFileSync(identity.publicKeyPath);
});
after(() => Promise.all([app.close(), server.stop()]));

const saved = () => JSON.parse(readFileSync(join(app.data, 'profiles.json'))).profiles;
const shownFingerprint = () => app.page.locator('#key-fingerprint:visible').textContent();
const canSave = () => app.page.locator('#save-profile').isEnabled();

function fileOf(name, content) {
  const path = join(temporaryFolder(), name);
  writeFileSync(path, content);
  return path;
}

async function chooseKey(path) {
  await app.answerDialogs(path);
  await app.press('Choose a file…');
}

async function confirmAndSave(name, address) {
  await app.page.getByLabel('Name (optional)').fill(name);
  await app.page.getByLabel('UDP address').fill(address);
  await app.page.getByLabel('This is the fingerprint').check();
  await app.press('Save');
}

test('a bad key file is named and explained, and cannot be saved', async () => {
  await app.menu('add-server');
  const secret = join(identity.stateDir, 'secret/long-term-keys', basename(identity.publicKeyPath));
  for (const [path, cause] of [
    [fileOf('cut', key.subarray(0, 500_000)), /500000 bytes/],
    [fileOf('page', '<!doctype html><h1>Not found</h1>'), /HTML|web page/i],
    [fileOf('nothing', ''), /\(0 bytes\)/],
    [secret, /secret key/],
    [temporaryFolder(), /it is a directory/],
  ]) {
    await chooseKey(path);
    await app.shows('#profile-error', path);
    assert.match(await app.text('#profile-error'), cause);
    assert.equal(await canSave(), false);
  }
});

test('a key from the file dialog is saved once confirmed, and reaches its server', async () => {
  await chooseKey(identity.publicKeyPath);
  assert.equal(await shownFingerprint(), identity.fingerprint);
  assert.equal(await canSave(), false);

  for (const address of ['127.0.0.1', '127.0.0.1:0', '127.0.0.1:70000', 'tcp://127.0.0.1:1']) {
    await confirmAndSave('', address);
    await app.shows('#profile-error', `“${address}” is not a UDP address`);
  }
  const expected = app.page.getByLabel("Paste the operator's fingerprint");
  await expected.fill('ab'.repeat(32));
  await confirmAndSave('<i>Lab</i>', `127.0.0.1:${server.port}`);
  await app.shows('#profile-error', new RegExp(`${identity.fingerprint}.*${'ab'.repeat(32)}`));
  assert.ok(!existsSync(join(app.data, 'profiles.json')));

  await expected.fill(` ${identity.fingerprint.toUpperCase().match(/../g).join(':')} `);
  await app.press('Save');
  await app.page.locator('#profile').waitFor({ state: 'hidden' });
  assert.equal(await app.exchange(), 'Key agreed with “<i>Lab</i>”.');
  assert.equal(saved()[0].address, server.url);
  assert.equal(await app.number('#answered'), 0, 'the bundled server took no part');
});

test('a crowd goes to the bundled server even while a remote one is selected', async (t) => {
  const flags = ['--status-interval', '50'];
  const watched = await startServer(identity.stateDir, { flags });
  t.after(() => watched.stop());
  await app.press('Edit…');
  await confirmAndSave('Lab', watched.url);
  await app.press('Start a crowd');
  await app.shows('#crowd-note', /^[1-9]/);
  await app.press('Stop crowd');
  await app.shows('#answered', /^[1-9]/);

  const lastLine = (async () => {
    let last;
    for (let line; (line = await watched.nextLine().catch(() => undefined));) {
      if (line.event === 'status') last = line;
    }
    return last;
  })();
  await watched.stop();
  const { answered, dropped } = await lastLine;
  assert.deepEqual(new Set([...Object.values(answered), ...Object.values(dropped)]), new Set([0]));
  assert.equal(saved().length, 1);
});

test('a dropped key without its hybrid part is flagged, and runs as McEliece only', async () => {
  await app.drop(fileOf('paper', key.subarray(0, MCELIECE_KEY_BYTES)));
  assert.notEqual(await shownFingerprint(), identity.fingerprint);
  assert.ok(await app.page.locator('#key-warning').isVisible());
  await confirmAndSave('Paper', server.url);
  await app.page.locator('#mode:disabled').waitFor();
  await app.exchange();
  assert.equal(await app.text('[data-counter=hybrid]'), '');

  await app.page.locator('#server').selectOption({ label: 'Lab' });
  assert.equal(await app.page.locator('#mode').inputValue(), 'hybrid');
});

test('a key comes from a URL, and a bad URL says why', async (t) => {
  const bodies = { '/key': key.toString('base64'), '/huge': Buffer.alloc(6e6) };
  const web = createServer(({ url }, reply) =>
    reply.writeHead(bodies[url] ? 200 : 404).end(bodies[url]),
  );
  await once(web.listen(0, '127.0.0.1'), 'listening');
  t.after(() => web.close().closeAllConnections());
  const origin = `http://127.0.0.1:${web.address().port}`;
  async function fetchKey(url) {
    await app.page.getByLabel('fetch it from a URL').fill(url);
    await app.press('Fetch');
  }

  await app.press('Add…');
  for (const [url, cause] of [
    [`${origin}/missing`, '/missing: HTTP 404'],
    [`${origin}/huge`, 'far larger than a key'],
    [`file://${identity.publicKeyPath}`, 'is not a web address'],
  ]) {
    await fetchKey(url);
    await app.shows('#profile-error', cause);
  }
  await fetchKey(`${origin}/key`);
  assert.equal(await shownFingerprint(), identity.fingerprint);
  await confirmAndSave('From the web', server.url);
  await app.page.locator('#profile').waitFor({ state: 'hidden' });
});

test('profiles and history outlive the app, and a replaced key is refused', async () => {
  assert.deepEqual(app.errors, []);
  await app.close();
  app = await launch({ data: app.data });
  const names = await app.page.locator('#server option').allTextContents();
  assert.deepEqual(names, ['Bundled server', 'Lab', 'Paper', 'From the web']);
  assert.equal(await app.page.locator('#history tbody tr').count(), 2);
  await app.page.locator('#server').selectOption({ label: 'From the web' });
  await app.exchange();

  writeFileSync(join(app.data, 'keys', identity.fingerprint), key.subarray(0, MCELIECE_KEY_BYTES));
  const { state, text } = await app.outcomeOf(() => app.press('Start'));
  assert.equal(state, 'error');
  assert.match(text, new RegExp(`${identity.fingerprint} was expected`));
});

test('removing a profile deletes its key, unless another uses it', async () => {
  await app.answerDialogs('');
  for (const label of ['Paper', 'Lab']) {
    await app.page.locator('#server').selectOption({ label });
    await app.press('Edit…');
    await app.press('Remove…');
    await app.page.locator('#profile').waitFor({ state: 'hidden' });
  }
  assert.deepEqual(
    saved().map(({ name }) => name),
    ['From the web'],
  );
  assert.deepEqual(readdirSync(join(app.data, 'keys')), [identity.fingerprint]);
});
