// What a clone offers someone who builds or releases it.
import assert from 'node:assert/strict';
import { cpSync, readFileSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { installCondaPackage } from '../../scripts/lib/tools.mjs';
import { output, ROOT, run, temporaryFolder } from '../support/programs.mjs';
import { environmentWith, USER_ENVIRONMENT } from './project.mjs';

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

/** A clone's scripts, around a CMake project that configures only once `ready` exists. */
function scriptsAroundSmallProject() {
  const cwd = join(temporaryFolder(), 'clone');
  cpSync(join(ROOT, 'scripts'), join(cwd, 'scripts'), { recursive: true });
  writeFileSync(
    join(cwd, 'CMakeLists.txt'),
    `cmake_minimum_required(VERSION 3.20)
    project(small NONE)
    file(GLOB ready ready)
    set(FOUND "\${ready}" CACHE STRING "")
    if(NOT FOUND)
      message(FATAL_ERROR "not ready")
    endif()`,
  );
  return cwd;
}

test('a build recovers from a failed configuration, and from a moved clone', async () => {
  const script = "(await import('./scripts/lib/cmake.mjs')).cmakeBuild('small', {})";
  const build = (cwd) => run(process.execPath, ['--input-type=module', '-e', script], { cwd });
  const cwd = scriptsAroundSmallProject();
  assert.match((await build(cwd)).stderr, /not ready/);
  writeFileSync(join(cwd, 'ready'), '');
  assert.equal((await build(cwd)).status, 0);
  renameSync(cwd, `${cwd}-moved`);
  assert.equal((await build(`${cwd}-moved`)).status, 0);
});

test('on another system, the test command lists what it leaves out', async () => {
  const asMac = "data:text/javascript,Object.defineProperty(process,'platform',{value:'darwin'})";
  const args = ['--import', asMac, 'scripts/test.mjs', 'erasure'];
  const { stderr } = await run(process.execPath, args, { cwd: ROOT });
  assert.match(stderr, /left out tests.erasure.client.test.mjs, which needs Linux/);
  assert.doesNotMatch(stderr, /apt-get/);
});

test('the end of a failed run shows each failure again', async () => {
  const cwd = temporaryFolder();
  const sources = {
    'fails.cjs': `require('node:test')('a sum', () => require('node:assert').equal(1 + 1, 3));`,
    'crashes.cjs': `throw new Error('no such fixture');`,
  };
  for (const [name, source] of Object.entries(sources)) writeFileSync(join(cwd, name), source);
  const script = `const { runFiles } = await import('./scripts/lib/test-files.mjs');
    const jobs = process.argv.slice(1).map((file) => ({ file, node: process.execPath, label: '' }));
    await runFiles(jobs, { mostAtOnce: 2, fileMinutes: 2, totalMinutes: 2 });`;
  const files = Object.keys(sources).map((name) => join(cwd, name));
  const options = { cwd: ROOT, env: { ...USER_ENVIRONMENT, XDG_CACHE_HOME: cwd } };
  const shown = await output(
    process.execPath,
    ['--input-type=module', '-e', script, ...files],
    options,
  );
  const end = shown.slice(shown.search(/\.cjs ended with/));
  assert.match(end, /a sum[^]*2 == 3/);
  assert.match(end, /Error: no such fixture/);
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
