import assert from 'node:assert/strict';
import { test } from 'node:test';
import { kernels, testEachKernel } from './kernels.mjs';
import * as model from './model.mjs';
import { withProgram } from './programs.mjs';

const { bitAt, bitsFrom, hash, N, range, ROWS, shake, T, toWords16 } = model;

testEachKernel('a seed expands as defined', async ({ ask }) => {
  for (const seed of range(200).map((i) => hash(`expansion ${i}`))) {
    assert.deepEqual(toWords16(await ask('expand-seed', seed)), model.expandSeed(seed));
  }
});

/** The least words that make draw i come out as `draw(i)`, less `short`. */
function wordsFor(draw, short = 0n) {
  const word = (i) => ((BigInt(draw(i) - i) << 64n) + BigInt(N - i - 1)) / BigInt(N - i) - short;
  return Buffer.from(BigUint64Array.from(range(T), word).buffer);
}

testEachKernel('e has weight t however the draws collide', async ({ ask }) => {
  const crowded = (round) => (i) => i + (hash(`${round} ${i}`)[0] % (2 + 3 * round));
  const inputs = [
    Buffer.alloc(8 * T),
    Buffer.alloc(8 * T, 0xff),
    wordsFor(() => T - 1),
    wordsFor((i) => Math.min(i + 1, T - 1)), // each replacement causes the next
    wordsFor((i) => 50 * (i + 1), 1n),
    ...range(50).map((round) => wordsFor(crowded(round))),
  ];
  for (const words of inputs) {
    const positions = toWords16(await ask('draw-positions', words));
    assert.deepEqual(positions, model.drawPositions(words));
    assert.equal(new Set(positions.filter((position) => position < N)).size, T);
  }
});

test('every position is equally likely', () =>
  withProgram(kernels[0].command, async ({ ask }) => {
    const SEEDS = 6000;
    const counts = new Array(N).fill(0);
    for (const i of range(SEEDS)) {
      for (const at of toWords16(await ask('expand-seed', hash(`uniform ${i}`)))) counts[at]++;
    }
    const mean = (SEEDS * T) / N;
    const scores = counts.map((count) => (count - mean) / Math.sqrt(mean * (1 - T / N)));
    const chiSquared = scores.reduce((sum, score) => sum + score ** 2, 0);
    assert.ok(Math.abs(chiSquared - N) < 4 * Math.sqrt(2 * N), `chi-squared is ${chiSquared}`);
    assert.ok(scores.every((score) => Math.abs(score) < 5));
    // The first t positions are the ones that the shuffle treats differently.
    const lowScore = scores.slice(0, T).reduce((sum, score) => sum + score) / Math.sqrt(T);
    assert.ok(Math.abs(lowScore) < 4, `the first positions are off by ${lowScore} deviations`);
  }));

testEachKernel('any range of e is written, and nothing else', async ({ ask }) => {
  const ranges = [
    ...range(8).map((column) => [ROWS + 680 * column, 680]),
    ...range(17).map((piece) => [91 * piece, 91]),
    ...[0, 1, 767, 768, 769, N].map((count) => [0, count]),
    [N - 1, 1],
    [N, 100],
  ];
  for (const [first, count] of ranges) {
    const seed = hash(`bits ${first} ${count}`);
    const offsets = model.expandSeed(seed).map((position) => position - first);
    const inside = offsets.filter((offset) => offset >= 0 && offset < count);
    assert.deepEqual(
      await ask('error-bits', model.fromWords16([first, count]), seed),
      Buffer.concat([bitsFrom(inside, count), Buffer.of(0xff)]),
    );
  }
});

testEachKernel('a block is multiplied by its part of e', async ({ ask }) => {
  const parts = [
    ...range(85).map((byte) => bitsFrom([8 * byte + (byte % 8)], 680)),
    ...range(20).map((i) => shake(85, `part ${i}`)),
  ];
  for (const part of parts) {
    const block = shake(13 * 85, part);
    const isOdd = (row) =>
      range(680).reduce((sum, i) => sum ^ (bitAt(block, 680 * row + i) & bitAt(part, i)), 0);
    assert.deepEqual(
      await ask('multiply-block', block, part),
      bitsFrom(range(13).filter(isOdd), 13),
    );
  }
});
