// The packaged app: its layout, that it works, and that its page is confined.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { launch, PACKAGE, processes } from './support.mjs';

const RESOURCES = join(PACKAGE, 'resources');
const BINARIES = join(RESOURCES, 'app.asar.unpacked/node_modules/mctiny/prebuilds');
const TARGET = `${process.platform}-${process.arch}`;

let app;
before(async () => (app = await launch({ packaged: true })));
after(() => app.close());

test('the app is in an asar, with the addon and the server beside it', async () => {
  assert.deepEqual(readdirSync(RESOURCES), ['app.asar', 'app.asar.unpacked']);
  assert.deepEqual(readdirSync(BINARIES), [TARGET]);
  const names = ['mctiny-master', 'mctiny-rotate', 'mctiny-server', 'mctiny.node'];
  assert.deepEqual(readdirSync(join(BINARIES, TARGET)), names);
  const path = await app.electron.evaluate((electron) => electron.app.getAppPath());
  assert.equal(path, join(RESOURCES, 'app.asar'));

  const { pid } = await app.server();
  const { command } = processes().find((each) => each.pid === pid);
  assert.ok(command.startsWith(join(BINARIES, TARGET, 'mctiny-server')), command);
});

test('both engines and the crowd work from the package', async () => {
  for (const engine of ['native', 'wasm']) {
    await app.page.locator('#engine').selectOption(engine);
    assert.match(await app.exchange(), /matches/);
  }
  const { runs } = await app.page.evaluate(() => window.desktop.snapshot());
  assert.deepEqual(
    runs.map(({ outcome }) => outcome.stats.engine),
    ['wasm', 'native'],
  );
  await app.press('Start a crowd');
  await app.shows('#crowd-note', /^[1-9]/);
  await app.press('Stop crowd');
  assert.deepEqual(app.errors, []);
});

test('the page is sandboxed and isolated, and has no Node', async () => {
  const window = await app.electron.browserWindow(app.page);
  const { sandbox, contextIsolation, nodeIntegration } = await window.evaluate((each) =>
    each.webContents.getLastWebPreferences(),
  );
  assert.deepEqual([sandbox, contextIsolation, nodeIntegration], [true, true, false]);
  const reachable = await app.page.evaluate(() => [
    ...['require', 'process', 'Buffer'].filter((name) => name in globalThis),
    ...['readKeyFile', 'invoke', 'send'].filter((name) => name in globalThis.desktop),
  ]);
  assert.deepEqual(reachable, []);
});

test('the main process refuses arguments of the wrong shape', async () => {
  const good = { server: 'bundled', engine: 'native', mode: 'hybrid', delayMs: 0, loss: 0 };
  const { address } = await app.server();
  for (const [name, ...args] of [
    ['run'],
    ['run', { ...good, loss: 1 }],
    ['run', { ...good, delayMs: NaN }],
    ['run', { ...good, server: address }],
    ['run', { ...good, address }],
    ['startCrowd', address],
    ['readTrace', '../history'],
    ['exportTrace', crypto.randomUUID(), 'exe'],
    ['saveProfile', { name: '', address, fingerprint: '../history.json' }],
    ['fetchKey', 7],
  ]) {
    const call = app.page.evaluate(
      ([method, values]) => window.desktop[method](...values),
      [name, args],
    );
    await assert.rejects(call, new RegExp(`Refused ${name}`));
  }
  const forged = app.page.evaluate(() => window.desktop.readDroppedKey({ path: '/nowhere' }));
  await assert.rejects(forged, /not a file on this computer/);
});

test('the page cannot fetch, inject markup, open a window or navigate', async (t) => {
  const requests = [];
  const web = createServer(({ url }, reply) => reply.end(String(requests.push(url))));
  await once(web.listen(0, '127.0.0.1'), 'listening');
  t.after(() => web.close().closeAllConnections());
  const url = `http://127.0.0.1:${web.address().port}/`;

  const attempt = (action) => app.page.evaluate(action, url);
  await assert.rejects(attempt((target) => fetch(target, { mode: 'no-cors' })));
  await assert.rejects(
    attempt(() => (document.body.innerHTML = '<p>')),
    /TrustedHTML/,
  );
  assert.equal(await attempt((target) => globalThis.open(target)), null);

  const window = await app.electron.browserWindow(app.page);
  await window.evaluate(({ webContents }) => {
    globalThis.prevented = new Promise((resolve) => {
      webContents.once('will-navigate', (event) => resolve(event.defaultPrevented));
    });
  });
  await attempt((target) => void location.assign(target));
  assert.equal(await app.electron.evaluate(() => globalThis.prevented), true);
  assert.equal(
    await window.evaluate((each) => each.webContents.getURL()),
    'mctiny://app/index.html',
  );
  assert.deepEqual(requests, []);
});
