// A user's project: a folder outside the checkout that has installed the package.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { which } from '../../scripts/lib/shell.mjs';
import { output, ROOT, temporaryFolder } from '../support/programs.mjs';

/** Without the settings that `npm test` passes down, which point into the checkout. */
export const USER_ENVIRONMENT = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^(npm_(?!config_)|npm_config_local_prefix|NODE_TEST|INIT_CWD)/.test(name),
  ),
);

/** An environment whose PATH holds these programs and no others. */
export function environmentWith(...programs) {
  const PATH = temporaryFolder();
  for (const program of programs) symlinkSync(which(program), join(PATH, program));
  return { ...USER_ENVIRONMENT, CC: undefined, PATH };
}

/** Installs `source` in an empty folder, adds consumer/, and gives the options to run them with. */
export async function install(source, env = environmentWith('sh', 'node', 'npm', 'npx')) {
  const project = { cwd: temporaryFolder(), env };
  writeFileSync(join(project.cwd, 'package.json'), '{ "private": true }');
  const flags = ['--prefer-offline', '--no-audit', '--no-fund'];
  await output('npm', ['install', ...flags, source], { ...project, timeout: 3_600_000 });
  cpSync(join(ROOT, 'tests/package/consumer'), project.cwd, { recursive: true });
  return project;
}

/** A copy of a project, as it would be on a platform that the package has no binaries for. */
export function withoutPrebuilds(project) {
  const bare = { ...project, cwd: temporaryFolder() };
  cpSync(project.cwd, bare.cwd, { recursive: true, verbatimSymlinks: true });
  rmSync(join(bare.cwd, 'node_modules/mctiny/prebuilds'), { recursive: true });
  return bare;
}

/** Runs import.mjs or require.cjs. `command` ends with that file. */
export async function checkExchange([program, ...args], project, engine) {
  const result = JSON.parse(await output(program, args, project));
  assert.deepEqual(result, { reply: 'hello, world', client: engine, server: engine });
}

/** Runs files.mjs. `command` ends with that file. */
export async function checkFiles([program, ...args], project, engine) {
  const result = JSON.parse(await output(program, args, project));
  assert.deepEqual(result, { client: engine, server: engine });
}

export async function checkPrograms(project) {
  assert.match(await output('node', ['programs.mjs'], project), /agree/);
}

export async function checkDemo(project) {
  const args = ['--no', 'mctiny', 'demo', '--port', '0'];
  const stdio = ['ignore', 'pipe', 'inherit'];
  // In a group of its own, to be stopped as Ctrl-C would: npx passes no signal on.
  const demo = spawn('npx', args, { ...project, stdio, detached: true });
  const closed = once(demo, 'close');
  const lines = createInterface(demo.stdout)[Symbol.asyncIterator]();
  const { value: greeting } = await lines.next();
  assert.ok(greeting, 'the demo ended early');
  try {
    const [page] = greeting.match(/http:\S+/);
    const get = async (path) => {
      const response = await fetch(new URL(path, page));
      assert.equal(response.status, 200, path);
      return Buffer.from(await response.arrayBuffer());
    };
    assert.match(String(await get('/')), /page\.js/);
    await Promise.all(['page.js', 'page.css', 'mctiny-worker.js', 'server-key'].map(get));
    assert.ok(WebAssembly.validate(await get('mctiny.wasm')));
  } finally {
    process.kill(-demo.pid, 'SIGINT');
    await closed;
  }
}
