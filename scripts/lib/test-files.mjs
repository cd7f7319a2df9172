// Runs test files, each in a process of its own, several at once and the slowest first.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { join, relative } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CACHE, ROOT } from './shell.mjs';

/** A short process spends much of its time collecting garbage while its heap grows from 1 MB. */
const YOUNG_HEAP = '--min-semi-space-size=16';
const SAMPLE_MS = 200;

/** Of each failed file's report, at the end of the run. */
const RECAP_LINES = 40;

/** How long each file took last time, in seconds. */
const TIMES = join(CACHE, 'test-times.json');

/** @typedef {{ file: string, node: string, env: NodeJS.ProcessEnv, label: string, isSlow: boolean }} Job */

/** @type {Set<import('node:child_process').ChildProcess>} */
const running = new Set();

/**
 * Ends a file's process with all that it started.
 * @param {import('node:child_process').ChildProcess} child
 */
function stop(child) {
  try {
    process.kill(-Number(child.pid), 'SIGKILL');
  } catch {
    child.kill('SIGKILL');
  }
}

/**
 * @param {Job} job
 * @param {number} limitMs
 */
async function runFile({ file, node, env }, limitMs) {
  const child = spawn(node, [YOUNG_HEAP, '--test-reporter=spec', file], {
    cwd: ROOT,
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
    detached: process.platform !== 'win32',
  });
  running.add(child);
  let [output, overdue] = ['', false];
  for (const stream of [child.stdout, child.stderr])
    stream.setEncoding('utf8').on('data', (text) => (output += String(text)));
  const timer = setTimeout(() => {
    overdue = true;
    stop(child);
    // A process that has left the group may still hold them.
    child.stdout.destroy();
    child.stderr.destroy();
  }, limitMs);
  const [status, signal] = await once(child, 'close');
  clearTimeout(timer);
  running.delete(child);

  /** @param {string} name */
  const count = (name) => Number(new RegExp(`ℹ ${name} (\\d+)`).exec(output)?.[1] ?? 0);
  let fault = '';
  if (overdue) fault = `was stopped after ${Math.round(limitMs / 1000)} s`;
  else if (status !== 0) fault = `ended with ${String(status ?? signal)}`;
  else if (count('tests') === 0) fault = 'ran no test';
  const failed = Math.max(count('fail') + count('cancelled'), fault ? 1 : 0);
  return { output, fault, failed, passed: count('pass'), skipped: count('skipped') };
}

/**
 * The failed assertions, or the last words of a file that crashed or hung.
 * @param {string} output
 */
function recapOf(output) {
  const lines = output.split('\n').filter((line) => !/^\s*$|^\s+at .*\bnode:[^{]*$/.test(line));
  const at = lines.findLastIndex((line) => line.includes('✖ failing tests:'));
  const chosen = at < 0 ? lines.slice(-RECAP_LINES) : lines.slice(at + 1, at + 1 + RECAP_LINES);
  return chosen.map((line) => `  ${line.slice(0, 500)}`).join('\n');
}

/** Many files mostly wait for timers. Others only slow each other down once the cores are busy. */
async function hasRoom() {
  const idleMs = () => cpus().reduce((sum, { times }) => sum + times.idle, 0);
  const before = idleMs();
  await sleep(SAMPLE_MS);
  return idleMs() - before > SAMPLE_MS / 4;
}

/**
 * Shows each file's own report if it fails, or if `verbose` is set. Resolves to whether all passed.
 * @param {Job[]} jobs
 * @param {{ mostAtOnce: number, fileMinutes: number, totalMinutes: number, verbose: boolean }} options
 */
export async function runFiles(jobs, { mostAtOnce, fileMinutes, totalMinutes, verbose }) {
  process.on('exit', () => running.forEach(stop));
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(130));

  /** @type {Record<string, number>} */
  const times = existsSync(TIMES) ? JSON.parse(readFileSync(TIMES, 'utf8')) : {};
  /** @param {Job} job */
  const nameOf = ({ file }) => relative(ROOT, file);
  /** @param {Job} job */
  const expectedOf = (job) => times[nameOf(job)] ?? (job.isSlow ? 60 : 10);
  const queue = jobs.toSorted((a, b) => expectedOf(b) - expectedOf(a));
  const deadline = performance.now() + totalMinutes * 60_000;
  const totals = { passed: 0, failed: 0, skipped: 0 };
  /** @type {string[]} */
  const faults = [];

  /** @param {Job} job */
  async function runJob(job) {
    const [name, began] = [nameOf(job) + job.label, performance.now()];
    const result = await runFile(job, Math.min(fileMinutes * 60_000, deadline - began));
    const seconds = (times[nameOf(job)] = Math.round((performance.now() - began) / 100) / 10);
    console.log(`${result.fault ? '✖' : '✔'} ${name}: ${result.passed} passed in ${seconds} s`);
    if (verbose || result.fault || result.skipped > 0) console.log(result.output);
    if (result.fault) faults.push(`${name} ${result.fault}:\n${recapOf(result.output)}`);
    totals.passed += result.passed;
    totals.failed += result.failed;
    totals.skipped += result.skipped;
  }

  const started = [];
  for (const job of queue) {
    while (
      running.size >= mostAtOnce ||
      (running.size > availableParallelism() && !(await hasRoom()))
    )
      await sleep(10);
    if (performance.now() >= deadline) break;
    started.push(runJob(job));
  }
  await Promise.all(started);
  if (started.length < queue.length)
    faults.push(
      `${queue.length - started.length} files did not start within ${totalMinutes} minutes`,
    );

  mkdirSync(CACHE, { recursive: true });
  writeFileSync(`${TIMES}.${process.pid}`, JSON.stringify(times));
  renameSync(`${TIMES}.${process.pid}`, TIMES);
  // Again, since CI may show only the end.
  for (const fault of faults) console.log(`\n✖ ${fault}\n`);
  console.log(`${totals.passed} passed, ${totals.failed} failed, ${totals.skipped} skipped`);
  return faults.length === 0;
}
