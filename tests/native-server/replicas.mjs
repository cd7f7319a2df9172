// Three replicas on copies of one ratchet, with each packet going to the next.
import assert from 'node:assert/strict';
import { inRotation, openProxy } from '../support/proxy.mjs';
import {
  MINUTE,
  copyOf,
  exchange,
  freshState,
  machineAt,
  watchServer,
} from '../support/harness.mjs';

export async function exchangeAcrossReplicas(t, { exchanges }) {
  const machine = machineAt();
  const state = await freshState('ratchet', machine);
  const replicas = await Promise.all(
    [0, 1, 2].map(() => watchServer(t, copyOf(state).stateDir, machine)),
  );
  const ports = () => replicas.map((replica) => replica.port);
  const { port } = await openProxy(t, inRotation(ports), { keepQueries: false });
  await exchange(state, port);
  for (const replica of replicas)
    assert.ok((await replica.metric('answered_total{phase="1"}')) >= 300, 'uneven spread');

  let resent = 0;
  for (let done = 0; done < exchanges; done += 2) {
    const pair = Promise.all([0, 1].map(() => exchange(state, port, '--request', 'ping')));
    if (done === 2 * Math.floor(exchanges / 4)) {
      await replicas[0].stop('SIGKILL');
      replicas.shift();
    }
    const slot = await replicas[0].metric('cookie_key_slot');
    machine.pass(MINUTE);
    for (const stats of await pair) {
      assert.equal(stats.reply, 'ping');
      resent += stats.retransmissions;
    }
    for (const replica of replicas) await replica.reaches('cookie_key_slot', (slot + 1) % 8);
  }
  t.diagnostic(`${exchanges} of ${exchanges} finished; ${resent} packets resent`);
}
