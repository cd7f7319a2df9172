// What a clone offers someone who builds or releases it.
import assert from 'node:assert/strict';
import { cpSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { installCondaPackage } from '../../scripts/lib/tools.mjs';
import { output, ROOT, run, temporaryFolder } from '../support/programs.mjs';
import { environmentWith } from './project.mjs';

const ACTIONLINT_VERSION = '1.7';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');

test('a missing tool gets one line that says how to install it', async (t) => {
  const cwd = temporaryFolder();
  for (const name of ['scripts', 'package-lock.json']) {
    cpSync(join(ROOT, name), join(cwd, name), { recursive: true });
  }
  symlinkSync(join(ROOT, 'node_modules'), join(cwd, 'node_modules'));

  for (const [missing, part, present] of [
    ['cc', 'native', []],
    ['cmake', 'native', ['cc']],
    ['cargo', 'native', ['cc', 'cmake']],
    ['go', 'relay', []],
    ['emscripten', 'wasm', []],
  ]) {
    await t.test(missing, async () => {
      const env = { ...environmentWith(...present), XDG_CACHE_HOME: temporaryFolder() };
      const build = await run(process.execPath, ['scripts/build.mjs', part], { cwd, env });
      assert.equal(build.status, 1);
      const complaint = build.stderr.replace(/^mctiny: building .*\n/, '');
      assert.match(complaint, new RegExp(`^mctiny: ${missing} is missing: install .*\n$`));
    });
  }
});

test('the notices name every module of the relay', () => {
  const modules = read('server/relay/go.mod').match(/(?<=^\t)\S+(?= v)/gm);
  assert.ok(modules.length > 0);
  const notices = read('THIRD-PARTY-NOTICES.md');
  for (const module of modules) assert.ok(notices.includes(`\`${module}\``), module);
});

test('actionlint accepts the workflow', async () => {
  const actionlint = join(installCondaPackage('actionlint', ACTIONLINT_VERSION), 'actionlint');
  assert.equal(await output(actionlint, ['.github/workflows/ci.yml'], { cwd: ROOT }), '');
});
