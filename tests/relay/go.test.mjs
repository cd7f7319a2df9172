// The relay's tests are in Go, beside its source.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { test } from 'node:test';

function goTest(...args) {
  const { error, status, stdout, stderr } = spawnSync('go', ['test', '-timeout=3m', ...args], {
    cwd: new URL('../../server/relay/', import.meta.url),
    encoding: 'utf8',
  });
  assert.ifError(error);
  assert.equal(status, 0, stdout + stderr);
  return stdout;
}

test('the relay passes its Go tests', () => {
  // Most of them wait on sockets or timers, so more can run at once than there are cores.
  assert.match(goTest('-count=1', '-parallel=8', './...'), /^ok\s+mctiny\/relay\s+[\d.]+s$/m);
});

test('the framing survives brief fuzzing', () => {
  // Left alone, the fuzzer spends its whole budget shrinking the first new input.
  const budget = ['-fuzztime=4000x', '-fuzzminimizetime=10x', '-parallel=1'];
  const output = goTest('-run=^$', '-fuzz=^FuzzFraming$', ...budget, '.');
  assert.match(output, /execs: [1-9]/);
});
