// The packaged app: its layout, its fuses, and that it works.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { temporaryFolder } from '../support/programs.mjs';
import { checkStop } from '../support/tour.mjs';
import { launchPackage, PACKAGE, processes } from './support.mjs';

const RESOURCES = join(PACKAGE, 'resources');
const BINARIES = join(RESOURCES, 'app.asar.unpacked/node_modules/mctiny/prebuilds');
const TARGET = `${process.platform}-${process.arch}`;

let app;
const preload = join(temporaryFolder(), 'preload.cjs');
before(async () => {
  writeFileSync(preload, "require('fs').writeFileSync(__filename + '.ran', '')");
  const env = { ELECTRON_RUN_AS_NODE: '1', NODE_OPTIONS: `--require=${preload}` };
  app = await launchPackage(['--inspect=127.0.0.1:0'], env);
});
after(() => app.close());

test('the app is in an asar, with the addon and the server beside it', async () => {
  assert.deepEqual(readdirSync(RESOURCES), ['app.asar', 'app.asar.unpacked']);
  assert.deepEqual(readdirSync(BINARIES), [TARGET]);
  const names = ['mctiny-master', 'mctiny-rotate', 'mctiny-server', 'mctiny.node'];
  assert.deepEqual(readdirSync(join(BINARIES, TARGET)), names);

  const { pid } = await app.server();
  const { command } = processes().find((each) => each.pid === pid);
  assert.ok(command.startsWith(join(BINARIES, TARGET, 'mctiny-server')), command);
});

test('it opened as an app, ignoring ELECTRON_RUN_AS_NODE, NODE_OPTIONS and --inspect', () => {
  assert.ok(!existsSync(`${preload}.ran`));
  assert.doesNotMatch(app.log(), /Debugger listening/);
});

test('both engines, the crowd, the thief, streams and the tour work from the package', async () => {
  for (const engine of ['native', 'wasm']) {
    await app.page.locator('#engine').selectOption(engine);
    assert.match(await app.exchange(), /^Both sides hold the same key/);
  }
  const { runs } = await app.page.evaluate(() => window.desktop.snapshot());
  assert.deepEqual(
    runs.map(({ outcome }) => outcome.stats.engine),
    ['wasm', 'native'],
  );
  await app.press('Start a crowd');
  await app.shows('#crowd-note', /^[1-9]/);
  await app.press('Stop crowd');
  await app.tab('Stolen keys');
  await app.press('Steal the server’s keys');
  await app.shows('#theft-note', 'opens 2 of 2');
  await app.tab('File over a stream');
  await app.press('Send 100 MB');
  await app.shows('#file-received', /^[1-9]/);
  await app.press('Stop');
  await app.shows('#file-status', 'Stopped');
  await app.press('Present');
  await checkStop(app.page, 1);
  assert.deepEqual(app.errors, []);
});
