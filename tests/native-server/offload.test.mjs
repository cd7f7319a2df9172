// Segmentation offload changes system calls, and nothing on the wire.
import assert from 'node:assert/strict';
import { constants } from 'node:os';
import { describe, test } from 'node:test';
import { output } from '../support/programs.mjs';
import { faults } from '../support/faults.mjs';
import { CLIENT, exchange, freshState, until, watchServer } from '../support/harness.mjs';
import { openProxy, openSocket } from '../support/proxy.mjs';

/** Runs an exchange with each program on a machine of its own, and gives how often each tried. */
async function runsTried(t, { flags, host, target = '127.0.0.1', ...fault } = {}) {
  const [state, near, far] = [await freshState(), faults(fault), faults(fault)];
  const server = await watchServer(t, state.stateDir, { flags, host, env: far.env });
  const args = [state.publicKeyPath, target, String(server.port), '--request', 'ping', '--json'];
  const { reply } = JSON.parse(await output(CLIENT, args, near));
  const metrics = await server.metrics();
  assert.equal(reply, 'ping');
  for (const reason of ['malformed', 'unsendable'])
    assert.equal(metrics[`dropped_total{reason="${reason}"}`], 0, reason);
  return { client: near.get('runsTried'), server: far.get('runsTried') };
}

describe('offload', { concurrency: 3 }, () => {
  test('is used both ways, also from the queried address of a wildcard', async (t) => {
    const { client, server } = await runsTried(t, { host: '::', target: '127.0.0.2' });
    assert.ok(client > 2 && server > 2, `${client} and ${server} runs`);
  });

  test('is not used with --no-offload', async (t) => {
    assert.equal((await runsTried(t, { flags: ['--no-offload'] })).server, 0);
  });

  test('is given up when a device refuses it', async (t) => {
    const { client, server } = await runsTried(t, { runsFailWith: constants.errno.EIO });
    assert.ok(client >= 1 && client <= 2 && server <= 2, `${client} and ${server} runs`);
  });

  test('is passed over where a route refuses it', async (t) => {
    assert.ok((await runsTried(t, { runsFailWith: constants.errno.EINVAL })).client > 2);
  });

  test('gives each of many clients in one batch its own replies', async (t) => {
    const state = await freshState();
    const server = await watchServer(t, state.stateDir);
    const box = await openProxy(t, server.port);
    await exchange(state, box.port);
    assert.ok(box.queries.every(({ length }) => length <= 1232));
    const blocks = box.queries.filter(({ length }) => length === 1226).slice(0, 60);
    const tagOf = (packet) => packet.readUInt16LE(packet.length - 2) >> 1;

    const clients = await Promise.all([0, 1, 2].map(() => openSocket(t)));
    const heard = clients.map(() => []);
    clients.forEach((socket, i) => socket.on('message', (reply) => heard[i].push(tagOf(reply))));
    server.child.kill('SIGSTOP');
    for (const [i, block] of blocks.entries())
      await new Promise((sent) => clients[i % 3].send(block, server.port, '127.0.0.1', sent));
    server.child.kill('SIGCONT');
    await until(() => heard.flat().length === blocks.length);
    const expected = clients.map((_, client) => blocks.filter((_, i) => i % 3 === client));
    assert.deepEqual(
      heard,
      expected.map((own) => own.map(tagOf)),
    );
  });
});
