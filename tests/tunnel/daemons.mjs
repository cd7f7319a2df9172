// The tunnel's commands as daemons, with their output and their log as objects.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { generateClientKey } from 'mctiny';
import { blocksIn } from '../docs/pages.mjs';
import { CLI, temporaryFolder } from '../support/programs.mjs';
import { until } from '../support/until.mjs';

export const NAMES = ['alice', 'bob', 'carol', 'homebox'];

/** A folder with server.pub, NAME.key for each of NAMES and for `stranger`, and clients.txt. */
export async function makeFolder({ publicKeyPath }) {
  const folder = temporaryFolder();
  const path = (name) => join(folder, name);
  const fingerprints = {};
  for (const name of [...NAMES, 'stranger']) {
    const key = await generateClientKey();
    writeFileSync(path(`${name}.key`), key.toText(), { mode: 0o600 });
    fingerprints[name] = key.fingerprint;
  }
  writeFileSync(
    path('clients.txt'),
    NAMES.map((name) => `${fingerprints[name]} ${name}\n`).join(''),
  );
  copyFileSync(publicKeyPath, path('server.pub'));
  const write = (name, text) => (writeFileSync(path(name), text), path(name));
  return { folder, path, write, fingerprints };
}

/** The block of docs/tunnels.md that holds `words`. */
export const documented = (language, words) =>
  blocksIn('docs/tunnels.md', language).find((block) => block.includes(words));

const matches = (wanted) => (line) =>
  Object.entries(wanted).every(([name, value]) =>
    value instanceof RegExp ? value.test(line[name]) : line[name] === value,
  );

/** Resolves once it has printed its first line, whose fields it has. */
export async function startDaemon(t, args, { prefix = [], json = true, ...options } = {}) {
  const [program, ...rest] = [
    ...prefix,
    process.execPath,
    CLI,
    ...args,
    ...(json ? ['--json'] : []),
  ];
  const child = spawn(program, rest, { stdio: ['ignore', 'pipe', 'pipe'], ...options });
  const exited = once(child, 'exit').then(([status, signal]) => status ?? signal);
  const stop = (signal = 'SIGTERM') => (child.kill(signal), exited);
  t.after(() => stop('SIGKILL'));
  const [printed, log] = [child.stdout, child.stderr].map((stream) => {
    const lines = [];
    createInterface(stream).on('line', (text) =>
      lines.push(text.startsWith('{') ? JSON.parse(text) : { text }),
    );
    return lines;
  });
  const find =
    (lines) =>
    async (wanted, from = 0) => {
      const found = () => lines.slice(from).find(matches(wanted));
      await until(() => found() || child.exitCode !== null).catch(() => {});
      assert.ok(found(), `no ${JSON.stringify(wanted)} among ${JSON.stringify({ printed, log })}`);
      return found();
    };
  const [prints, logs] = [printed, log].map(find);
  /** Resolves to the line that says how it went. */
  function reload(outcome = { event: 'reloaded' }) {
    child.kill('SIGHUP');
    return logs(outcome, log.length);
  }
  return { ...(await prints({})), child, printed, log, prints, logs, reload, stop };
}
