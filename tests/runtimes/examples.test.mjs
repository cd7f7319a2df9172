import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { readdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { createClient, loadServerKey } from 'mctiny';
import { closedPort } from '../support/ports.mjs';
import { makeIdentity, output, temporaryFolder } from '../support/programs.mjs';
import { checkExample, installExample } from '../tools/examples.mjs';

async function build(app) {
  assert.doesNotMatch(await output('sh', ['-c', 'npm run build 2>&1'], app), /warning/i);
}

test('examples/vite-express passes its tests', async (t) => {
  const app = await installExample('vite-express');
  await build(app);
  await t.test('in Firefox', () => checkExample(app, 'firefox'));
  await t.test('on its development server', () => checkExample(app, 'chromium', { dev: true }));
});

test('examples/next passes its tests', async (t) => {
  const app = await installExample('next');
  await build(app);
  await t.test('in Chromium', () => checkExample(app, 'chromium'));
  await t.test('in Firefox', () => checkExample(app, 'firefox'));
  await t.test('on its development server', () => checkExample(app, 'chromium', { dev: true }));
});

test('a standalone build of Next.js serves, away from its project', async (t) => {
  const app = await installExample('next');
  const { stateDir, publicKeyPath } = await makeIdentity();
  const env = { ...app.env, HOSTNAME: '127.0.0.1', MCTINY_STATE: stateDir };
  const serverKey = await loadServerKey(publicKeyPath);

  async function checkDeployed(t, engine, config) {
    const port = await closedPort();
    const settings = JSON.stringify({ output: 'standalone', ...config });
    writeFileSync(join(app.cwd, 'next.config.js'), `export default ${settings};`);
    writeFileSync(
      join(app.cwd, 'instrumentation.js'),
      `export async function register() {
        if (process.env.NEXT_RUNTIME !== 'nodejs') return;
        const { serve } = await import('mctiny/server');
        const stateDir = process.env.MCTINY_STATE;
        await serve({ stateDir, host: '127.0.0.1', port: ${port}, engine: '${engine}', onRequest: () => 'pong' });
      }`,
    );
    await build({ ...app, env });
    const cwd = join(temporaryFolder(), 'standalone');
    renameSync(join(app.cwd, '.next/standalone'), cwd);
    const files = readdirSync(cwd, { recursive: true });
    assert.ok(!files.some((path) => path.includes('long-term-keys')), 'the build has secret keys');

    const server = spawn(process.execPath, ['server.js'], {
      cwd,
      env,
      stdio: ['ignore', 'ignore', 'inherit'],
    });
    t.after(() => server.kill('SIGKILL'));
    // It keeps trying until the server has started.
    const client = createClient(`udp://127.0.0.1:${port}`, { serverKey, timeoutMs: 120_000 });
    t.after(() => client.close());
    assert.equal(new TextDecoder().decode(await client.request('ping')), 'pong');
  }

  await t.test('with mctiny bundled', (t) => checkDeployed(t, 'wasm'));
  await t.test('with mctiny external, on the addon', (t) =>
    checkDeployed(t, 'native', { serverExternalPackages: ['mctiny'] }),
  );
});
