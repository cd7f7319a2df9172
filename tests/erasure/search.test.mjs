import assert from 'node:assert/strict';
import { test } from 'node:test';
import { seedFrom } from '../support/virtual.mjs';
import { search } from './search.mjs';

test('control: either half of a key is found, at any alignment and at either end of a place', () => {
  const key = seedFrom('key');
  for (const half of [key.subarray(0, 16), key.subarray(16)]) {
    for (let at = 0; at <= 24; at++) {
      const bytes = Buffer.alloc(40);
      bytes.set(half, at);
      const found = search([{ name: 'here', bytes }], { key, other: seedFrom('other') });
      assert.deepEqual(found, { key: new Set(['here']) });
    }
  }
});
