import assert from 'node:assert/strict';
import { test } from 'node:test';
import { connect, loadServerKey } from 'mctiny';
import { makeIdentity, startServer } from '../support/programs.mjs';
import { openProxy } from '../support/proxy.mjs';

const hex = (bytes) => Buffer.from(bytes).toString('hex');

test('captureDatagrams reports what an eavesdropper sees, and only when asked', async (t) => {
  const { stateDir, publicKeyPath } = await makeIdentity();
  const server = await startServer(stateDir);
  const overheard = [];
  const proxy = await openProxy(t, server.port, { admit: (packet) => overheard.push(hex(packet)) });
  t.after(() => server.stop());
  const serverKey = await loadServerKey(publicKeyPath);
  async function eventsOf(options) {
    const all = [];
    const onProgress = ({ events }) => all.push(...events);
    (await connect(proxy.url, { serverKey, onProgress, ...options })).close();
    return all;
  }

  const events = await eventsOf({ captureDatagrams: true });
  assert.ok(events.every(({ datagram, bytes }) => datagram.length === bytes));
  const queries = events.filter(({ type }) => type !== 'answered');
  const captured = new Set(queries.map(({ datagram }) => hex(datagram)));
  assert.ok(overheard.length >= 975 && overheard.every((packet) => captured.has(packet)));
  assert.ok((await eventsOf({})).every((event) => !('datagram' in event)));
});
