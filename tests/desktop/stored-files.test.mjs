// Every later release must pass the first test with the fixture unchanged.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { ROOT, temporaryFolder } from '../support/programs.mjs';
import { launchFor } from './support.mjs';

const VERSION_1 = readFileSync(
  join(ROOT, 'tests/compatibility/fixtures/desktop-profiles-v1.json'),
  'utf8',
);

function launchWith(t, files) {
  const data = temporaryFolder();
  for (const [name, content] of Object.entries(files)) writeFileSync(join(data, name), content);
  return launchFor(t, { data });
}

const read = (app, name) => readFileSync(join(app.data, name), 'utf8');
const namesIn = (app) => app.page.locator('#server option').allTextContents();

/** Saves the bundled server as if it were someone else's. */
async function addProfile(app) {
  const { address } = await app.server();
  const folder = join(app.data, 'server/public');
  await app.answerDialogs(join(folder, readdirSync(folder)[0]));
  await app.press('Add…');
  await app.press('Choose a file…');
  await app.page.getByLabel('UDP address').fill(address);
  await app.page.getByLabel('Name (optional)').fill('New');
  await app.page.getByLabel('This is the fingerprint').check();
  await app.press('Save');
}

test('profiles of version 1 are read, and kept when one is added', async (t) => {
  const app = await launchWith(t, { 'profiles.json': VERSION_1 });
  assert.equal(await app.page.locator('#notices li').count(), 0);
  const { profiles } = JSON.parse(VERSION_1);
  for (const { name, address, fingerprint, hybrid } of profiles) {
    await app.page.locator('#server').selectOption({ label: name });
    assert.equal(await app.page.locator('#mode').inputValue(), hybrid ? 'hybrid' : 'mceliece');
    // The fixture has no keys, so this shows where they are sought, and sends nothing.
    const { text } = await app.outcomeOf(() => app.press('Start'));
    assert.ok(text.includes(join(app.data, 'keys', fingerprint)), text);

    await app.press('Edit…');
    assert.equal(await app.page.getByLabel('UDP address').inputValue(), address);
    assert.equal(await app.page.locator('#key-fingerprint').textContent(), fingerprint);
    await app.page.keyboard.press('Escape');
  }
  await addProfile(app);
  await app.page.locator('#profile').waitFor({ state: 'hidden' });
  assert.deepEqual(JSON.parse(read(app, 'profiles.json')).profiles.slice(0, -1), profiles);
});

test('damaged files are set aside and reported, and a newer one is left alone', async (t) => {
  const cut = VERSION_1.slice(0, 300);
  const app = await launchWith(t, {
    'profiles.json': cut,
    'profiles.json.damaged-1': 'from an earlier day',
    'history.json': '{ "version": 1, "runs": [7] }',
    'window.json': '',
  });
  await app.shows('#notices', join(app.data, 'profiles.json.damaged-2'));
  await app.shows('#notices', join(app.data, 'history.json.damaged-1'));
  assert.deepEqual(await namesIn(app), ['Bundled server']);

  // Damage done while the app runs is not overwritten either.
  const pathAsKey = VERSION_1.replace(/"5d41\w+"/, '"../window.json"');
  writeFileSync(join(app.data, 'profiles.json'), pathAsKey);
  await addProfile(app);
  await app.shows('#notices', /profiles\.0\.fingerprint.*profiles\.json\.damaged-3/);
  assert.deepEqual(
    [1, 2, 3].map((number) => read(app, `profiles.json.damaged-${number}`)),
    ['from an earlier day', cut, pathAsKey],
  );

  const newer = '{ "version": 2, "servers": [] }';
  writeFileSync(join(app.data, 'profiles.json'), newer);
  await addProfile(app);
  await app.shows('#profile-error', 'is from a newer McTiny');
  assert.equal(read(app, 'profiles.json'), newer);
});
