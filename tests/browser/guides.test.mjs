// The guides' examples that need a browser, run as they are printed.
import assert from 'node:assert/strict';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { blocksIn } from '../docs/pages.mjs';
import { CLI, output, ROOT, start, temporaryFolder } from '../support/programs.mjs';
import {
  BLANK_PAGE,
  launchOptions,
  launchChromium,
  libraryFiles,
  newPage,
  PATIENCE_MS,
  serveFiles,
} from './support.mjs';

const examplesIn = (page, languages = '[jt]s|html') => blocksIn(`docs/${page}`, languages);

/** A folder with the given files, in which the package and the named tools are installed. */
function project(tools, files) {
  const cwd = temporaryFolder();
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(ROOT, join(cwd, 'node_modules/mctiny'));
  for (const name of tools)
    symlinkSync(join(ROOT, 'node_modules', name), join(cwd, 'node_modules', name));
  for (const [name, content] of Object.entries(files)) writeFileSync(join(cwd, name), content);
  return cwd;
}

const pageThatRuns = (script) =>
  `${BLANK_PAGE}<script type="importmap">{"imports":{"mctiny":"/mctiny.mjs"}}</script><body><script type="module">${script}</script>`;

test('web-apps.md: one process and one port, under the page’s own policy', async (t) => {
  const [printedBackEnd, html, frontEnd] = examplesIn('web-apps.md');
  const [policy] = examplesIn('web-apps.md', 'text');
  const setPolicy = `(response) => response.set('content-security-policy', "${policy.trim()}")`;
  const backEnd = printedBackEnd.replace("'public'", `'public', { setHeaders: ${setPolicy} }`);
  const cwd = project(['express'], {
    'server.mjs': `let listener;${backEnd.replace('site.listen(3000', 'listener = site.listen(0')}
      console.log(JSON.stringify(listener.address()));`,
  });
  const env = { ...process.env, HOME: temporaryFolder() };
  const [setUp] = examplesIn('web-apps.md', 'sh');
  const script = setUp.replace('npx mctiny', `"${process.execPath}" "${CLI}"`);
  const printed = await output('bash', ['-ec', script], { cwd, env });
  const [fingerprint] = printed.match(/(?<=Fingerprint: )\w+/);
  writeFileSync(join(cwd, 'public/index.html'), html);
  writeFileSync(join(cwd, 'public/page.mjs'), frontEnd.replace('FINGERPRINT', fingerprint));
  const [server, browser] = await Promise.all([
    start(process.execPath, ['server.mjs'], { cwd, env }),
    launchChromium(),
  ]);
  const page = await newPage(t, browser);
  t.after(() => Promise.all([browser.close(), server.stop()]));

  await page.goto(`http://127.0.0.1:${server.port}/`);
  await page.getByText(/^[\da-f]{64}$/).waitFor();
  assert.equal((await fetch(`${page.url()}hello`)).status, 404);
});

test('testing.md: the fixture, in Playwright Test', async (t) => {
  const site = await serveFiles({
    ...libraryFiles(),
    '/index.html': pageThatRuns(examplesIn('testing.md')[2]),
  });
  t.after(site.close);
  const config = {
    timeout: PATIENCE_MS,
    expect: { timeout: PATIENCE_MS },
    use: { baseURL: site.url, launchOptions: launchOptions() },
  };
  const cwd = project(['@playwright'], {
    'playwright.config.mjs': `export default ${JSON.stringify(config)};`,
    'page.spec.ts': examplesIn('testing.md')[1],
  });
  const playwright = join(ROOT, 'node_modules/@playwright/test/cli.js');
  assert.match(await output(process.execPath, [playwright, 'test'], { cwd }), /1 passed/);
});
