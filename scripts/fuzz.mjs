// node scripts/fuzz.mjs [SECONDS [TARGET...]]
// Runs the libFuzzer targets of tests/fuzz, two at a time, and then the relay's Go fuzzer.
// Each gets a minute unless told otherwise.
// build/fuzz keeps what they learn and any input that fails: give that file to its program to replay it.
import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cmakeBuild } from './lib/cmake.mjs';
import { provideTools } from './lib/debian.mjs';
import { RELAY } from './lib/go.mjs';
import { fail, isMain, ROOT, run } from './lib/shell.mjs';
import { whenStale } from './lib/stamps.mjs';

export const TARGETS = [
  'responder',
  'client',
  'session',
  'key-files',
  'tickets',
  'stream',
  'handover',
  'file-server',
  'reader',
  'download',
];

const FOLDER = join(ROOT, 'build', 'fuzz');

export function buildFuzzers() {
  const targets = TARGETS.map((target) => `fuzz-${target}`);
  const inputs = ['CMakeLists.txt', 'cmake', 'native', 'tests/fuzz'];
  const outputs = targets.map((name) => join('build', 'fuzz', 'bin', name));
  return whenStale('the fuzzers', { inputs, outputs }, () => {
    const settings = { CMAKE_C_COMPILER: 'clang', MCTINY_TESTS: 'ON', MCTINY_FUZZ: 'ON' };
    cmakeBuild('fuzz', settings, { targets });
  });
}

/** Each begins with the byte that chooses its reader in tests/fuzz/key-files.c. */
function keyFileSamples() {
  const hex = '0123456789abcDEF';
  /** @param {string} text */
  const affix = (text) => String.fromCharCode(text.length) + text;
  /** @type {(encoding: number, before?: string, after?: string, cut?: string) => string} */
  const wholeKey = (encoding, before = '', after = '', cut = '\0\0') =>
    `\xff${String.fromCharCode(encoding)}${cut}${affix(before)}\0${affix(after)}`;
  return [
    '\0-----BEGIN SECRET KEY-----\nAAAA\n-----END SECRET KEY-----\n',
    '\0\xef\xbb\xbf <!DOCTYPE html><html>',
    '\0\xfe\xff\0A\0B\0=',
    `\x02${hex}:${hex} ${hex}\r\n${hex}`,
    `\x03mctiny epoch 1\n${`001798761600 ${hex.repeat(2).toLowerCase()}\n`.repeat(2)}`,
    wholeKey(0, '\xef\xbb\xbf', '\r\n'),
    wholeKey(0, '', '', '\x04\xc9'),
    wholeKey(1, '-----BEGIN KEY-----\n', '\n-----END KEY-----\n'),
    wholeKey(2),
  ].map((text) => Buffer.from(text, 'latin1'));
}

/**
 * The targets read their input as a list of choices, so noise is already a fair start.
 * @param {string} target
 * @param {string} folder
 */
function writeCorpus(target, folder) {
  const noise = Array.from({ length: 32 }, (_, i) =>
    createHash('shake256', { outputLength: 8 * (i + 1) })
      .update(`${target} ${i}`)
      .digest(),
  );
  mkdirSync(folder, { recursive: true });
  [...noise, ...(target === 'key-files' ? keyFileSamples() : [])].forEach((sample, i) => {
    writeFileSync(join(folder, `sample-${i}`), sample);
  });
}

/**
 * @param {string} target
 * @param {number} seconds With 0, it runs the corpus and nothing more.
 * @param {string} corpus A folder, which gains the inputs that reach new code.
 */
export async function fuzz(target, seconds, corpus = join(FOLDER, 'corpus', target)) {
  writeCorpus(target, corpus);
  const flags = [
    seconds > 0 ? `-max_total_time=${seconds}` : '-runs=0',
    '-max_len=1024',
    '-timeout=120',
  ];
  // Otherwise a few slow inputs, such as whole keys, take nearly all the time.
  flags.push('-entropic_scale_per_exec_time=1');
  const child = spawn(
    join(FOLDER, 'bin', `fuzz-${target}`),
    [...flags, `-artifact_prefix=${join(FOLDER, target)}-`, corpus],
    { stdio: ['ignore', 'ignore', 'pipe'] },
  );
  let log = '';
  child.stderr.on('data', (text) => (log = (log + String(text)).slice(-16_384)));
  const [status] = await once(child, 'close');
  const [, executions, edges] = /#(\d+)\s+DONE +cov: (\d+)/.exec(log) ?? [];
  return { passed: status === 0, executions: Number(executions), edges: Number(edges), log };
}

/** @param {string} seconds */
function fuzzRelay(seconds) {
  // Left alone, the fuzzer spends its whole budget shrinking the first new input.
  const budget = [`-fuzztime=${seconds}s`, '-fuzzminimizetime=10x'];
  run('go', ['test', '-vet=off', '-run=^$', '-fuzz=^FuzzFraming$', ...budget, '.'], {
    ...RELAY,
    show: true,
  });
}

/** @type {(targets: string[], seconds: string) => Promise<void>} */
async function fuzzCore([...queue], seconds) {
  provideTools(['clang']);
  await buildFuzzers();
  const work = async () => {
    for (let target = queue.shift(); target; target = queue.shift()) {
      const { passed, executions, edges, log } = await fuzz(target, Number(seconds));
      console.log(
        passed ? `${target}: ${executions} inputs, ${edges} edges` : `${target}:\n${log}`,
      );
      if (!passed) process.exitCode = 1;
    }
  };
  await Promise.all([work(), work()]);
}

if (isMain(import.meta.url)) {
  const [seconds = '60', ...named] = process.argv.slice(2);
  const all = [...TARGETS, 'relay'];
  if (!/^[1-9]\d*$/.test(seconds) || named.some((name) => !all.includes(name)))
    fail(`usage: npm run fuzz -- [SECONDS [${all.join(' | ')}]...]`);
  const chosen = named.length > 0 ? named : all;
  const inCore = chosen.filter((name) => name !== 'relay');
  if (inCore.length > 0) await fuzzCore(inCore, seconds);
  if (chosen.includes('relay')) fuzzRelay(seconds);
}
