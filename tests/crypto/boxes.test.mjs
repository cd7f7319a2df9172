import assert from 'node:assert/strict';
import { test } from 'node:test';
import { binary, output } from '../support/programs.mjs';

const onPosix = { skip: process.platform === 'win32' && 'the driver is not built for Windows' };

test("native boxes equal libsodium's crypto_secretbox at every length", onPosix, async () => {
  assert.equal(await output(binary('core-boxes'), []), '1233 lengths\n');
});
