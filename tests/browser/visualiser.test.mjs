// `mctiny/visualiser` in someone else's page, under the strictest policy.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { test } from 'node:test';
import { build } from 'esbuild';
import { startTestServer } from 'mctiny/testing';
import { ROOT } from '../support/programs.mjs';
import { countPackets, launchChromium, libraryFiles, newPage, serveFiles } from './support.mjs';

const MANUAL = readFileSync(join(ROOT, 'docs/visualiser.md'), 'utf8');
const example = (language) => new RegExp(`^\`\`\`${language}\n([^]*?)^\`\`\``, 'm').exec(MANUAL)[1];

async function bundle(contents) {
  const stdin = { contents, resolveDir: ROOT };
  const { outputFiles } = await build({ stdin, bundle: true, format: 'esm', write: false });
  return outputFiles[0].text;
}

test('it is in a bundle only when it is imported', async () => {
  assert.doesNotMatch(await bundle("export * from 'mctiny';"), /mctiny-visualiser|--mctiny-/);
  assert.match(await bundle("export * from 'mctiny/visualiser';"), /--mctiny-accent/);
});

test('a server can import it, and a call there says what is missing', async () => {
  const required = createRequire(import.meta.url)('mctiny/visualiser');
  for (const { mountVisualiser } of [await import('mctiny/visualiser'), required]) {
    assert.throws(() => mountVisualiser(null), { code: 'INVALID_ARGUMENT', message: /element/ });
  }
});

test('in a page', async (t) => {
  const [browser, server] = await Promise.all([
    launchChromium(),
    startTestServer({ requireHybrid: false }),
  ]);
  const { fingerprint, relayUrl, serverKeyUrl } = server;
  const library = libraryFiles();
  const site = await serveFiles({
    ...library,
    '/server-key': Buffer.from(await (await fetch(serverKeyUrl)).arrayBuffer()),
    '/index.html': `${library['/index.html']}<link rel="stylesheet" href="/page.css">
      <body><p class="panel count">The page's own</p><script type="module" src="/page.js"></script>`,
    '/page.css': { type: 'text/css', body: `${example('css')} .cell, strong { display: none }` },
    '/page.js':
      await bundle(`const [fingerprint, relay] = ${JSON.stringify([fingerprint, relayUrl])};
      ${example('ts')}
      Object.assign(globalThis, { connect, relay, serverKey, onProgress, stop });`),
  });
  const page = await newPage(t, browser);
  t.after(() => Promise.all([browser.close(), server.close(), site.close()]));
  const shows = (selector, hasText) => page.locator(selector, { hasText }).waitFor();
  const styleOf = (selector, name) =>
    page
      .locator(selector)
      .first()
      .evaluate((each, key) => getComputedStyle(each)[key], name);
  await page.goto(site.url);

  await t.test("the manual's example draws the exchange, in the manual's theme", async () => {
    await shows('[data-stage=finished] [data-counter=packets]', '971 of 971 packets');
    assert.equal(await countPackets(page), 975);
    assert.equal(await styleOf('.series-answered', 'stroke'), 'rgb(102, 51, 153)');
    assert.equal(await styleOf('.chart', 'display'), 'none');
  });

  await t.test('styles cross its border in neither direction', async () => {
    assert.equal(await styleOf('.cell', 'display'), 'block');
    assert.equal(await styleOf('body > p', 'borderTopWidth'), '0px');
  });

  await t.test('each exchange replaces the last, whatever its mode and its end', async () => {
    const run = (options) =>
      page.evaluate((more) => {
        const { connect, relay, serverKey, onProgress, stop } = globalThis;
        const leave = new AbortController();
        const report = (progress) => {
          onProgress(progress);
          if (more.leave && progress.answered > 0) leave.abort();
        };
        const { mode, impairment } = more;
        const all = { serverKey, onProgress: report, signal: leave.signal, mode, impairment };
        return connect(relay, all).then((session) => session.close(), stop);
      }, options);
    await page.waitForFunction(() => globalThis.connect);
    await run({ leave: true, impairment: { delayMs: 100 } });
    await page.locator('[data-stage=stopped]').waitFor();
    assert.equal(await countPackets(page, 'sent'), 0);
    await run({ mode: 'mceliece' });
    await shows('[data-stage=finished] [data-counter=packets]', '971 of 971 packets');
    assert.equal(await countPackets(page), 971);
  });

  await t.test("unbundled, it needs neither 'unsafe-inline' nor a policy for markup", async () => {
    const policy = `default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; style-src 'none';
      require-trusted-types-for 'script'`.replace(/\s+/g, ' ');
    const strict = await serveFiles(
      { ...library, '/v.mjs': readFileSync(join(ROOT, 'dist/mctiny-visualiser.mjs')) },
      { 'content-security-policy': policy },
    );
    t.after(strict.close);
    const complaints = [];
    page.on('console', (entry) => entry.type() === 'error' && complaints.push(entry.text()));
    await page.goto(strict.url);
    // For the library's workers. Markup and script text stay forbidden.
    await page.evaluate(() => {
      globalThis.trustedTypes.createPolicy('default', { createScriptURL: String });
    });
    const mounted = await page.evaluateHandle(async () =>
      (await import('/v.mjs')).mountVisualiser(document.body),
    );
    await shows('[data-counter=packets]', '0 of 971 packets');
    assert.equal(await styleOf('.bands', 'display'), 'grid');
    await mounted.evaluate(({ unmount }) => unmount());
    assert.equal(await page.locator('body *').count(), 0);
    assert.deepEqual(complaints, []);
  });
});
