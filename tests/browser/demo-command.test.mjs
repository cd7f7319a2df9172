// `mctiny demo` as a process, its page in Firefox, and its controls and tour in Chromium.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import puppeteer from 'puppeteer-core';
import { startDemo } from '../support/demo.mjs';
import { closedPortPair } from '../support/ports.mjs';
import { CLI, makeIdentity, run, temporaryFolder } from '../support/programs.mjs';
import { checkStop, testTour } from '../support/tour.mjs';
import {
  findBrowser,
  forbidOvertaking,
  launchChromium,
  newPage,
  PATIENCE_MS,
  recover,
  serveFiles,
} from './support.mjs';

const describe = async ({ url }) => (await fetch(`${url}demo.json`)).json();

test('Ctrl-C leaves no process and no key behind', { timeout: PATIENCE_MS }, async (t) => {
  const { child, url, closed, scratch } = await startDemo(t);
  assert.equal((await fetch(url)).status, 200);
  assert.equal(readdirSync(scratch).length, 1);
  process.kill(-child.pid, 'SIGINT');
  const { status, stderr } = await closed;
  assert.equal(status, 0);
  assert.doesNotMatch(stderr, /stopped/);
  assert.deepEqual(readdirSync(scratch), []);
});

test('a kill of npx ends the demo too', { timeout: PATIENCE_MS }, async (t) => {
  const npx = (command) => ['npm', 'exec', '--offline', '--call', `"${command.join('" "')}"`];
  const { child, url, closed } = await startDemo(t, [], npx);
  child.kill();
  await closed;
  await assert.rejects(fetch(url));
});

test('with an existing state directory', { timeout: PATIENCE_MS }, async (t) => {
  const { stateDir, fingerprint } = await makeIdentity();
  const { child, url, closed } = await startDemo(t, ['--state', stateDir]);

  await t.test('it serves that identity', async () => {
    assert.equal((await describe({ url })).fingerprint, fingerprint);
  });

  await t.test('it serves its own files only, under a strict policy', async () => {
    const policy = (await fetch(url)).headers.get('content-security-policy');
    assert.match(policy, /^default-src 'self'; script-src 'self' 'wasm-unsafe-eval';/);
    assert.doesNotMatch(policy, /unsafe-inline|\*/);
    for (const path of ['package.json', 'node/index.js', '..%2fpackage.json', 'secret/']) {
      assert.equal((await fetch(url + path)).status, 404, path);
    }
    assert.equal((await fetch(url, { method: 'POST' })).status, 405);
  });

  await t.test('it takes orders only from its own origin', async () => {
    const { origin, port } = new URL(url);
    const ask = (path, headers, method = 'POST') =>
      fetch(`${url}control/${path}`, { method, headers });
    const pid = async () => (await (await ask('read', { origin })).json()).pid;
    const before = await pid();
    for (const other of ['null', 'http://127.0.0.1:1', `http://example.org:${port}`])
      assert.equal((await ask('kill', { origin: other })).status, 403, other);
    assert.equal((await ask('kill', {})).status, 403);
    assert.equal((await ask('kill', { origin }, 'GET')).status, 403);
    assert.equal((await ask('tour/nothing', { origin })).status, 404);
    assert.equal((await ask('tour/key-check/00', { origin })).status, 500);
    assert.ok(before > 0);
    assert.equal(await pid(), before);
  });

  await t.test('a kill takes the server and the relay with it', async () => {
    child.kill('SIGKILL');
    assert.equal((await closed).status, null);
  });
});

test('a busy port, a bad port and a folder without keys are named', async (t) => {
  const site = await serveFiles({});
  t.after(site.close);
  const { port } = new URL(site.url);
  const empty = temporaryFolder();
  for (const [args, expectedStatus, phrase] of [
    [['--port', port], 111, `Port ${port} is in use`],
    [['--port', '80.5'], 100, '--port must be'],
    [['--port', '0', '--state', empty], 111, `${empty} holds no identity`],
  ]) {
    const { status, stderr } = await run(process.execPath, [CLI, 'demo', ...args]);
    assert.ok(stderr.includes(phrase), stderr);
    assert.equal(status, expectedStatus);
  }
});

test('the page, with the demo behind it', async (t) => {
  const args = ['--port', String(await closedPortPair())];
  const [browser, demo] = await Promise.all([launchChromium(), startDemo(t, args)]);
  const page = await newPage(t, browser, { viewport: { width: 1280, height: 600 } });
  t.after(() => browser.close());
  await page.goto(demo.url);
  const reading = page.locator('#server-reading');
  async function exchange() {
    await page.getByRole('button', { name: 'Start' }).click();
    const status = page.locator('#status:is([data-state=done], [data-state=error])');
    assert.match(await status.textContent(), /^Both sides hold the same key/);
  }

  await page.getByRole('button', { name: 'Present' }).dblclick();
  await testTour(t, page);

  await t.test('kills the server, which comes back on its port', async () => {
    const [server] = /^Server \d+:/.exec(await reading.textContent());
    await page.getByRole('button', { name: 'Kill the server' }).click();
    await reading.filter({ hasText: /^Server \d+:/, hasNotText: server }).waitFor();
    await exchange();
    await reading.filter({ hasText: / (9[7-9]\d|[\d,]{5,}) answers/ }).waitFor();
  });

  await t.test('outlives the relay', async () => {
    const { pid } = demo.child;
    const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').trim().split(' ');
    const relay = children.find((each) =>
      /mctiny-relay/.test(readFileSync(`/proc/${each}/cmdline`)),
    );
    const health = new URL('/healthz', (await describe(demo)).relay);
    const noticed = once(demo.child.stderr, 'data');
    process.kill(Number(relay), 'SIGKILL');
    assert.match(String(await noticed), /^mctiny-relay stopped \(SIGKILL\).* Starting it again/s);
    while (!(await fetch(health).catch(() => undefined))) await sleep(50);
    await exchange();
  });

  await t.test('finds the next demo on its port, with no reload', async (t) => {
    demo.child.kill();
    await demo.closed;
    await reading.filter({ hasText: 'The demo has stopped' }).waitFor();
    await startDemo(t, args);
    await exchange();
    await page.getByRole('button', { name: 'Present' }).click();
    await page.keyboard.press('1');
    await checkStop(page, 1);
  });
});

test('the page works in Firefox, over WebTransport', async (t) => {
  const stateDir = join(temporaryFolder(), 'state');
  const { url } = await startDemo(t, ['--state', stateDir]);
  const firefox = await puppeteer.launch({
    browser: 'firefox',
    executablePath: findBrowser('FIREFOX', 'firefox-esr', 'firefox'),
    // As root, Firefox refuses a home that belongs to another user, as a CI container's does.
    env: { ...process.env, HOME: temporaryFolder() },
    timeout: PATIENCE_MS,
  });
  t.after(() => firefox.close());
  const [page] = await firefox.pages();
  page.setDefaultTimeout(PATIENCE_MS);
  const text = (selector) => page.$eval(selector, (element) => element.textContent);

  await page.goto(url);
  await page.waitForSelector('#visualiser >>> .cell');
  await page.evaluate(forbidOvertaking);
  await page.click('#start');
  await page.waitForSelector('[data-state=done], [data-state=error]');
  assert.match(await text('[role=status]'), /^Both sides hold the same key.* over WebTransport/);
  assert.equal(await text('#visualiser >>> [data-counter=packets]'), '971 of 971 packets');
  const { keyCheck } = await recover(stateDir, await page.$eval('#ticket', ({ value }) => value));
  assert.equal(await text('[data-fact=key-check]'), keyCheck);
});
