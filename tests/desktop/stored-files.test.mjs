// Every later release must pass the tests that have fixtures, and change none of those.
import assert from 'node:assert/strict';
import { mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { gunzipSync } from 'node:zlib';
import { rebuildState, RELEASES } from '../compatibility/releases.mjs';
import { ROOT, temporaryFolder } from '../support/programs.mjs';
import { launchFor } from './support.mjs';

const VERSION_1 = readFileSync(
  join(ROOT, 'tests/compatibility/fixtures/desktop-profiles-v1.json'),
  'utf8',
);

function launchWith(t, files) {
  const data = temporaryFolder();
  mkdirSync(join(data, 'traces'));
  for (const [name, content] of Object.entries(files)) writeFileSync(join(data, name), content);
  return launchFor(t, { data });
}

const read = (app, name) => readFileSync(join(app.data, name), 'utf8');
const namesIn = (app) => app.page.locator('#server option').allTextContents();

/** Saves the bundled server as if it were someone else's. */
async function addProfile(app) {
  const { address } = await app.server();
  const folder = join(app.data, 'server/public');
  await app.addServer('New', address, join(folder, readdirSync(folder)[0]));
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
    assert.equal(await app.page.getByLabel('Address').inputValue(), address);
    assert.equal(await app.page.locator('#key-fingerprint').textContent(), fingerprint);
    await app.page.keyboard.press('Escape');
  }
  await addProfile(app);
  await app.page.locator('#profile').waitFor({ state: 'hidden' });
  assert.deepEqual(JSON.parse(read(app, 'profiles.json')).profiles.slice(0, -1), profiles);
});

/** Both are of version 1. The second has the optional fields: tickets, client keys and transfers. */
const HISTORIES = {
  '1.0.0': 'desktop-history-v1.json.gz',
  '1.1.0': 'desktop-history-1.1.0.json.gz',
};

async function assertOpensWhole(t, fixture) {
  const packed = readFileSync(join(ROOT, 'tests/compatibility/fixtures', fixture));
  const files = JSON.parse(gunzipSync(packed));
  const { runs } = JSON.parse(files['history.json']);
  const app = await launchWith(t, files);
  await app.exchange();
  assert.deepEqual(JSON.parse(read(app, 'history.json')).runs.slice(1), runs);

  const exported = join(temporaryFolder(), 'trace.json');
  await app.answerDialogs(exported);
  for (const [at, run] of runs.entries()) {
    const { events } = JSON.parse(files[`traces/${run.id}.json`]);
    const row = app.page.locator('#history tbody tr').nth(at + 1);
    await row.click();
    await row.and(app.page.locator('[aria-current=true]')).waitFor();
    assert.equal(await app.page.locator('.marks li').count(), run.interventions.length);
    assert.equal(await app.text('[data-fact=key-check]'), run.outcome.keyCheck ?? '–');
    await app.press('Export JSON…');
    await app.shows('#history-note', exported);
    const trace = JSON.parse(readFileSync(exported));
    delete run.outcome.ticket;
    assert.deepEqual([trace.run, trace.events.length], [run, events.length]);
  }
  assert.equal(await app.page.locator('#notices li').count(), 0);
}

for (const [release, fixture] of Object.entries(HISTORIES)) {
  test(`the history and traces of release ${release} open whole, and outlast a new run`, (t) =>
    assertOpensWhole(t, fixture));
}

test('the bundled server of 1.1.0 keeps its identity, and loses its old cookie keys', async (t) => {
  const release = RELEASES.find(({ version }) => version === '1.1.0');
  const { fingerprint } = JSON.parse(readFileSync(release.path('throwaway-sessions.json')));
  const data = temporaryFolder();
  renameSync(rebuildState(release), join(data, 'server'));
  const app = await launchFor(t, { data });
  await app.exchange();
  assert.equal(app.newestRun().server.fingerprint, fingerprint);
  assert.match(read(app, 'server/secret/schedule'), /^cookie-keys directory$/m);
  assert.ok(!readdirSync(join(data, 'server/secret/temporary-cookie-keys')).includes('latest'));
  assert.equal(await app.page.locator('#notices li').count(), 0);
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
