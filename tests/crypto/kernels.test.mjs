import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { binary, output, ROOT } from '../support/programs.mjs';

const DRIVERS = {
  native: [binary('crypto-kernels'), []],
  wasm: [process.execPath, [join(ROOT, 'build/wasm/bin/crypto-kernels.cjs')]],
};

for (const [engine, command] of Object.entries(DRIVERS)) {
  test(`${engine}: Poly1305, keystreams, boxes and records equal libsodium's`, async () => {
    assert.deepEqual((await output(...command)).trim().split(/\r?\n/), [
      `Poly1305's lengths: ${401 * 32}`,
      `Poly1305's carries: ${2 * 153 * 64 + 402 + 5000}`,
      'keystreams: 2049',
      `ChaCha20's runs: ${5 * 32}`,
      `boxes: ${1233 * 32}`,
      `records: ${2201 + 17 + 32}`,
    ]);
  });
}
