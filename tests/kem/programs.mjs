// Runs the programs that speak the protocol of shell.h.
import { execFileSync, spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { decapsulate, generateKeyPair, loadCore } from '../support/internals.mjs';
import { binary, ROOT } from '../support/programs.mjs';

export const built = (path) => join(ROOT, 'build', path);

export const nativeProgram = (name) => [binary(name)];
export const wasmProgram = (name) => [process.execPath, built(`wasm/bin/${name}.cjs`)];

/** The kernels of a kem-driver, given as a command line: an emulator may come first. */
export function kernelsOf([file, ...args]) {
  const names = execFileSync(file, args, { encoding: 'utf8' }).trim().split(/\s+/);
  return names.map((name) => ({ name, command: [file, ...args, name] }));
}

export const nativeKernels = kernelsOf(nativeProgram('kem-driver'));

export const hasAvx2Oracle =
  nativeKernels[0].name === 'avx2' && existsSync(binary('kem-oracle-avx2'));
export const fastestOracle = nativeProgram(`kem-oracle-${hasAvx2Oracle ? 'avx2' : 'clean'}`);

/** Starts a program, hands it to `use`, and ends it. */
export async function withProgram([file, ...args], use) {
  const child = spawn(file, args, { stdio: ['pipe', 'pipe', 'inherit'] });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const closed = new Promise((resolve) => child.on('close', resolve));
  // Either failure also ends the output, which is where it is reported.
  let cause;
  child.on('error', (error) => (cause ??= error));
  child.stdin.on('error', (error) => (cause ??= error));

  async function exchange(command, inputs) {
    child.stdin.write(`${command} ${Buffer.concat(inputs).toString('hex')}\n`);
    const { value, done } = await lines.next();
    if (done) throw new Error(`${[file, ...args].join(' ')} died in ${command}`, { cause });
    const [microseconds, hex] = value.split(' ');
    return { answer: Buffer.from(hex, 'hex'), ms: Number(microseconds) / 1000 };
  }

  try {
    return await use({
      ask: async (command, ...inputs) => (await exchange(command, inputs)).answer,
      time: async (command, ...inputs) => (await exchange(command, inputs)).ms,
    });
  } finally {
    child.stdin.end();
    await closed;
  }
}

/** The KEM as the package ships it, in the engine 'native' or 'wasm'. */
export async function shippedKem(engine) {
  const core = await loadCore(engine);
  return {
    generate: (seed) => core.run(generateKeyPair(core, seed)),
    decapsulate: (ciphertext, secretKey) =>
      Buffer.from(core.run(decapsulate(core, ciphertext, secretKey))),
  };
}
