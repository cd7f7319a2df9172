import assert from 'node:assert/strict';
import { before, test } from 'node:test';
import { testEachKernel } from './kernels.mjs';
import * as model from './model.mjs';
import {
  fastestOracle,
  nativeKernels,
  nativeProgram,
  shippedKem,
  withProgram,
} from './programs.mjs';

const { bitsFrom, hash, N, range, ROWS, SYNDROME_BYTES, T } = model;
const seed = hash('decapsulation');

/** Each case is a title, whether it is valid, and its ciphertext. */
function makeCases(publicKey, zero) {
  const encrypt = (positions, confirmed = positions) =>
    model.confirm(model.syndromeOf(publicKey, positions), bitsFrom(confirmed));
  const pool = [...new Set(range(3).flatMap((i) => model.expandSeed(hash(`pool ${i}`))))];
  const weight = (count) => pool.filter((position) => position !== zero).slice(0, count);
  const withZero = (count) => [...weight(count - 1), zero];
  function flip(bit) {
    const ciphertext = encrypt(weight(T));
    ciphertext[bit >> 3] ^= 1 << (bit & 7);
    return ciphertext;
  }
  function random(i) {
    const ciphertext = model.shake(226, `random ${i}`);
    ciphertext[SYNDROME_BYTES - 1] &= 7;
    return ciphertext;
  }
  return [
    ...range(4).map((i) => [`e ${i}`, true, encrypt(model.expandSeed(hash(`e ${i}`)))]),
    ['the first positions', true, encrypt(range(T))],
    ['the last positions', true, encrypt(range(T, N - T))],
    ['the free columns', true, encrypt(range(T, ROWS - 60))],
    ['weight t with zero', true, encrypt(withZero(T))],
    ...[0, 1, T - 2, T - 1, T + 1, 2 * T].map((w) => [`weight ${w}`, false, encrypt(weight(w))]),
    ...[1, T - 1, T + 1].map((w) => [`weight ${w} with zero`, false, encrypt(withZero(w))]),
    // A locator of degree t - 1 gains a root at zero, and so seems to give weight t.
    ['weight t - 1, confirmed with zero', false, encrypt(weight(T - 1), withZero(T))],
    ['weight t + 1, confirmed without zero', false, encrypt(withZero(T + 1), weight(T))],
    ...range(3).map((i) => [`random ${i}`, false, random(i)]),
    ['a changed syndrome', false, flip(ROWS - 1)],
    ['the first unused bit', false, flip(ROWS)],
    ['the last unused bit', false, flip(8 * SYNDROME_BYTES - 1)],
    ['the start of the confirmation', false, flip(8 * SYNDROME_BYTES)],
    ['the end of the confirmation', false, flip(8 * 226 - 1)],
  ];
}

const cases = [];
let publicKeyHash;
before(async () => {
  const secretKey = await withProgram(fastestOracle, async ({ ask }) => {
    const key = await ask('key', seed);
    publicKeyHash = await ask('public-key-hash');
    return key;
  });
  const { controlBits, rejectionSecret } = model.splitPqcleanKey(secretKey);
  const zero = model.positionOfZero(controlBits);
  assert.ok(zero < N, 'choose a seed whose support holds zero');
  const publicKey = await withProgram(nativeKernels[0].command, async ({ ask }) => {
    await ask('one-time-key', seed);
    return ask('public-key');
  });

  await withProgram(nativeProgram('kem-oracle-clean'), async ({ ask }) => {
    await ask('use-key', secretKey);
    for (const [title, valid, ciphertext] of makeCases(publicKey, zero)) {
      const syndrome = ciphertext.subarray(0, SYNDROME_BYTES);
      const error = await ask('decode', syndrome);
      const outcome = model.decapsulate(ciphertext, error, rejectionSecret);
      assert.equal(outcome.valid, valid, title);
      cases.push({ title, ciphertext, syndrome, error, key: outcome.key });
    }
  });
});

testEachKernel('one-time decapsulation agrees with PQClean', async ({ ask }) => {
  await ask('one-time-key', seed);
  for (const { title, ciphertext, syndrome, error, key } of cases) {
    assert.deepEqual(await ask('decode', syndrome), error, title);
    assert.deepEqual(await ask('decapsulate', ciphertext), key, title);
  }
});

testEachKernel('long-term decapsulation agrees with PQClean', async ({ ask }) => {
  await ask('long-term-key', seed);
  for (const { title, ciphertext, key } of cases) {
    assert.deepEqual(await ask('decapsulate-long-term', ciphertext), key, title);
  }
});

for (const engine of ['native', 'wasm']) {
  test(`the package's ${engine} engine agrees with PQClean`, async () => {
    const kem = await shippedKem(engine);
    const { publicKey, secretKey } = kem.generate(seed);
    assert.deepEqual(hash(publicKey), publicKeyHash);
    for (const { title, ciphertext, key } of cases) {
      assert.deepEqual(kem.decapsulate(ciphertext, secretKey), key, title);
    }
  });
}

testEachKernel('encapsulation follows the definition, and is undone', async ({ ask }) => {
  await ask('one-time-key', seed);
  const publicKey = await ask('public-key');
  for (const errorSeed of range(50).map((i) => hash(`round trip ${i}`))) {
    const positions = model.expandSeed(errorSeed);
    const ciphertext = model.confirm(model.syndromeOf(publicKey, positions), bitsFrom(positions));
    const key = hash(1, bitsFrom(positions), ciphertext);
    assert.deepEqual(await ask('encapsulate', errorSeed), Buffer.concat([ciphertext, key]));
    assert.deepEqual(await ask('decapsulate', ciphertext), key);
  }
});
