// Runs the real server.js with a throwaway identity, so that a test can stop it and change its keys.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { test as base } from '@playwright/test';
import { createIdentity } from 'mctiny/server';

const { PORT = '3100', DEV } = process.env;

function serverOn(stateDir) {
  let child, exited;
  return {
    stateDir,
    async start() {
      if (child) return;
      child = spawn(process.execPath, ['server.js', ...(DEV ? ['--dev'] : [])], {
        env: { ...process.env, HOST: '127.0.0.1', PORT, MCTINY_STATE: stateDir },
        stdio: ['ignore', 'pipe', 'inherit'],
      });
      exited = once(child, 'exit');
      await new Promise((resolve, reject) => {
        createInterface(child.stdout).on('line', (line) => line.startsWith('Open ') && resolve());
        exited.then(() => reject(new Error('server.js did not start')), reject);
      });
    },
    async kill() {
      child?.kill('SIGKILL');
      child = undefined;
      await exited;
    },
  };
}

export const test = base.extend({
  server: [
    // eslint-disable-next-line no-empty-pattern -- Playwright reads the fixtures that it needs from here
    async ({}, use) => {
      const folder = await mkdtemp(join(tmpdir(), 'example-'));
      const server = serverOn(join(folder, 'state'));
      await createIdentity(server.stateDir);
      // As macOS leaves in any folder that someone has looked at.
      await writeFile(join(server.stateDir, 'public/.DS_Store'), '');
      await use(server);
      await server.kill();
      await rm(folder, { recursive: true });
    },
    { scope: 'worker' },
  ],
  async baseURL({ server }, use) {
    await server.start();
    await use(`http://127.0.0.1:${PORT}`);
  },
});
