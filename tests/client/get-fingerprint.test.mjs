// A client that asks for the server's fingerprint before each exchange.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createClient } from 'mctiny';
import { addIdentity, retireIdentity } from 'mctiny/server';
import { startTestServer } from 'mctiny/testing';

test('getFingerprint', async (t) => {
  const server = await startTestServer({ onStream: (socket) => socket.end() });
  t.after(server.close);
  function clientOf(getFingerprint) {
    const client = createClient(server.relayUrl, { getFingerprint, timeoutMs: 120_000 });
    t.after(() => client.close());
    return client;
  }
  async function identityReached(client) {
    (await client.openStream()).abort();
    return (await client.session()).serverFingerprint;
  }

  await t.test('stands alone, and needs a server that offers its key', () => {
    const { relayUrl, url, fingerprint, serverKey } = server;
    const getFingerprint = () => fingerprint;
    for (const [address, more] of [[relayUrl, { fingerprint }], [relayUrl, { serverKey }], [url]])
      assert.throws(() => createClient(address, { getFingerprint, ...more }), {
        code: 'INVALID_ARGUMENT',
      });
  });

  await t.test('trusts nothing without an answer', async () => {
    for (const answer of [undefined, null, [], {}])
      await assert.rejects(clientOf(() => answer).session(), { code: 'INVALID_ARGUMENT' });
    for (const answer of ['', '<!doctype html>'])
      await assert.rejects(clientOf(() => answer).session(), { message: /fingerprint/ });
    await assert.rejects(clientOf(() => Promise.reject(new Error('offline'))).session(), {
      code: 'KEY_UNREADABLE',
      reason: 'NO_FINGERPRINT',
      message: "Cannot get the server's fingerprint: offline.",
    });
  });

  await t.test('waits out a failure, and trusts only the latest answer', async () => {
    let [answer, failures] = [server.fingerprint, 0];
    const client = clientOf(async () => {
      if (failures === 0) return answer;
      failures--;
      throw new Error('offline');
    });
    assert.equal(await identityReached(client), server.fingerprint);

    // The server still has the old identity, so a client that fell back on it would be answered.
    [answer, failures] = [(await addIdentity(server.stateDir)).fingerprint, 2];
    await server.restart();
    assert.equal(await identityReached(client), answer);

    const retired = answer;
    answer = [(await addIdentity(server.stateDir)).fingerprint];
    await retireIdentity(server.stateDir, retired);
    await server.restart();
    assert.equal(await identityReached(client), answer[0]);
  });
});
