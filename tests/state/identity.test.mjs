// An identity as text, and the commands that look after a state directory.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { connect, createClient, generateClientKey, loadClientKey, loadServerKey } from 'mctiny';
import { addIdentity, exportIdentity, openTicket, serve } from 'mctiny/server';
import { faults } from '../support/faults.mjs';
import { secretKeyPath, until } from '../support/harness.mjs';
import { storedKeys } from '../support/state-directory.mjs';
import { CLI, makeIdentity, output, ROOT, run, start } from '../support/programs.mjs';
import { ENGINES } from '../support/virtual.mjs';
import { exportedIdentity, opens, ticketFrom } from '../redis/support.mjs';

const own = await exportedIdentity();
const { identity, serverKey } = own;
const mctiny = (...args) => run(process.execPath, [CLI, ...args]);

async function serving(t, options) {
  const server = await serve(options);
  t.after(() => server.close());
  return server;
}

for (const engine of ENGINES) {
  describe(`an identity without files, on the ${engine} engine`, () => {
    test('is the same text from the library and the command', async () => {
      assert.match(identity, /^mctiny-server-secret-1-[\w-]{18775}$/);
      assert.equal(await exportIdentity(own.stateDir, { engine }), identity);
      assert.equal((await mctiny('export', own.stateDir)).stdout, `${identity}\n`);
    });

    test('serves one identity or several', async (t) => {
      const first = await makeIdentity();
      const second = await addIdentity(first.stateDir);
      const both = await exportIdentity(first.stateDir, { engine });
      const server = await serving(t, { identity: [both, identity], engine });
      assert.equal(server.stats().identities, 3);
      for (const { publicKeyPath } of [own, first, second])
        assert.ok(
          await opens(server, await ticketFrom(server, await loadServerKey(publicKeyPath))),
        );
    });

    test('has cookie keys of its own, which it erases after eight minutes', async (t) => {
      const machine = faults();
      const app = `require('mctiny/server').serve({
        identity: process.env.IDENTITY,
        engine: '${engine}',
        onRequest: (ticket) => server.openTicket(ticket).then(() => server.stats().cookieKeySlot + '', () => 'dead'),
      }).then((started) => console.log(JSON.stringify({ port: (server = started).port })))`;
      const env = { ...machine.env, IDENTITY: identity };
      const server = await start(process.execPath, ['-e', app], { env, cwd: ROOT });
      t.after(() => server.stop());
      const issued = await ticketFrom(server, serverKey);
      assert.ok(!(await opens(await serving(t, { identity, engine }), issued)));

      async function ask() {
        const client = createClient(`udp://127.0.0.1:${server.port}`, { serverKey });
        return String(
          Buffer.from(await client.request(issued.ticket).finally(() => client.close())),
        );
      }
      const first = Number(await ask());
      machine.pass(6 * 60_000);
      await until(async () => (await ask()) === String((first + 6) % 8));
      machine.pass(2 * 60_000);
      await until(async () => (await ask()) === 'dead');
    });
  });
}

test('the text survives what shells, editors and YAML do to it', async (t) => {
  const lines = identity.match(/.{1,76}/g);
  const spellings = [
    `${identity}\r\n`,
    `\ufeff"${identity}"`,
    `MCTINY_IDENTITY='${identity}'`,
    `  ${lines.join('\n  ')}`,
    lines.join('\\n'),
    JSON.stringify([identity]),
    Buffer.from(`\ufeff${identity}\r\n`, 'utf16le'),
  ];
  const server = await serving(t, { identity: spellings });
  assert.equal(server.stats().identities, 1);
  assert.ok(await opens(server, await ticketFrom(server, serverKey)));
});

test('anything else in its place is named, and never echoed', async () => {
  const changed =
    identity.slice(0, 900) + (identity[900] === 'A' ? 'B' : 'A') + identity.slice(901);
  const cases = [
    ['EMPTY', ' \n'],
    ['TRUNCATED', identity.slice(0, 4096)],
    ['TRUNCATED', identity.slice(0, -1)],
    ['DAMAGED', changed],
    ['UNKNOWN_VERSION', identity.replace('-1-', '-2-')],
    ['PUBLIC_KEY', serverKey.toText()],
    ['PUBLIC_KEY', serverKey.toText().slice(0, 32_000)],
    ['PUBLIC_KEY', serverKey.toBytes()],
    ['CLIENT_KEY', (await generateClientKey()).toText()],
    ['FINGERPRINT', own.fingerprint],
    ['KEY_FILE', readFileSync(secretKeyPath(own))],
    ['BASE64', btoa(identity)],
    ['UNRECOGNIZED', '/run/secrets/identity'],
  ];
  for (const [reason, value] of cases) {
    await assert.rejects(serve({ identity: value }), (error) => {
      assert.deepEqual([error.code, error.reason], ['BAD_IDENTITY', reason]);
      assert.doesNotMatch(error.message, /[\w-]{30}/);
      return true;
    });
  }
  await assert.rejects(serve({ identity: undefined }), /stateDir or identity/);
  await assert.rejects(serve({ identity, stateDir: own.stateDir }), /not both/);
});

test('in the place of a path or another key, it is refused and not echoed', async () => {
  const attempts = [
    serve({ stateDir: identity }),
    serve({ stateDir: identity.slice(0, 200) }),
    serve({ identity, clients: identity }),
    loadServerKey(identity),
    loadServerKey(identity.slice(0, 200)),
    loadClientKey(identity),
    connect('udp://127.0.0.1:9', { serverKey: Buffer.from(identity) }),
  ];
  for (const [i, { reason }] of (await Promise.allSettled(attempts)).entries()) {
    assert.match(reason.message, /secret/, `attempt ${i}`);
    assert.ok(!reason.message.includes(identity.slice(70, 90)), `attempt ${i}`);
  }
});

test('mctiny rotate takes a step, and with --reseed ends every ticket', async (t) => {
  const { stateDir, publicKeyPath } = await makeIdentity('directory');
  const server = await serving(t, { stateDir });
  const { ticket } = await ticketFrom(server, await loadServerKey(publicKeyPath));
  const before = storedKeys(stateDir).at(-1).index;
  await output(process.execPath, [CLI, 'rotate', stateDir]);
  assert.ok(storedKeys(stateDir).at(-1).index > before);
  await openTicket(stateDir, ticket);
  await output(process.execPath, [CLI, 'rotate', '--reseed', stateDir]);
  await assert.rejects(openTicket(stateDir, ticket), { code: 'BAD_TICKET' });
});

test('mctiny keygen --retire erases an identity, but not the last', async () => {
  const { stateDir, fingerprint } = await makeIdentity();
  const retire = () => mctiny('keygen', stateDir, '--retire', fingerprint.toUpperCase());
  const retired = await exportIdentity(stateDir);
  assert.match((await retire()).stderr, /only identity/);
  await addIdentity(stateDir);
  assert.equal((await retire()).status, 0);
  const left = await exportIdentity(stateDir);
  assert.ok(left !== retired && !left.includes('\n'));
});
