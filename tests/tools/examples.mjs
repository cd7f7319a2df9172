// The example apps, as a user installs and tests them.
import assert from 'node:assert/strict';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { chromiumPath, findBrowser } from '../browser/support.mjs';
import { closedPort } from '../support/ports.mjs';
import { output, ROOT, temporaryFolder } from '../support/programs.mjs';
import { env, tarball, timeout } from './support.mjs';

/** Follows docs/web-apps.md in a copy of an example, up to its build. */
export async function installExample(name) {
  const cwd = temporaryFolder();
  const source = join(ROOT, 'examples', name);
  const sources = ['ls-files', '--cached', '--others', '--exclude-standard'];
  for (const file of (await output('git', sources, { cwd: source })).trim().split('\n'))
    cpSync(join(source, file), join(cwd, file));

  const flags = ['--prefer-offline', '--no-audit', '--no-fund', '--include=dev'];
  await output('npm', ['install', ...flags, tarball], { cwd, env, timeout });
  const PORT = String(await closedPort());
  return { cwd, timeout, env: { ...env, HOME: temporaryFolder(), PORT } };
}

const BROWSERS = {
  chromium: () => ({ CHROMIUM: chromiumPath() }),
  firefox: () => ({ FIREFOX: findBrowser('FIREFOX', 'firefox-esr', 'firefox') }),
};

/** Runs an example's own Playwright tests. One of the five cannot run on a development server. */
export async function checkExample(app, browser, { dev = false } = {}) {
  const settings = { FORCE_COLOR: '0', ...BROWSERS[browser](), ...(dev && { DEV: '1' }) };
  const flags = [
    '--reporter=list',
    `--project=${browser}`,
    ...(dev ? ['--grep-invert=@built'] : []),
  ];
  const options = { ...app, env: { ...app.env, ...settings } };
  const report = await output('npm', ['test', '--', ...flags], options);
  assert.match(report, new RegExp(`^ +${dev ? 4 : 5} passed`, 'm'));
}
