import assert from 'node:assert/strict';
import { test } from 'node:test';
import { binary, output } from '../support/programs.mjs';

test('after every step, request and read, each end wipes more stack than it used', async () => {
  const lines = (await output(binary('erasure-stack-depth'), [])).trim().split('\n');
  assert.equal(lines.length, 3 * 975 + 4 + 10);
  // Decapsulation wipes its own stack: see tests/kem/secrecy.test.mjs.
  for (const line of lines.filter((each) => !each.startsWith('respond hello')))
    assert.ok(Number(line.split(' ')[2]) > 12_000, line);
});
