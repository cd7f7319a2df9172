// The seam between TypeScript and the core.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { MessageChannel } from 'node:worker_threads';
import { McTinyError } from 'mctiny';
import { loadCore, Rpc } from '../support/internals.mjs';
import { ROOT } from '../support/programs.mjs';

const read = (...path) => readFileSync(join(ROOT, ...path), 'utf8');

test('every status of mctiny.h has a code, and an unknown one blames nothing else', async () => {
  const core = await loadCore();
  const [, body] = /^enum mctiny_status \{([^}]*)\}/m.exec(read('native/include/mctiny.h'));
  let next = 0;
  const statuses = [...body.matchAll(/^ +(MCTINY_\w+)(?: = (\d+))?/gm)].map(([, name, given]) => {
    next = Number(given ?? next);
    return { name, value: next++ };
  });
  assert.ok(statuses.length > 20);
  const isUnmapped = (value) => core.error(value, '').code === 'INTERNAL';
  const unmapped = statuses.filter(({ value }) => value > 0 && isUnmapped(value));
  assert.deepEqual(unmapped, [], 'add them to status.c and lib/src/engine/core.ts');
  assert.ok([22, next].every(isUnmapped));
});

test("only the engine's bindings call the core by name", () => {
  const callers = readdirSync(join(ROOT, 'lib/src'), { recursive: true })
    .filter((path) => path.endsWith('.ts') && /core\.(call|check)\(/i.test(read('lib/src', path)))
    .map((path) => path.replaceAll('\\', '/'));
  assert.ok(callers.length > 0);
  assert.deepEqual(
    callers.filter((path) => !path.startsWith('engine/')),
    [],
  );
});

test("an error's code and reason survive the trip from a worker", async (t) => {
  const { port1, port2 } = new MessageChannel();
  t.after(() => port1.close());
  const fail = (reason) => Promise.reject(new McTinyError('TIMEOUT', 'Too late.', { reason }));
  new Rpc(port2, { fail });
  const rpc = new Rpc(port1);
  await assert.rejects(rpc.call('fail', 'QUEUED'), { code: 'TIMEOUT', reason: 'QUEUED' });
  await assert.rejects(rpc.call('fail'), (error) => !('reason' in error));
});
