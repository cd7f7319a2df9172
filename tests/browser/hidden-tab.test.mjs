// Playwright makes every page look visible, so this one is opened with Puppeteer.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import puppeteer from 'puppeteer-core';
import {
  assertAgreed,
  exchangeWith,
  launchOptions,
  libraryFiles,
  PATIENCE_MS,
  serveFiles,
  startBackend,
} from './support.mjs';

test('a hidden tab paces and resends with no timer of its own', async (t) => {
  const backend = await startBackend();
  const site = await serveFiles({ ...libraryFiles(), '/server-key': backend.serverKey });
  const { executablePath, args } = launchOptions();
  const browser = await puppeteer.launch({
    executablePath,
    args: ['--no-sandbox', ...args],
    protocolTimeout: PATIENCE_MS,
  });
  t.after(() => Promise.all([browser.close(), backend.stop(), site.close()]));
  const page = await browser.newPage();
  await page.goto(site.url);
  await (await browser.newPage()).bringToFront();
  await page.waitForFunction(() => document.hidden, { polling: 50 });

  // After five minutes, Chromium lets a hidden tab's timers run only once a minute.
  await page.evaluate(() => void (globalThis.setTimeout = () => 0));
  const target = {
    relay: backend.relay.url,
    fingerprint: backend.fingerprint,
    options: { impairment: { delayMs: 10, loss: 0.05 } },
  };
  const result = await page.evaluate(
    `import('/mctiny.mjs').then((mctiny) => (${exchangeWith})(mctiny, ${JSON.stringify(target)}))`,
  );
  await assertAgreed(result, backend.stateDir);
  assert.ok(result.retransmissions > 0);
});
