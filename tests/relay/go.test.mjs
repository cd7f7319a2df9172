// The relay's tests are in Go, beside its source. They replay its fuzzer's seeds too.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { RELAY } from '../../scripts/lib/go.mjs';
import { output } from '../support/programs.mjs';

test('the relay passes its Go tests', async () => {
  // Most of them wait on sockets or timers, so more can run at once than there are cores.
  // The linter runs vet, which would analyse every dependency here as well.
  const args = ['test', '-timeout=3m', '-count=1', '-parallel=24', '-vet=off', './...'];
  const options = { cwd: RELAY.cwd, env: { ...process.env, ...RELAY.env }, timeout: 900_000 };
  assert.match(await output('go', args, options), /^ok\s+mctiny\/relay\s+[\d.]+s$/m);
});
