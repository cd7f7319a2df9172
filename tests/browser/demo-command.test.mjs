// `mctiny demo` as a process, and its page in Firefox.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { test } from 'node:test';
import puppeteer from 'puppeteer-core';
import { CLI, makeIdentity, run, temporaryFolder } from '../support/programs.mjs';
import { findBrowser, forbidOvertaking, PATIENCE_MS, recover, serveFiles } from './support.mjs';

/** `closed` resolves once the demo and both programs, which share its stderr, have all ended. */
async function startDemo(t, args = [], wrap = (command) => command) {
  const scratch = temporaryFolder();
  const [program, ...rest] = wrap([process.execPath, CLI, 'demo', '--port', '0', ...args]);
  const child = spawn(program, rest, {
    env: { ...process.env, TMPDIR: scratch },
    stdio: ['ignore', 'pipe', 'pipe'],
    detached: true,
  });
  let stderr = '';
  child.stderr.on('data', (chunk) => (stderr += chunk));
  const closed = once(child, 'close').then(([status]) => ({ status, stderr }));
  t.after(() => child.kill() && closed);
  const failed = closed.then(() => assert.fail(`the demo ended: ${stderr}`));
  const [line] = await Promise.race([once(createInterface(child.stdout), 'line'), failed]);
  const [url] = /http:\/\/127\.0\.0\.1:\d+\/$/.exec(line);
  return { child, url, closed, scratch };
}

test('Ctrl-C leaves no process and no key behind', { timeout: PATIENCE_MS }, async (t) => {
  const { child, url, closed, scratch } = await startDemo(t);
  assert.equal((await fetch(url)).status, 200);
  assert.equal(readdirSync(scratch).length, 1);
  process.kill(-child.pid, 'SIGINT');
  const { status, stderr } = await closed;
  assert.equal(status, 0);
  assert.doesNotMatch(stderr, /has stopped/);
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
    assert.equal((await (await fetch(`${url}demo.json`)).json()).fingerprint, fingerprint);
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
