import assert from 'node:assert/strict';
import { test } from 'node:test';
import { generateClientKey } from 'mctiny';
import { openProxy } from '../support/proxy.mjs';
import { MINUTE, portOf, setUp, skippable, text } from './support.mjs';

const clientKey = await generateClientKey();
const isResumed = async (client) => (await client.session()).stats.packetsSent === 0;

for (const [name, options] of Object.entries({
  'a hybrid': {},
  'a McEliece': { mode: 'mceliece' },
  "a client key's": { clientKey },
})) {
  test(`${name} session resumes, on either engine, in one round trip`, async (t) => {
    const onRequest = (payload, { exportKey }) => exportKey('test');
    const { server, open } = await setUp(t, { onRequest, requireHybrid: false, replayable: true });
    const first = open(options);
    await first.request('');
    const [resume, { key, ticket, exportKey }] = [await first.save(), await first.session()];
    const sent = [];
    for (const engine of ['native', 'wasm']) {
      const { url, queries } = await openProxy(t, portOf(server));
      const client = open({ ...options, engine, resume }, url);
      assert.deepEqual(await client.request(''), exportKey('test'));
      const distinct = new Set(queries.map((query) => query.toString('hex')));
      assert.equal(distinct.size, 1, 'nothing but the request was sent');
      sent.push(queries[0].subarray(-24));
      const session = await client.session();
      assert.deepEqual([session.key, session.ticket], [key, ticket]);
      assert.deepEqual(session.exportKey('test'), exportKey('test'));
    }
    assert.notDeepEqual(sent[0], sent[1], 'two copies share no nonce');
  });
}

test('where requests run once, a resumed session first pings, so a restart fails no call', async (t) => {
  const { server, open } = await setUp(t);
  const resume = await open({ clientKey }).save();
  const client = open({ clientKey, resume });
  assert.equal(text(await client.request('a')), 'a');
  assert.ok(await isResumed(client));
  await server.restart();
  assert.equal(text(await open({ clientKey, resume }).request('a')), 'a');
});

test('a damaged or foreign copy costs an exchange, and no error', async (t) => {
  const [{ open }, other] = await Promise.all([setUp(t, { requireHybrid: false }), setUp(t)]);
  const resume = await open({ clientKey }).save();
  const flipped = (at) => resume.map((byte, i) => byte ^ Number(i === at));
  assert.ok(await isResumed(open({ clientKey, resume: Buffer.from(resume) })));
  for (const client of [
    ...[4, 10, 60, 300].map((at) => open({ clientKey, resume: flipped(at) })),
    open({ clientKey, resume: resume.subarray(1) }),
    open({ clientKey, resume: new Uint8Array() }),
    open({ clientKey, resume: null }),
    open({ clientKey: await generateClientKey(), resume }),
    open({ resume }),
    open({ mode: 'mceliece', resume: await open().save() }),
    other.open({ clientKey, resume }),
  ]) {
    assert.equal(await isResumed(client), false);
    assert.equal(text(await client.request('a')), 'a');
  }
});

test('so does a stale one, whether or not its age shows it', async (t) => {
  const { server, open } = await setUp(t);
  const resume = await open().save();
  await server.restart({ reseed: true });
  const client = open({ resume });
  assert.equal(text(await client.request('a')), 'a');
  assert.equal(await isResumed(client), false);

  const fresh = await client.save();
  skippable(t, Date)(7 * MINUTE);
  assert.equal(await isResumed(open({ resume: fresh })), false);
});
