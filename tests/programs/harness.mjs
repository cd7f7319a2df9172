// Watching the programs from outside: their directory, their metrics and their log.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { cpSync, readdirSync, readFileSync, readlinkSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { createInterface } from 'node:readline';
import { binary, makeIdentity, output, run, temporaryFolder } from '../support/programs.mjs';
import { until } from '../support/until.mjs';

export { until };

export const MINUTE = 60_000;
export const [MASTER, ROTATE, SERVER, CLIENT] = ['master', 'rotate', 'server', 'client'].map(
  (name) => binary(`mctiny-${name}`),
);

export const ringPath = (stateDir, name = '') =>
  join(stateDir, 'secret/temporary-cookie-keys', String(name));
export const secretKeyPath = ({ stateDir, publicKeyPath }) =>
  join(stateDir, 'secret/long-term-keys', basename(publicKeyPath));
export const latestKey = (stateDir) => readFileSync(ringPath(stateDir, 'latest'));
export const latestSlot = (stateDir) => Number(readlinkSync(ringPath(stateDir, 'latest')));

const shake = (bytes, outputLength = 32) =>
  createHash('shake256', { outputLength }).update(bytes).digest();

/** The authors' ratchet, from docs/state-directory.md. */
export function ratchet(key, steps = 1) {
  const next = Buffer.from(key);
  for (let i = 0; i < steps; i++) {
    const slot = (next[32] + 1) % 8;
    next[32] = 128;
    shake(next).copy(next, 1);
    shake(next).copy(next, 0);
    next[32] = (next[32] & ~7) | slot;
  }
  return next;
}

export function copyOf(identity) {
  const stateDir = join(temporaryFolder(), 'state');
  cpSync(identity.stateDir, stateDir, { recursive: true, verbatimSymlinks: true });
  const publicKeyPath = join(stateDir, 'public', basename(identity.publicKeyPath));
  return { ...identity, stateDir, publicKeyPath };
}

/** Rewrites the epoch file to say that the latest key fell due this long ago. */
export function backdate(stateDir, ms) {
  const name = shake(Buffer.concat([Buffer.from('mctiny epoch anchor'), latestKey(stateDir)]), 16);
  const seconds = String(Math.floor((Date.now() - ms) / 1000)).padStart(12, '0');
  const line = `${seconds} ${name.toString('hex')}\n`;
  writeFileSync(join(stateDir, 'secret/epoch'), `mctiny epoch 1\n${line}${line}`);
}

let template;
/** A private state directory whose first key is due now, without the cost of a new identity. */
export async function freshState() {
  const state = copyOf(await (template ??= makeIdentity()));
  backdate(state.stateDir, 0);
  return { ...state, firstKey: latestKey(state.stateDir) };
}

/** Every 33-byte file under secret/, sorted, in hex: strays included. */
export const cookieKeysOnDisk = (stateDir) =>
  readdirSync(join(stateDir, 'secret'), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(entry.parentPath, entry.name)))
    .filter((bytes) => bytes.length === 33)
    .map((bytes) => bytes.toString('hex'))
    .sort();

/** The keys that a full ring holds after this many steps. */
export const ringAfter = (firstKey, steps) =>
  Array.from({ length: Math.min(8, steps + 1) }, (_, back) =>
    ratchet(firstKey, steps - back).toString('hex'),
  ).sort();

/** Starts a server that the test `t` stops at its end. */
export async function watchServer(t, stateDir, { host = '127.0.0.1', port = 0, flags, env } = {}) {
  const options = ['--json', '--exit-with-stdin', '--metrics', '127.0.0.1:0', ...(flags ?? [])];
  const child = spawn(SERVER, [stateDir, host, String(port), ...options], { env });
  const exited = once(child, 'close').then(([status, signal]) => status ?? signal);
  const stop = (signal = 'SIGTERM') => (child.kill(signal), exited);
  t.after(() => stop());
  const [events, log] = [[], []];
  createInterface(child.stdout).on('line', (line) => events.push(JSON.parse(line)));
  createInterface(child.stderr).on('line', (line) => log.push(line));
  await until(() => events.length > 0 || child.exitCode !== null);
  assert.equal(events[0]?.event, 'listening', log.join('\n'));

  async function metrics() {
    const text = await (await fetch(`http://127.0.0.1:${events[0].metricsPort}/metrics`)).text();
    const samples = text.split('\n').filter((line) => line && !line.startsWith('#'));
    const pairs = samples.map((line) => line.replace(/^mctiny_/, '').split(' '));
    return Object.fromEntries(pairs.map(([name, value]) => [name, Number(value)]));
  }
  const metric = async (name) => (await metrics())[name];
  const reaches = (name, value) =>
    until(async () => (await metric(name)) === value, `${name} = ${value}`);
  return { ...events[0], child, events, log, exited, stop, metrics, metric, reaches };
}

const clientArguments = (state, port, flags) => [
  state.publicKeyPath,
  '127.0.0.1',
  String(port),
  ...flags,
];

/** Runs an exchange that must succeed, and resolves to its JSON. */
export const exchange = async (state, port, ...flags) =>
  JSON.parse(await output(CLIENT, clientArguments(state, port, ['--json', ...flags])));

export const tryExchange = (state, port, ...flags) =>
  run(CLIENT, clientArguments(state, port, flags));

export function assertFails({ status, stderr }, ...parts) {
  assert.equal(status, 111, stderr);
  for (const part of parts) {
    assert.ok(part instanceof RegExp ? part.test(stderr) : stderr.includes(part), stderr);
  }
}
