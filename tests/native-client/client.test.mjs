import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text as textOf } from 'node:stream/consumers';
import { describe, test } from 'node:test';
import { serve } from 'mctiny/server';
import { closedPort } from '../support/ports.mjs';
import { output, run, temporaryFolder } from '../support/programs.mjs';
import { openLink } from '../peer/link.mjs';
import { faults } from '../support/faults.mjs';
import {
  CLIENT,
  MINUTE,
  assertFails,
  exchange,
  freshState,
  secretKeyPath,
} from '../support/harness.mjs';
import { tryExchange, until, watchServer } from '../support/harness.mjs';
import { openProxy } from '../support/proxy.mjs';

async function setUp(t) {
  const state = await freshState('directory');
  const server = await watchServer(t, state.stateDir);
  return { state, server, port: server.port, key: readFileSync(state.publicKeyPath) };
}

function keyFile(contents) {
  const publicKeyPath = join(temporaryFolder(), 'server.key');
  writeFileSync(publicKeyPath, contents);
  return { publicKeyPath };
}

describe('mctiny-client', { concurrency: 3 }, () => {
  test('prints its statistics, and the key only when asked', async (t) => {
    const { state, port } = await setUp(t);
    const stats = await exchange(state, port);
    assert.equal(
      Object.keys(stats).join(' '),
      'packetsSent packetsReceived bytesSent bytesReceived retransmissions keygenMs totalMs ' +
        'exchangeMs engine transport mode ticket',
    );
    assert.equal(stats.packetsSent - stats.retransmissions, 975);
    assert.match((await exchange(state, port, '--print-key')).key, /^[0-9a-f]{64}$/);
    const plain = await tryExchange(state, port);
    assert.equal(plain.stdout, '');
    assert.match(plain.stderr, /^mctiny-client: agreed a hybrid key with [^\r\n]*\n$/);
  });

  test('shows progress on a terminal', async (t) => {
    const { state, port } = await setUp(t);
    const env = { ...process.env, CLIENT, KEY: state.publicKeyPath };
    const command = `"$CLIENT" "$KEY" 127.0.0.1 ${port}`;
    assert.match(await output('script', ['-qec', command, '/dev/null'], { env }), /\] +\d+\/975/);
  });

  test('keeps the controls in a reply from a terminal', async (t) => {
    const { state, port } = await setUp(t);
    const env = { ...process.env, CLIENT, KEY: state.publicKeyPath, TEXT: '<\x1b\x7f\u009b\t£🔑>' };
    const command = `"$CLIENT" "$KEY" 127.0.0.1 ${port} --request "$TEXT"`;
    const screen = await output('script', ['-qec', command, '/dev/null'], { env });
    assert.match(screen, /<\?\?\?\t£🔑>/u);
  });

  test('gets its request back unchanged', async (t) => {
    const { state, port } = await setUp(t);
    const text = '"é\\ 🔑\n\x1b\u009b'.padEnd(1000, '.');
    assert.equal((await exchange(state, port, '--request', text)).reply, text);
    const plain = await tryExchange(state, port, '--mode', 'mceliece', '--request', text);
    assert.equal(plain.stdout, `${text}\n`);
  });

  test('takes a key as wrapped base64, and a fingerprint in any style', async (t) => {
    const { state, port, key } = await setUp(t);
    const text = keyFile(`\ufeff${key.toString('base64').replace(/.{76}/g, '$&\r\n')}\r\n`);
    const pin = ` ${state.fingerprint.toUpperCase().match(/../g).join(':')} `;
    await exchange(text, port, '--fingerprint', pin);
    const other = 'ab'.repeat(32);
    assertFails(await tryExchange(text, port, '--fingerprint', other), other, state.fingerprint);
  });

  test('says what a file is when it is not a public key', async (t) => {
    const { state, port, key } = await setUp(t);
    const huge = keyFile('');
    truncateSync(huge.publicKeyPath, 2 ** 30);
    const pipe = { publicKeyPath: join(temporaryFolder(), 'pipe') };
    await output('mkfifo', [pipe.publicKeyPath]);
    for (const [file, cause] of [
      [keyFile(key.subarray(0, 500_000)), 'cut short'],
      [{ publicKeyPath: secretKeyPath(state) }, 'a secret key'],
      [keyFile('<!DOCTYPE html><h1>404</h1>'), 'HTML'],
      [keyFile(''), 'empty'],
      [{ publicKeyPath: state.stateDir }, 'a directory'],
      [{ publicKeyPath: join(state.stateDir, 'absent') }, 'no such file'],
      [huge, 'too large'],
      [pipe, 'a pipe'],
    ]) {
      assertFails(await tryExchange(file, port), file.publicKeyPath, cause, 'expected');
    }
  });

  test('refuses a key cut to its McEliece part, unless given --mode mceliece', async (t) => {
    const { state, port, key } = await setUp(t);
    const cut = keyFile(key.subarray(0, 1_047_319));
    assertFails(await tryExchange(cut, port), 'not hybrid', '--mode mceliece');
    const accepted = await tryExchange(cut, port, '--mode', 'mceliece');
    assert.match(accepted.stderr, /agreed a mceliece key/);
    assertFails(await tryExchange(cut, port, '--mode', 'hybrid'), 'not hybrid');
    assertFails(await tryExchange(cut, port, '--fingerprint', state.fingerprint), 'fingerprint');
  });

  test('races its addresses, with a dead ::1 first', async (t) => {
    const { state, port } = await setUp(t);
    const args = [state.publicKeyPath, '::1', String(port), 'localhost', String(port)];
    assert.match((await run(CLIENT, args)).stderr, /agreed a hybrid key with 127\.0\.0\.1/);
  });

  test('fails over when the address in use falls silent', async (t) => {
    const { state, port } = await setUp(t);
    const first = await openProxy(t, (_, count) => count <= 400 && port);
    const second = await openProxy(t, () => first.queries.length >= 400 && port);
    await exchange(state, first.port, '127.0.0.1', String(second.port));
  });

  test('moves to a new port when its own is blackholed', async (t) => {
    const { state, port } = await setUp(t);
    const blocked = new Set();
    const box = await openProxy(t, (_, count, source) => {
      if (count === 301) blocked.add(source);
      return !blocked.has(source) && port;
    });
    assert.ok((await exchange(state, box.port)).retransmissions > 0);
  });

  test('a closed port or another key gives a timeout that offers both causes', async (t) => {
    const { state, port } = await setUp(t);
    const closed = await closedPort();
    assertFails(
      await tryExchange(state, closed, '--timeout=0.5'),
      `127.0.0.1:${closed}`,
      /unreachable.*another key/,
    );
    const key = readFileSync(state.publicKeyPath);
    randomBytes(16).copy(key);
    const other = keyFile(key.subarray(0, 1_047_319));
    const flags = ['--timeout=0.5', '--mode=mceliece'];
    assertFails(await tryExchange(other, port, ...flags), /unreachable.*another key/);
  });

  test('finishes although the server restarts midway', async (t) => {
    const [state, port] = [await freshState('directory'), await closedPort()];
    const server = await watchServer(t, state.stateDir, { port });
    let restarted = false;
    const box = await openProxy(t, (_, count) => (count <= 400 || restarted) && port);
    const finished = exchange(state, box.port);
    await until(() => box.queries.length >= 400);
    await server.stop('SIGKILL');
    await watchServer(t, state.stateDir, { port });
    restarted = true;
    await finished;
  });

  test('waits out a port that is closed at first', async (t) => {
    const [state, port, machine] = [await freshState(), await closedPort(), faults()];
    const finished = output(CLIENT, [state.publicKeyPath, '127.0.0.1', String(port)], machine);
    await until(() => machine.get('randomCalls') === 3);
    await watchServer(t, state.stateDir, { port });
    await finished;
  });

  test('gives up as soon as it wakes from a suspension past its deadline', async (t) => {
    const { state, port } = await setUp(t);
    const machine = faults();
    const box = await openProxy(t, (_, count) => {
      if (count === 301) machine.pass(20 * MINUTE);
      return count <= 300 && port;
    });
    const args = [state.publicKeyPath, '127.0.0.1', String(box.port), '--timeout', '600'];
    assertFails(
      await run(CLIENT, args, machine),
      /timed out after 600 s with replies to \d+ of 975/,
    );
  });
});

test('mctiny-client names a link too slow for its timeout, and a timeout that would do', async (t) => {
  const { stateDir, publicKeyPath } = await freshState();
  const server = await serve({ stateDir });
  t.after(() => server.close());
  const link = await openLink(0, server.port, { rtt: 1, mbps: 0.384, burst: 16_000, queue: 15 });
  t.after(link.close);

  // The link and the client share a clock, which moves only while the client has its key and waits.
  const { now } = performance;
  let heldMs = Math.ceil(performance.now());
  performance.now = () => heldMs;
  const machine = faults({ heldMs });
  const args = [publicKeyPath, '127.0.0.1', String(link.port), '--timeout=3'];
  const client = spawn(CLIENT, args, { env: machine.env });
  // A second thread makes the key.
  const status = () => readFileSync(`/proc/${client.pid}/status`, 'utf8');
  const isWaiting = () => client.exitCode === null && /State:\sS[^]*Threads:\s1\n/.test(status());
  const ticks = setInterval(() => isWaiting() && machine.set({ heldMs: (heldMs += 5) }), 5);
  t.after(() => (client.kill(), clearInterval(ticks), (performance.now = now)));

  const stderr = await textOf(client.stderr);
  const advised = /too slow for this deadline; --timeout (\d+) would do/.exec(stderr)?.[1];
  // The link needs 26 s for the exchange's packets.
  assert.ok(Number(advised) >= 26, stderr);
});
