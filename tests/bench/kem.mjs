// Key generation and decapsulation against PQClean and libmceliece, in CPU time.
import assert from 'node:assert/strict';
import { hash, range, SYNDROME_BYTES } from '../kem/model.mjs';
import { fastestOracle, hasAvx2Oracle, nativeKernels, shippedKem } from '../kem/programs.mjs';
import { nativeProgram, wasmProgram, withProgram } from '../kem/programs.mjs';
import { installLibmceliece } from './libmceliece.mjs';
import { alternate, row } from './statistics.mjs';

const ROUNDS = 21;
const WARM_UP_ROUNDS = 3;

const seed = (round) => hash(`benchmark ${round}`);

/** Of the whole process, so it includes V8's compiler threads. */
function cpuMs(work) {
  const start = process.cpuUsage();
  work();
  const { user, system } = process.cpuUsage(start);
  return (user + system) / 1000;
}

const inTurn = (...contenders) =>
  alternate({ rounds: ROUNDS, warmUp: WARM_UP_ROUNDS }, ...contenders);

/** PQClean always computes control bits. Of our keys, only the long-term one has them. */
function measureKeygen(wasm) {
  return withProgram(nativeKernels[0].command, (native) =>
    withProgram(fastestOracle, async (oracle) => {
      const [ours, oursInWasm, full, baseline] = await inTurn(
        (round) => native.time('one-time-key', seed(round)),
        (round) => cpuMs(() => wasm.generate(seed(round))),
        (round) => native.time('long-term-key', seed(round)),
        (round) => oracle.time('key', seed(round)),
      );
      return {
        keygenNative: row(ours, baseline),
        keygenWasm: row(oursInWasm, baseline),
        keygenFull: row(full, baseline),
      };
    }),
  );
}

/** Ciphertexts for the key of seed 0, and PQClean's form of that key. */
async function prepareCiphertexts() {
  const pqcleanKey = await withProgram(fastestOracle, ({ ask }) => ask('key', seed(0)));
  return withProgram(nativeKernels[0].command, async ({ ask }) => {
    await ask('one-time-key', seed(0));
    const ciphertexts = [];
    for (const round of range(WARM_UP_ROUNDS + ROUNDS)) {
      ciphertexts.push((await ask('encapsulate', seed(round))).subarray(0, -32));
    }
    return { pqcleanKey, ciphertexts };
  });
}

function againstOracle(oracleProgram, { pqcleanKey, ciphertexts }, decapsulate) {
  return withProgram(oracleProgram, async (oracle) => {
    await oracle.ask('use-key', pqcleanKey);
    const [ours, baseline] = await inTurn(
      (round) => decapsulate(ciphertexts[round]),
      (round) => oracle.time('decapsulate', ciphertexts[round].subarray(0, SYNDROME_BYTES)),
    );
    return row(ours, baseline);
  });
}

/** With a one-time key: the only kind that a client has. */
function measureWasm(inputs, wasm) {
  const { secretKey } = wasm.generate(seed(0));
  return againstOracle(wasmProgram('kem-oracle-clean'), inputs, (ciphertext) =>
    cpuMs(() => wasm.decapsulate(ciphertext, secretKey)),
  );
}

/** With a long-term key, which is the slower kind: its support is expanded each time. */
function measurePortable(inputs) {
  const { command } = nativeKernels.find(({ name }) => name !== 'avx2');
  return withProgram(command, async ({ ask, time }) => {
    await ask('long-term-key', seed(0));
    return againstOracle(nativeProgram('kem-oracle-clean'), inputs, (ciphertext) =>
      time('decapsulate-long-term', ciphertext),
    );
  });
}

/** Its keys are of the long-term kind, since it has no other. */
function measureLibmceliece({ ciphertexts }) {
  const theirs = ['env', `LD_LIBRARY_PATH=${installLibmceliece()}`, ...fastestOracle];
  return withProgram(nativeKernels[0].command, (native) =>
    withProgram(theirs, async ({ ask, time }) => {
      assert.equal((await ask('load-libmceliece')).length, 1, 'libmceliece did not load');
      const [oneTime, longTerm, keygen] = await inTurn(
        (round) => native.time('one-time-key', seed(round)),
        (round) => native.time('long-term-key', seed(round)),
        () => time('libmceliece-key'),
      );
      const ciphertext = (round) => ciphertexts[round % ciphertexts.length];
      const [decap, theirDecap] = await alternate(
        { rounds: 1000, warmUp: 100 },
        (round) => native.time('decapsulate-long-term', ciphertext(round)),
        (round) => time('libmceliece-decapsulate', ciphertext(round).subarray(0, SYNDROME_BYTES)),
      );
      return {
        oneTimeKey: row(oneTime, keygen),
        longTermKey: row(longTerm, keygen),
        decap: row(decap, theirDecap),
      };
    }),
  );
}

export async function measure() {
  if (!hasAvx2Oracle) console.warn("PQClean's avx2 cannot run here, so clean is every baseline.");
  const inputs = await prepareCiphertexts();
  const wasm = await shippedKem('wasm');
  return {
    ...(await measureKeygen(wasm)),
    decapWasm: await measureWasm(inputs, wasm),
    decapPortable: await measurePortable(inputs),
    libmceliece: await measureLibmceliece(inputs),
  };
}
