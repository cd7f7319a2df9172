// What the window's page cannot do.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { after, before, test } from 'node:test';
import { launch } from './support.mjs';

let app;
before(async () => (app = await launch()));
after(() => app.close());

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
    ['sendFile', { source: 'file', slow: true, path: app.data }],
    ['readTrace', '../history'],
    ['exportTrace', crypto.randomUUID(), 'exe'],
    ['saveProfile', { name: '', address, fingerprint: '../history.json' }],
    ['fetchKey', 7],
    ['openTrace', app.data],
    ['orderRig', 'stop'],
    ['converse', address],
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
