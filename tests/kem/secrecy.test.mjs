import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { test } from 'node:test';
import { nativeKernels, nativeProgram } from './programs.mjs';

const [program] = nativeProgram('kem-secrecy');
const OPERATIONS = [
  'one-time key',
  'long-term key',
  'encapsulation',
  'decapsulation',
  'long-term decapsulation',
];
const LEAK_FOUND = 99;

function run(file, ...args) {
  const result = spawnSync(file, args, { encoding: 'utf8' });
  assert.ifError(result.error);
  return result;
}

const underValgrind = (...args) =>
  run('valgrind', '--quiet', `--error-exitcode=${LEAK_FOUND}`, program, 'timing', ...args);
const report = (names, verdict) => names.map((name) => `${name}: ${verdict}\n`).join('');
const onLinux = { skip: process.platform !== 'linux' && 'Valgrind needs Linux' };

for (const { name } of nativeKernels) {
  test(`${name}: runs on a 128 KiB stack and leaves no secret there`, () => {
    const { status, stdout, stderr } = run(program, 'stack', name);
    assert.equal(status, 0, stderr);
    assert.equal(stdout, report(OPERATIONS, 'clean'));
  });

  test(`${name}: no branch or address depends on a secret`, onLinux, () => {
    const { status, stdout, stderr } = underValgrind(name);
    assert.equal(status, 0, stderr);
    const isChecked = (operation) =>
      operation !== 'long-term key' || name === nativeKernels[0].name;
    assert.equal(stdout, report(OPERATIONS.filter(isChecked), 'ran'));
  });
}

test('control: an unwiped stack is caught', () => {
  assert.match(
    run(program, 'stack', nativeKernels[0].name, 'control').stdout,
    /leak: leaves secrets/,
  );
});

test('control: a branch on a secret is caught', onLinux, () => {
  const { status, stderr } = underValgrind(nativeKernels[0].name, 'control');
  assert.equal(status, LEAK_FOUND, stderr);
  assert.match(stderr, /Conditional jump or move depends on uninitialised value.*\n.* leak /);
});
