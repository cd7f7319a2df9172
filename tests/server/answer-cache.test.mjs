// The answers that a run-once server keeps: each comes back whole or not at all, and none lingers.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { AnswerCache, REFUSALS } from '../support/internals.mjs';

const newId = () => [...new Uint32Array(new Uint8Array(randomBytes(16)).buffer)];

test('a crowd of answers displaces the oldest, and mixes up none', () => {
  const cache = new AnswerCache();
  const entries = Array.from({ length: 80_000 }, (_, i) => [
    newId(),
    i % 7 === 0 ? REFUSALS[i % 3] : new Uint8Array(randomBytes(i % 1025)),
  ]);
  for (const [id, answer] of entries) cache.add(id, answer);

  const firstKept = entries.findIndex(([id]) => cache.get(id) !== undefined);
  assert.ok(firstKept > 0 && entries.length - firstKept > 16_000, `kept from ${firstKept}`);
  for (const [id, answer] of entries.slice(firstKept)) assert.deepEqual(cache.get(id), answer);
  assert.equal(cache.get(newId()), undefined);
});

for (const minutes of [[3, 6], [6], [Infinity]])
  test(`an answer is wiped once the minutes ${minutes} have come`, () => {
    const [cache, id] = [new AnswerCache(), newId()];
    cache.advance(0);
    cache.add(id, Uint8Array.of(1, 2, 3));
    const kept = cache.get(id);
    for (const minute of minutes) {
      assert.deepEqual(cache.get(id), Uint8Array.of(1, 2, 3));
      cache.advance(minute);
    }
    assert.equal(cache.get(id), undefined);
    assert.deepEqual(kept, new Uint8Array(3));
  });
