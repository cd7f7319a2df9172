// The protocol under Valgrind, with secrets marked undefined. tests/kem covers key generation.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { nativeKernels } from '../kem/programs.mjs';
import { binary } from '../support/programs.mjs';
import { concat, secretFilePath } from '../support/specification.mjs';
import { World } from '../support/virtual.mjs';

const LEAK_FOUND = 99;

const world = await World.create();
const { publicKey, secretKey } = world.oneTimeKey;
const keys = concat(world.publicFile, readFileSync(secretFilePath(world)), publicKey, secretKey);

// Only on x86-64 does the library ever choose a kernel other than its best.
const kernels = nativeKernels.map(({ name }) => name).slice(0, process.arch === 'x64' ? 3 : 1);

function underValgrind(...args) {
  const flags = ['--quiet', `--error-exitcode=${LEAK_FOUND}`, binary('constant-time')];
  return new Promise((resolve) => {
    const child = execFile('valgrind', [...flags, ...args], (error, stdout, stderr) =>
      resolve({ status: error?.code ?? 0, lines: stdout.trim().split('\n'), stderr }),
    );
    child.stdin.on('error', () => {}).end(keys);
  });
}

const options = { concurrency: 2, skip: process.platform !== 'linux' && 'Valgrind needs Linux' };

describe('in exchanges, tickets, requests, downloads, streams and hand-overs', options, () => {
  for (const kernel of kernels) {
    test(`${kernel}: no branch or address depends on a secret`, async () => {
      const { status, lines, stderr } = await underValgrind(kernel);
      assert.equal(status, 0, stderr);
      // In the order of `enum mctiny_outcome`.
      const outcomes = lines.map(Number);
      assert.deepEqual(outcomes.slice(0, 6), [3, 3 * 952, 3 * 17, 3, 4 + 6, 6]);
      assert.ok(outcomes[8] > 0 && outcomes[9] > 0, 'bad cookies and boxes were refused');
    });
  }

  test('control: a branch on any derived secret is caught', async () => {
    const { status, lines, stderr } = await underValgrind(kernels[0], 'control');
    assert.equal(status, LEAK_FOUND, stderr);
    const secrets = [
      'S',
      'e',
      "the client key's seed",
      "the client's key",
      "the ticket's key",
      'the payload',
      "a read's key",
      'a token',
      'a file that was downloaded',
      "a stream's key",
      "a replica's membership",
      'a cookie key that was handed over',
    ];
    assert.deepEqual(new Set(lines), new Set(secrets.map((name) => `${name}: caught`)));
  });
});
