// The packed tarball, in an application with no bundler configuration.
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { promisify } from 'node:util';
import * as vite from 'vite';
import webpack from 'webpack';
import { startTestServer } from 'mctiny/testing';
import { pack } from '../../scripts/lib/pack.mjs';
import { output, temporaryFolder } from '../support/programs.mjs';
import {
  assertAgreed,
  BLANK_PAGE,
  exchangeWith,
  launchChromium,
  newPage,
  serveFiles,
} from './support.mjs';

const app = temporaryFolder();
let browser, backend;

/** Unpacked without its dependencies, which the browser entry must not need. */
async function unpackTarball() {
  const folder = join(app, 'node_modules', 'mctiny');
  mkdirSync(folder, { recursive: true });
  await output('tar', ['-xf', pack().tarball, '-C', folder, '--strip-components=1']);
}

before(async () => {
  [browser, backend] = await Promise.all([
    launchChromium(),
    startTestServer({ webTransport: true, cookieKeys: 'directory' }),
    unpackTarball(),
  ]);
  const target = { relay: backend.relayUrl, fingerprint: backend.fingerprint };
  const files = {
    'package.json': JSON.stringify({ private: true, type: 'module' }),
    'index.html': `${BLANK_PAGE}<script type="module" src="/src/index.js"></script>`,
    'public/server-key': backend.serverKey.toBytes(),
    'src/index.js': `import { connect, loadServerKey, McTinyError } from 'mctiny';
      const mctiny = { connect, loadServerKey, McTinyError };
      globalThis.result = (${exchangeWith})(mctiny, ${JSON.stringify(target)});`,
  };
  for (const folder of ['public', 'src']) mkdirSync(join(app, folder));
  for (const [name, content] of Object.entries(files)) writeFileSync(join(app, name), content);
});
after(() => Promise.all([browser?.close(), backend?.close()]));

async function assertWorks(t, url) {
  const page = await newPage(t, browser);
  await page.goto(url);
  await assertAgreed(await page.evaluate(() => globalThis.result), backend.stateDir);
}

async function assertBuildWorks(t, folder, moreFiles) {
  const files = readdirSync(folder, { recursive: true })
    .filter((name) => statSync(join(folder, name)).isFile())
    .map((name) => [`/${name}`, readFileSync(join(folder, name))]);
  const site = await serveFiles({ ...Object.fromEntries(files), ...moreFiles });
  t.after(site.close);
  await assertWorks(t, site.url);
}

test("Vite's development server", async (t) => {
  const listen = { host: '127.0.0.1', port: 0 };
  const server = await vite.createServer({ root: app, logLevel: 'error', server: listen });
  t.after(() => server.close());
  await server.listen();
  await assertWorks(t, server.resolvedUrls.local[0]);
});

test("the layout of Vite's development server before version 8", async (t) => {
  const moved = '/node_modules/.vite/deps/mctiny.js';
  await assertBuildWorks(t, app, {
    [moved]: readFileSync(join(app, 'node_modules/mctiny/dist/mctiny.mjs')),
    '/src/index.js': readFileSync(join(app, 'src/index.js'), 'utf8').replace('mctiny', moved),
    '/server-key': backend.serverKey.toBytes(),
  });
});

test('a Vite build', async (t) => {
  await vite.build({ root: app, logLevel: 'error' });
  await assertBuildWorks(t, join(app, 'dist'));
});

test('a webpack build', async (t) => {
  const path = join(app, 'webpack');
  const stats = await promisify(webpack)({ context: app, mode: 'production', output: { path } });
  const { errors, warnings } = stats.toJson({ all: false, errors: true, warnings: true });
  const aboutSize = ({ message }) => /size limit|performance recommendations/.test(message);
  assert.deepEqual([...errors, ...warnings.filter((warning) => !aboutSize(warning))], []);
  await assertBuildWorks(t, path, {
    '/index.html': `${BLANK_PAGE}<script src="/main.js"></script>`,
    '/server-key': backend.serverKey.toBytes(),
  });
});
