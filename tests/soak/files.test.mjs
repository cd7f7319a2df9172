// A whole file of over 4 GiB, from `publish` to both clients.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { publish } from 'mctiny/server';
import { clientOf, noise } from '../files/support.mjs';
import { CLIENT, freshState, watchServer } from '../support/harness.mjs';
import { temporaryFolder } from '../support/programs.mjs';

async function measure(chunks) {
  const hash = createHash('sha256');
  let length = 0;
  for await (const chunk of chunks) (hash.update(chunk), (length += chunk.length));
  return { length, etag: `"${hash.digest('hex')}"` };
}

test('a file of over 4 GiB arrives whole', async (t) => {
  const [source, store] = [temporaryFolder(), join(temporaryFolder(), 'store')];
  const path = join(source, 'huge');
  writeFileSync(path, noise(1e6, 1));
  truncateSync(path, 2 ** 32 - 1000);
  writeFileSync(path, noise(1e6, 2), { flag: 'a' });
  await publish(source, store);
  const state = await freshState();
  const { port } = await watchServer(t, state.stateDir, { flags: ['--files', store] });

  const response = await (await clientOf(t, `udp://127.0.0.1:${port}`, state)).download('/huge');
  const expected = { length: 2 ** 32 + 999_000, etag: response.headers.get('etag') };
  assert.deepEqual(await measure(response.body), expected);

  const child = spawn(CLIENT, [state.publicKeyPath, '127.0.0.1', String(port), '--get', '/huge']);
  const [measured, [status]] = await Promise.all([measure(child.stdout), once(child, 'exit')]);
  assert.deepEqual([measured, status], [expected, 0]);
});
