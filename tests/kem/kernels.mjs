import { test } from 'node:test';
import { kernelsOf, nativeKernels, wasmProgram, withProgram } from './programs.mjs';

// KEM_DRIVER puts another platform's driver under test, such as "qemu-aarch64 bin/kem-driver".
export const kernels = process.env.KEM_DRIVER
  ? kernelsOf(process.env.KEM_DRIVER.split(' '))
  : [...nativeKernels, ...kernelsOf(wasmProgram('kem-driver'))];

/** Declares one test for each kernel. `check` gets its running driver and its name. */
export function testEachKernel(title, check) {
  for (const { name, command } of kernels) {
    test(`${name}: ${title}`, () => withProgram(command, (driver) => check(driver, name)));
  }
}
