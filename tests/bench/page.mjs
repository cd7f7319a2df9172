// A page's first connection, against echoing its bytes. Each page is new, with empty caches.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { describeSteps } from 'mctiny';
import { ROOT } from '../support/programs.mjs';
import { withEchoingRelay } from './browser.mjs';
import { alternate, row } from './statistics.mjs';

const { serveDemoPage } = createRequire(import.meta.url)('../../dist/node/cli/demo-page.js');

const FILES = ['/mctiny.mjs', '/mctiny-worker.js', '/mctiny.wasm'];
/** About the least that a person takes to find a button. */
const READING_MS = 1000;

/** Runs in the demo page. */
function timeStartButton() {
  const status = document.querySelector('[role=status]');
  return new Promise((resolve, reject) => {
    const clickedAt = performance.now();
    new MutationObserver(() => {
      if (status.dataset.state === 'done') resolve(performance.now() - clickedAt);
      if (status.dataset.state === 'error') reject(new Error(status.textContent));
    }).observe(status, { attributes: true });
    document.querySelector('#start').click();
  });
}

/** Runs in a blank page, which loads the library and the server's key, and may then wait. */
async function timeConnect({ relay, fingerprint, waitMs }) {
  let startedAt = performance.now();
  const { connect, loadServerKey } = await import('/mctiny.mjs');
  const serverKey = await loadServerKey('/server-key', { fingerprint });
  if (waitMs) {
    await new Promise((resolve) => setTimeout(resolve, startedAt + waitMs - performance.now()));
    startedAt = performance.now();
  }
  await connect(relay.url, { serverKey, relayTransport: 'webtransport' });
  return performance.now() - startedAt;
}

/** Runs in a blank page. */
async function timeFirstEcho({ relay, steps }) {
  const { timeEcho } = await import('/echo.mjs');
  return (await timeEcho(relay, steps)).totalMs;
}

export const measure = ({ rounds = 9 } = {}) =>
  withEchoingRelay(async ({ browser, site, relay, serverKey, fingerprint }) => {
    const steps = await describeSteps('hybrid');
    async function visit({ url }, pauseMs, action, settings) {
      const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
      try {
        await page.goto(url);
        await sleep(pauseMs);
        return await page.evaluate(action, { relay, fingerprint, ...settings });
      } finally {
        await page.close();
      }
    }

    const demo = await serveDemoPage({ port: 0, relay: relay.url, serverKey, fingerprint });
    const [onDemo, onBlank, atOnce, echo] = await alternate(
      { rounds },
      () => visit(demo, READING_MS, timeStartButton),
      () => visit(site, 0, timeConnect, { waitMs: READING_MS }),
      () => visit(site, 0, timeConnect),
      () => visit(site, READING_MS, timeFirstEcho, { steps }),
    ).finally(() => demo.close());
    const sizes = FILES.map((name) => gzipSync(readFileSync(join(ROOT, 'dist', name))).length);
    return {
      clickToKey: { demo: row(onDemo, echo), blank: row(onBlank, echo) },
      importToKey: row(atOnce, echo),
      pageKB: sizes.reduce((sum, size) => sum + size) / 1000,
    };
  });
