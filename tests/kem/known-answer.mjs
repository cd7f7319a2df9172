// NIST's known-answer test, with our key generation, syndrome and decoder in the place of PQClean's.
import assert from 'node:assert/strict';
import { createCipheriv, createHash } from 'node:crypto';
import { bitsFrom, confirm, FIELD_SIZE, hash, N, range, splitPqcleanKey, T } from './model.mjs';
import { toWords16 } from './model.mjs';
import { fastestOracle, withProgram } from './programs.mjs';

/** nistkat-sha256 in PQClean's crypto_kem/mceliece6960119f/META.yml. */
const PUBLISHED_HASH = '9a586a40d1af4819efb3f7343a05c260bd27d7e5d450945fee0ace5593761c3b';

/** CTR_DRBG of SP 800-90A, on AES-256 and without a derivation function. */
function nistGenerator(entropy) {
  let state = Buffer.alloc(48);
  function generate(length, mixedIn = Buffer.alloc(48)) {
    const cipher = createCipheriv('aes-256-ctr', state.subarray(0, 32), state.subarray(32));
    cipher.update(Buffer.alloc(16)); // the counter is incremented before use
    const blocks = cipher.update(Buffer.alloc(16 * Math.ceil(length / 16)));
    state = cipher.update(mixedIn);
    return blocks.subarray(0, length);
  }
  generate(0, entropy);
  return generate;
}

/** FixedWeight of the specification, which the library replaces with a cheaper expansion. */
function fixedWeight(random) {
  for (;;) {
    const candidates = toWords16(random(4 * T)).map((word) => word % FIELD_SIZE);
    const positions = candidates.filter((position) => position < N).slice(0, T);
    if (new Set(positions).size === T) return bitsFrom(positions);
  }
}

const seed = nistGenerator(Buffer.from(range(48)))(48);
const random = nistGenerator(seed);
const keySeed = random(32);
const error = fixedWeight(random);
let pqcleanKey;

/** Asserts that a kernel reproduces the hash. `command` is one from kernelsOf(), on any platform. */
export async function checkKnownAnswer(command) {
  // The hash also covers 40 bytes of PQClean's secret key that ours has no use for.
  pqcleanKey ??= withProgram(fastestOracle, (oracle) => oracle.ask('key', keySeed));
  const { header } = splitPqcleanKey(await pqcleanKey);

  await withProgram(command, async ({ ask }) => {
    const secretKey = await ask('long-term-key', keySeed);
    await ask('one-time-key', keySeed);
    const syndrome = await ask('syndrome', error);
    const fields = {
      seed,
      pk: await ask('public-key'),
      sk: Buffer.concat([header, secretKey.subarray(N / 8), secretKey.subarray(0, N / 8)]),
      ct: syndrome,
      ss: hash(1, await ask('decode', syndrome), syndrome),
    };
    const transcript = createHash('sha256').update('count = 0\n');
    for (const [name, bytes] of Object.entries(fields)) {
      transcript.update(`${name} = ${bytes.toString('hex').toUpperCase()}\n`);
    }
    assert.equal(transcript.digest('hex'), PUBLISHED_HASH);

    const ciphertext = confirm(syndrome, error);
    assert.deepEqual(await ask('decapsulate', ciphertext), hash(1, error, ciphertext));
    assert.deepEqual(await ask('decapsulate-long-term', ciphertext), hash(1, error, ciphertext));
  });
}
