// Watching the programs from outside: their directory, their metrics and their log.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { createInterface } from 'node:readline';
import { binary, makeIdentity, output, run } from './programs.mjs';
import { copyState, readUnlessErased } from './state-directory.mjs';
import { until } from './until.mjs';
import { faults } from './faults.mjs';

export { until };

export const MINUTE = 60_000;
export const [MASTER, ROTATE, SERVER, CLIENT] = ['master', 'rotate', 'server', 'client'].map(
  (name) => binary(`mctiny-${name}`),
);

export const secretKeyPath = ({ stateDir, publicKeyPath }) =>
  join(stateDir, 'secret/long-term-keys', basename(publicKeyPath));

/** In 2030. Its cookie key has slot 0. */
export const FIRST_MINUTE = 32_000_000;

/** A machine whose clock has just reached this minute, counted from FIRST_MINUTE. */
export const machineAt = (minutes = 0, initial = {}) =>
  faults({ ...initial, wallMs: (FIRST_MINUTE + minutes) * MINUTE + 500 - Date.now() });

export function copyOf(identity) {
  const stateDir = copyState(identity.stateDir);
  const publicKeyPath = join(stateDir, 'public', basename(identity.publicKeyPath));
  return { ...identity, stateDir, publicKeyPath };
}

let template;
/** A private state directory, without the cost of a new identity. */
export async function freshState(cookieKeys = 'memory', machine = {}) {
  const state = copyOf(await (template ??= makeIdentity()));
  await output(ROTATE, ['--cookie-keys', cookieKeys, state.stateDir], machine);
  return state;
}

/** Every 33-byte file under secret/, sorted, in hex: strays included. */
export const cookieKeysOnDisk = (stateDir) =>
  readdirSync(join(stateDir, 'secret'), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => readUnlessErased(join(entry.parentPath, entry.name)))
    .filter((bytes) => bytes?.length === 33)
    .map((bytes) => bytes.toString('hex'))
    .sort();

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
