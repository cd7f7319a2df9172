// "Denial of service" in docs/security.md: which packets wait, and what they cost. No clock is read.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { generateClientKey } from 'mctiny';
import { start, temporaryFolder } from '../support/programs.mjs';
import { exchange, freshState, SERVER, until, watchServer } from '../support/harness.mjs';
import { openProxy, openSocket } from '../support/proxy.mjs';

const BATCH_PACKETS = 64;
const HELLO_REPLY_BYTES = 121;
const TAGS = { hello: [0, 0], block: [0, 64], final: [254, 253] };

/** A running server, and one query of each kind from an exchange with a client key. */
async function recordQueries(t, state) {
  const server = await watchServer(t, state.stateDir, {
    flags: ['--workers', '1', '--no-offload'],
  });
  const { port, queries } = await openProxy(t, server.port);
  const keyPath = join(temporaryFolder(), 'client.key');
  writeFileSync(keyPath, (await generateClientKey()).toText(), { mode: 0o600 });
  await exchange(state, port, '--client-key', keyPath);
  const withTag = (tag) => queries.find((query) => query.subarray(-2).equals(Buffer.from(tag)));
  const found = Object.entries(TAGS).map(([kind, tag]) => [kind, withTag(tag)]);
  return { server, ...Object.fromEntries(found) };
}

/** `replies` collects what comes back. */
async function openSender(t, port) {
  const [socket, replies] = [await openSocket(t), []];
  socket.on('message', (reply) => replies.push(reply));
  const send = promisify(socket.send.bind(socket));
  return { replies, send: (packet) => send(packet, port, '127.0.0.1') };
}

async function pause(child) {
  child.kill('SIGSTOP');
  const tasks = `/proc/${child.pid}/task`;
  const isStopped = (id) => readFileSync(join(tasks, id, 'stat'), 'utf8').includes(') T ');
  await until(() => readdirSync(tasks).every(isStopped));
}

test('a busy worker answers one hello after every fourth batch, and replays never wait', async (t) => {
  const { server, hello, final } = await recordQueries(t, await freshState());
  const { replies, send } = await openSender(t, server.port);

  // The hellos come first. Each batch has one replay, and is filled with bytes that a socket's
  // default buffer has room for.
  const [hellos, fullBatches] = [3, 6];
  const packets = Array(fullBatches * BATCH_PACKETS + 1).fill(Buffer.of(0));
  for (let batch = 1; batch <= fullBatches; batch++) packets[batch * BATCH_PACKETS - 1] = final;
  packets.fill(hello, 0, hellos).fill(final, -1);
  try {
    await pause(server.child);
    for (const packet of packets) await send(packet);
  } finally {
    server.child.kill('SIGCONT');
  }
  await until(() => replies.length === hellos + fullBatches + 1);

  const order = replies.map(({ length }) => (length === HELLO_REPLY_BYTES ? 'H' : '-')).join('');
  // The count of batches runs on from before, so any of four may be the first.
  assert.ok(['-H----H--H', '--H----H-H', '---H----HH', '----H---HH'].includes(order), order);
});

test("a replay of an exchange's final query costs more instructions than a hello", async (t) => {
  const state = await freshState('directory');
  const { server, hello, block, final } = await recordQueries(t, state);
  await server.stop();

  const counts = join(temporaryFolder(), 'counts');
  const counted = await start('valgrind', [
    ...['--quiet', '--tool=callgrind', `--callgrind-out-file=${counts}`],
    ...['--toggle-collect=mct_respond_with_files', '--dump-after=mct_respond_with_files'],
    ...[SERVER, state.stateDir, '127.0.0.1', '0', '--json', '--exit-with-stdin', '--workers', '1'],
  ]);
  t.after(() => counted.stop('SIGKILL'));
  const { replies, send } = await openSender(t, counted.port);
  const costs = {};
  for (const [kind, query] of Object.entries({ hello, block, final })) {
    const number = replies.length + 1;
    await send(query);
    await until(() => replies.length === number);
    costs[kind] = Number(/^totals: (\d+)/m.exec(readFileSync(`${counts}.${number}`, 'utf8'))[1]);
  }
  t.diagnostic(JSON.stringify(costs));
  assert.ok(costs.final > costs.hello && costs.hello > costs.block, JSON.stringify(costs));
});
