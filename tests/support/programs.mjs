// The real programs, on loopback, in folders that are removed when the test process ends.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { extendPath } from '../../scripts/lib/debian.mjs';
import { closedPort } from './ports.mjs';

extendPath();

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const CLI = join(ROOT, 'dist/node/cli/main.js');
export const binary = (name) => join(ROOT, 'build/bin', name);

let scratch;
export function temporaryFolder() {
  if (!scratch) {
    scratch = mkdtempSync(join(tmpdir(), 'mctiny-test-'));
    process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));
  }
  return mkdtempSync(join(scratch, 't'));
}

/** Resolves to { status, stdout, stderr }, whatever the status. */
export function run(program, args, options = {}) {
  return new Promise((resolve) => {
    const settings = { timeout: 120_000, maxBuffer: 2 ** 26, ...options };
    execFile(program, args, settings, (error, stdout, stderr) =>
      resolve({ status: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    );
  });
}

/** Resolves to the output of a run that must succeed. */
export async function output(program, args, options) {
  const { status, stdout, stderr } = await run(program, args, options);
  if (status !== 0) throw new Error(`${program} ended with ${status}:\n${stdout}${stderr}`);
  return stdout;
}

/** Resolves to { stateDir, fingerprint, publicKeyPath }, made by mctiny-master. */
export async function makeIdentity(cookieKeys = 'memory') {
  const stateDir = join(temporaryFolder(), 'state');
  const args = ['--json', '--cookie-keys', cookieKeys, stateDir];
  return { stateDir, ...JSON.parse(await output(binary('mctiny-master'), args)) };
}

export const rotate = (stateDir, ...flags) => output(binary('mctiny-rotate'), [...flags, stateDir]);

/** Starts a program that prints JSON lines, and resolves once it has printed the first. */
export async function start(program, args, options = {}) {
  const child = spawn(program, args, { stdio: ['pipe', 'pipe', 'inherit'], ...options });
  const exited = once(child, 'exit');
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  async function nextLine() {
    const { value, done } = await lines.next();
    if (done) throw new Error(`${program} ended early`);
    return JSON.parse(value);
  }
  async function stop(signal = 'SIGTERM') {
    child.kill(signal);
    await exited;
  }
  return { ...(await nextLine()), pid: child.pid, stderr: child.stderr, nextLine, stop };
}

/** Resolves to { port, url, pid, stop }. Its port stays free for a restart, as does a relay's. */
export async function startServer(stateDir, { host = '127.0.0.1', port, flags = [] } = {}) {
  port ??= await closedPort();
  const args = [stateDir, host, String(port), '--json', '--exit-with-stdin', ...flags];
  const server = await start(binary('mctiny-server'), args);
  return { ...server, url: `udp://${host.includes(':') ? `[${host}]` : host}:${server.port}` };
}

/** Resolves to { port, url, certificateHashes, pid, stop }. */
export async function startRelay(serverPort, { port, flags = [] } = {}) {
  port ??= await closedPort();
  const args = ['--listen', `127.0.0.1:${port}`, '--upstream', `127.0.0.1:${serverPort}`];
  return start(binary('mctiny-relay'), [...args, '--exit-with-stdin', ...flags]);
}
