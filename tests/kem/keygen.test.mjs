import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, existsSync, renameSync, writeFileSync } from 'node:fs';
import { before, test } from 'node:test';
import { kernels, testEachKernel } from './kernels.mjs';
import { checkKnownAnswer } from './known-answer.mjs';
import * as model from './model.mjs';
import { built, fastestOracle, nativeKernels, withProgram } from './programs.mjs';

const { FIELD_SIZE, fromWords16, hash, range, shake, T, toWords16 } = model;
const EMPTY = Buffer.alloc(0);

// The seeds whose first attempt is rejected come first, so that every kernel meets them.
const rejectedSeeds = [];
for (let i = 0; rejectedSeeds.length < 3; i++) {
  if (model.repeatsSortKey(hash(`rejected ${i}`))) rejectedSeeds.push(hash(`rejected ${i}`));
}
const seeds = [...rejectedSeeds, ...range(100).map((i) => hash(`seed ${i}`))];

const seedCount = (kernel) =>
  process.env.KEM_DRIVER ? 5 : ({ plain: 10, ssse3: 25 }[kernel] ?? seeds.length);

/** PQClean takes far longer than we do, so its keys are kept for as long as its program is the same. */
async function pqcleanKeys() {
  const id = hash(readFileSync(fastestOracle[0]), ...seeds).toString('hex');
  const path = built(`kem-oracle/${id}.json`);
  if (!existsSync(path)) {
    const keys = await withProgram(fastestOracle, async ({ ask }) => {
      const made = [];
      for (const seed of seeds) {
        const { acceptedSeed, authorsLayout } = model.splitPqcleanKey(await ask('key', seed));
        made.push({
          retried: !acceptedSeed.equals(seed),
          secretHash: hash(authorsLayout).toString('hex'),
          publicHash: (await ask('public-key-hash')).toString('hex'),
        });
      }
      return made;
    });
    mkdirSync(built('kem-oracle'), { recursive: true });
    writeFileSync(`${path}.${process.pid}`, JSON.stringify(keys));
    renameSync(`${path}.${process.pid}`, path);
  }
  return JSON.parse(readFileSync(path, 'utf8'));
}

let expected;
before(async () => {
  expected = await pqcleanKeys();
  assert.ok(expected.slice(0, rejectedSeeds.length).every((key) => key.retried));
});

for (const { name, command } of kernels) {
  test(`${name}: reproduces PQClean's known-answer hash`, () => checkKnownAnswer(command));
}

testEachKernel("one-time public keys are PQClean's", async ({ ask }, name) => {
  for (const i of range(seedCount(name))) {
    await ask('one-time-key', seeds[i]);
    assert.equal(
      (await ask('public-key-hash')).toString('hex'),
      expected[i].publicHash,
      `seed ${i}`,
    );
  }
});

testEachKernel("long-term key pairs are PQClean's", async ({ ask }) => {
  for (const i of range(3, rejectedSeeds.length - 1)) {
    const secretKey = await ask('long-term-key', seeds[i]);
    assert.equal(hash(secretKey).toString('hex'), expected[i].secretHash, `seed ${i}`);
    assert.equal(
      (await ask('public-key-hash')).toString('hex'),
      expected[i].publicHash,
      `seed ${i}`,
    );
  }
});

testEachKernel('a dirty workspace makes no difference, and comes back wiped', async ({ ask }) => {
  await ask('workspace');
  assert.deepEqual(await ask('workspace'), Buffer.of(0xa5));
  for (const command of ['one-time-key', 'long-term-key']) {
    await ask(command, seeds[0]);
    assert.equal((await ask('public-key-hash')).toString('hex'), expected[0].publicHash);
    assert.deepEqual(await ask('workspace'), Buffer.of(0));
  }
});

// No seed that anyone could find reaches most of the cases below, so they go to the stages directly.

testEachKernel('an element of low degree is rejected', async ({ ask }) => {
  const polynomial = (terms) => fromWords16(range(T).map((i) => terms[i] ?? 0));
  for (const constant of [0, 1, 0x1234]) {
    assert.deepEqual(await ask('minimal-polynomial', polynomial({ 0: constant })), EMPTY);
  }
  // That of y is the extension's modulus, y^119 + y^8 + 1.
  assert.deepEqual(
    await ask('minimal-polynomial', polynomial({ 1: 1 })),
    polynomial({ 0: 1, 8: 1 }),
  );
});

testEachKernel('sort keys are ordered as unsigned, and must be distinct', async ({ ask }) => {
  const orderField = (keys) => ask('order-field', Buffer.from(Uint32Array.from(keys).buffer));
  const keys = range(FIELD_SIZE).map((i) => Math.imul(i, 0x9e3779b1) >>> 0);
  keys[1] = 0xffffffff;
  const order = range(FIELD_SIZE).sort((a, b) => keys[a] - keys[b]);
  assert.deepEqual(toWords16(await orderField(keys)), order);
  for (const rank of [1, 1024, FIELD_SIZE - 1]) {
    assert.deepEqual(await orderField(keys.with(order[rank], keys[order[rank - 1]])), EMPTY);
  }
});

/** A code with a random scale and distinct points, whose matrix is zero in the given columns of H. */
function codeWithZeroColumns(columns) {
  const [LANES, PADDING] = [896 * 8, 21];
  const ranks = toWords16(shake(2 * FIELD_SIZE, 'support'));
  const support = range(FIELD_SIZE).sort((a, b) => ranks[a] - ranks[b]);
  const scale = toWords16(shake(2 * LANES, 'scale')).map((word) => 1 + (word % (FIELD_SIZE - 1)));
  for (const column of columns) scale[PADDING + column] = 0;
  const plane = (elements, k) =>
    model.bitsFrom(
      range(LANES).filter((lane) => (elements[lane] >> k) & 1),
      LANES,
    );
  return Buffer.concat([support, scale].flatMap((all) => range(13).map((k) => plane(all, k))));
}

testEachKernel('elimination moves the last pivots, or rejects the matrix', async ({ ask }) => {
  const FIRST_FREE = model.ROWS - 32;
  const shifted = codeWithZeroColumns(range(20, FIRST_FREE));
  const result = await ask('eliminate', shifted);
  const pivots = toWords16(result.subarray(0, 64));
  assert.ok(pivots.length === 32 && pivots.every((column) => column >= 20));
  const plain = nativeKernels.at(-1).command;
  assert.deepEqual(result, await withProgram(plain, (driver) => driver.ask('eliminate', shifted)));

  for (const columns of [[0], [FIRST_FREE - 1], range(33, FIRST_FREE + 10)]) {
    assert.deepEqual(await ask('eliminate', codeWithZeroColumns(columns)), EMPTY);
  }
});
