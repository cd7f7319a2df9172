import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { CLI, temporaryFolder } from './programs.mjs';

/** `closed` resolves once the demo has ended, and its output with it. */
export async function startDemo(t, args = [], wrap = (command) => command) {
  const scratch = temporaryFolder();
  const [program, ...rest] = wrap([process.execPath, CLI, 'demo', '--port', '0', ...args]);
  const child = spawn(program, rest, {
    env: { ...process.env, TMPDIR: scratch },
    stdio: ['ignore', 'pipe', 'pipe'],
    detached: true,
  });
  let stderr = '';
  child.stderr.on('data', (chunk) => (stderr += chunk));
  const closed = once(child, 'close').then(([status]) => ({ status, stderr }));
  t.after(() => child.kill() && closed);
  const failed = closed.then(() => assert.fail(`the demo ended: ${stderr}`));
  const [line] = await Promise.race([once(createInterface(child.stdout), 'line'), failed]);
  const [url] = /http:\/\/127\.0\.0\.1:\d+\/$/.exec(line);
  return { child, url, closed, scratch };
}
