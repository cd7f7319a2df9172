// The example apps' one route that is open to anyone. tests/tools/vite.test.mjs runs a whole app.
import assert from 'node:assert/strict';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { addIdentity } from 'mctiny/server';
import { makeIdentity, ROOT, start, temporaryFolder } from '../support/programs.mjs';
import { read } from './pages.mjs';

const SERVER = read('examples/vite-express/server.js');

/** Runs the app's server with one more route, which says how often it has read its identity. */
function startCounting(stateDir) {
  const cwd = temporaryFolder();
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(ROOT, join(cwd, 'node_modules/mctiny'));
  symlinkSync(join(ROOT, 'node_modules/express'), join(cwd, 'node_modules/express'));
  const counting = SERVER.replace('currentIdentity(stateDir)', '(readings++, $&)').replace(
    /console\.log\(.*`\)/,
    'console.log(JSON.stringify(httpServer.address()))',
  );
  const files = {
    'package.json': '{ "type": "module" }',
    'api.js': read('examples/vite-express/api.js'),
    'server.js': `let readings = 0;${counting}site.get('/readings', (_, to) => to.json(readings));`,
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
  const env = { HOST: '127.0.0.1', PORT: '0', MCTINY_STATE: stateDir };
  return start(process.execPath, ['server.js'], { cwd, env });
}

test('/fingerprint reads the identity at most once a second, and follows a new one', async (t) => {
  const { stateDir, fingerprint } = await makeIdentity();
  const server = await startCounting(stateDir);
  t.after(() => server.stop());
  const get = async (path) => (await fetch(`http://127.0.0.1:${server.port}${path}`)).text();

  const began = performance.now();
  for (let round = 0; round < 10; round++) {
    const answers = await Promise.all(Array.from({ length: 10 }, () => get('/fingerprint')));
    assert.deepEqual(new Set(answers), new Set([fingerprint]));
  }
  const allowed = 1 + Math.ceil((performance.now() - began) / 1000);
  const readings = Number(await get('/readings'));
  assert.ok(readings >= 1 && readings <= allowed, `${readings} readings`);

  const added = await addIdentity(stateDir);
  while ((await get('/fingerprint')) !== added.fingerprint) await sleep(100);
});

test('examples/next has the same route', () => {
  const [route] = SERVER.match(/^let identity;[^]*?^}\);/m);
  assert.ok(read('examples/next/server.js').includes(route));
});
