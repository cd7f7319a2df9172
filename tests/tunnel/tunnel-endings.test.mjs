// Through a tunnel, a reader sees every byte or an error, whichever side closes, stalls or dies.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { on, once } from 'node:events';
import { openSync, readFileSync, readSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { CLI, makeIdentity, output, start, temporaryFolder } from '../support/programs.mjs';

const { stateDir, publicKeyPath } = await makeIdentity();
/** More than every buffer on the way holds. */
const LARGE = randomBytes(30e6);
const SMALL = LARGE.subarray(0, 300_000);

async function listen(t, ...args) {
  const program = await start(process.execPath, [CLI, ...args, '--listen', '0', '--json'], {
    stdio: ['pipe', 'pipe', 'ignore'],
  });
  t.after(() => program.stop('SIGKILL'));
  return program;
}

/** `accept()` gives the target's next connection, unread. */
async function exposeTarget(t) {
  const target = createServer({ allowHalfOpen: true, pauseOnConnect: true });
  await once(target.listen(0, '127.0.0.1'), 'listening');
  t.after(() => target.close());
  const connections = on(target, 'connection');
  const expose = await listen(t, 'expose', stateDir, `${target.address().port}`, '--anyone');
  const accept = async () => kept(t, (await connections.next()).value[0]);
  return { expose, accept, args: ['forward', publicKeyPath, `127.0.0.1:${expose.port}`] };
}

function kept(t, socket) {
  t.after(() => socket.destroy());
  return socket.on('error', () => {});
}

async function portTunnel(t) {
  const { expose, accept, args } = await exposeTarget(t);
  const forward = await listen(t, ...args);
  const local = kept(t, connect({ port: forward.port, host: '127.0.0.1', allowHalfOpen: true }));
  return { programs: { expose, forward }, ends: { forward: local, expose: await accept() } };
}

function forwardStandardIo(t, args, stdin = 'pipe') {
  const child = spawn(process.execPath, [CLI, ...args], { stdio: [stdin, 'pipe', 'ignore'] });
  t.after(() => child.kill('SIGKILL'));
  child.stdin?.on('error', () => {});
  return Object.assign(child, { status: once(child, 'exit').then(([status]) => status) });
}

/** Unlike iteration, this leaves the socket's other direction open. */
function read(socket) {
  const chunks = [];
  return new Promise((resolve, reject) => {
    if (socket.errored) reject(socket.errored);
    socket.on('data', (chunk) => chunks.push(chunk)).on('error', reject);
    socket.resume().on('end', () => {
      try {
        // Node takes a reset that follows unread data for an end.
        readSync(socket._handle.fd, Buffer.alloc(1));
        resolve(Buffer.concat(chunks));
      } catch (error) {
        reject(error);
      }
    });
  });
}

async function wholeOrReset(socket, whole) {
  const bytes = await read(socket).catch(({ code }) => assert.equal(code, 'ECONNRESET'));
  assert.ok(!bytes || bytes.equals(whole), `a clean end after ${bytes?.length} bytes`);
  return bytes ? 'whole' : 'reset';
}

/** Until the writer has handed over all that it can. */
async function backedUp(writer) {
  const queued = () => writer._handle?.writeQueueSize;
  for (let before = -1; queued() !== before; await sleep(300)) before = queued();
}

const OTHER = { forward: 'expose', expose: 'forward' };

describe('on a port', { concurrency: 3 }, () => {
  for (const [near, far] of Object.entries(OTHER)) {
    test(`the end at ${near} closes first, reads late, and still gets every byte`, async (t) => {
      const { ends } = await portTunnel(t);
      ends[near].end(SMALL);
      assert.ok(SMALL.equals(await read(ends[far])));
      await backedUp(ends[far].end(LARGE));
      assert.ok(LARGE.equals(await read(ends[near])));
    });

    test(`a reset at ${near} is a reset at ${far}`, async (t) => {
      const { ends } = await portTunnel(t);
      ends[far].write('first');
      await once(ends[near].resume(), 'data');
      ends[near].resetAndDestroy();
      await assert.rejects(read(ends[far]), { code: 'ECONNRESET' });
    });

    test(`so is one that ${near} finds together with the data before it`, async (t) => {
      const { programs, ends } = await portTunnel(t);
      ends[far].write('first');
      await once(ends[near].resume(), 'data');
      process.kill(programs[near].pid, 'SIGSTOP');
      await new Promise((resolve) => ends[near].write('half', resolve));
      ends[near].resetAndDestroy();
      process.kill(programs[near].pid, 'SIGCONT');
      await assert.rejects(read(ends[far]), { code: 'ECONNRESET' });
    });

    test(`a connection that sends nothing at ${near} ends cleanly at ${far}`, async (t) => {
      const { ends } = await portTunnel(t);
      ends[near].end();
      assert.equal((await read(ends[far])).length, 0);
    });

    for (const signal of ['SIGTERM', 'SIGINT', 'SIGKILL']) {
      test(`${signal} for ${near} in mid-transfer is a reset at its own end`, async (t) => {
        const { programs, ends } = await portTunnel(t);
        ends[far].write('the first half');
        await once(ends[near].resume(), 'data');
        const outcome = assert.rejects(read(ends[near]), { code: 'ECONNRESET' });
        await Promise.all([outcome, programs[near].stop(signal)]);
        if (signal !== 'SIGKILL') await assert.rejects(read(ends[far]), { code: 'ECONNRESET' });
      });
    }

    for (const [stopped, signal] of [
      [near, 'SIGTERM'],
      [near, 'SIGKILL'],
      [far, 'SIGTERM'],
    ]) {
      test(`${signal} for ${stopped}, after the writer has closed and while the reader at ${near} is behind`, async (t) => {
        // Around the sizes at which the last bytes wait in the kernel, in a queue, or at the writer.
        for (const length of [SMALL.length, 3e6, 4.4e6, LARGE.length]) {
          const { programs, ends } = await portTunnel(t);
          const whole = LARGE.subarray(0, length);
          await backedUp(ends[far].end(whole));
          await programs[stopped].stop(signal);
          t.diagnostic(`${length} bytes: ${await wholeOrReset(ends[near], whole)}`);
          await programs[OTHER[stopped]].stop('SIGKILL');
        }
      });
    }
  }
});

test('connections that share a process get their own bytes, though one reader stalls', async (t) => {
  const { accept, args } = await exposeTarget(t);
  const { port } = await listen(t, ...args);
  const pairs = [];
  for (let i = 0; i < 3; i++)
    pairs.push([
      kept(t, connect({ port, host: '127.0.0.1', allowHalfOpen: true })),
      await accept(),
    ]);
  const ends = pairs.flatMap(([a, b]) => [
    [a, b],
    [b, a],
  ]);
  const [stalled, ...others] = ends.map(([from, to], i) => {
    const sent = LARGE.subarray(i, i + 10e6);
    from.end(sent);
    return async () => assert.ok(sent.equals(await read(to)), `direction ${i}`);
  });
  await Promise.all(others.map((check) => check()));
  await stalled();
});

describe('on standard input and output', { concurrency: 3 }, () => {
  test('a file arrives whole at a target that closes its own direction first', async (t) => {
    const { accept, args } = await exposeTarget(t);
    const path = join(temporaryFolder(), 'file');
    writeFileSync(path, LARGE);
    const child = forwardStandardIo(t, args, openSync(path));
    const target = (await accept()).end('go on');
    assert.equal(String(await buffer(child.stdout)), 'go on');
    assert.ok(LARGE.equals(await read(target)));
    assert.equal(await child.status, 0);
  });

  test("a shell's pipe ends when the target's output does, while the input goes on", async (t) => {
    const { accept, args } = await exposeTarget(t);
    const folder = temporaryFolder();
    const script = 'mkfifo loop; "$@" <loop | { cat >heard; echo thanks; } >loop';
    const ran = output('sh', ['-c', script, 'sh', process.execPath, CLI, ...args], { cwd: folder });
    assert.equal(String(await read((await accept()).end(SMALL))), 'thanks\n');
    await ran;
    assert.ok(SMALL.equals(readFileSync(join(folder, 'heard'))));
  });

  test('a reader that stalls holds up only its own direction, and gets every byte', async (t) => {
    const { accept, args } = await exposeTarget(t);
    const child = forwardStandardIo(t, args);
    const target = await accept();
    await backedUp(target.end(LARGE));
    child.stdin.end(SMALL);
    assert.ok(SMALL.equals(await read(target)));
    assert.ok(LARGE.equals(await buffer(child.stdout)));
    assert.equal(await child.status, 0);
  });

  const FAILURES = {
    'a signal': ({ child }) => child.kill('SIGTERM'),
    'a reader that leaves': ({ child }) => child.stdout.destroy(),
    'a stopped expose': ({ child, expose }) => (expose.stop(), child.stdout.resume()),
  };
  for (const [name, fail] of Object.entries(FAILURES)) {
    test(`${name} gives status 111, and the target a reset`, async (t) => {
      const { expose, accept, args } = await exposeTarget(t);
      const child = forwardStandardIo(t, args);
      const target = await accept();
      const outcome = assert.rejects(read(target), { code: /ECONNRESET|EPIPE/ });
      target.write(LARGE);
      await backedUp(target);
      fail({ child, expose });
      assert.equal(await child.status, 111);
      await outcome;
    });
  }

  test("a target's reset gives status 111, after the bytes that came before it", async (t) => {
    const { accept, args } = await exposeTarget(t);
    const child = forwardStandardIo(t, args);
    const target = await accept();
    target.write('half');
    assert.equal(String(await once(child.stdout, 'data')), 'half');
    target.resetAndDestroy();
    assert.equal(await child.status, 111);
  });
});
