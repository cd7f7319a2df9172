// An option that is ignored may be a defence that is off, so a slip in one is an error that names it.
import assert from 'node:assert/strict';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import {
  connect,
  createClient,
  describeSteps,
  generateClientKey,
  KeyPool,
  loadServerKey,
} from 'mctiny';
import {
  addIdentity,
  createIdentity,
  exportIdentity,
  openTicket,
  retireIdentity,
  rotateCookieKeys,
  serve,
} from 'mctiny/server';
import { startTestServer } from 'mctiny/testing';
import { CLI, makeIdentity, run, temporaryFolder } from '../support/programs.mjs';
import { ENGINES } from '../support/virtual.mjs';

const { stateDir, publicKeyPath, fingerprint } = await makeIdentity();
const serverKey = await loadServerKey(publicKeyPath);

const refuses = (call, message) =>
  assert.rejects(async () => call(), { code: 'INVALID_ARGUMENT', message }, String(call));

for (const engine of ENGINES) {
  describe(`on the ${engine} engine`, () => {
    const serving = (options) => () => serve({ stateDir, engine, ...options });

    test('serve refuses a slip, and names the nearest option', async () => {
      const httpServer = createServer();
      for (const [options, message] of [
        [{ client: {} }, /"client".*mean clients\?/],
        [{ allowedClients: {} }, /mean clients\?/],
        [{ allow: {} }, /"allow".*options are .*clients/],
        [{ require_hybrid: true }, /mean requireHybrid\?/],
        [{ clients: undefined }, /clients is undefined/],
        [{ clients: null }, /clients is null/],
        [{ cookieKeys: undefined }, /cookieKeys is undefined/],
        [{ origins: ['https://example.org'] }, /origins .* without httpServer/],
        [{ httpServer: undefined, path: '/api' }, /path .* without httpServer/],
        [{ httpServer, webSocketLimits: 5 }, /webSocketLimits must be an object/],
        [{ httpServer, webSocketLimits: { maxByte: 1 } }, /in webSocketLimits.*mean maxBytes\?/],
      ])
        await refuses(serving(options), message);
      await refuses(() => startTestServer({ engine, client: {} }), /mean clients\?/);
    });

    test('so do the functions on a state directory', async () => {
      const [ticket, fresh] = [new Uint8Array(100), join(temporaryFolder(), 'state')];
      for (const [call, message] of [
        [() => rotateCookieKeys(stateDir, { engine, reSeed: true }), /mean reseed\?/],
        [() => rotateCookieKeys(stateDir, { engine, reseed: undefined }), /reseed is undefined/],
        [() => rotateCookieKeys(stateDir, true), /must be an object/],
        [() => openTicket(stateDir, ticket, { engine, client: {} }), /mean clients\?/],
        [() => openTicket(stateDir, ticket, { engine, clients: undefined }), /is undefined/],
        [() => openTicket(stateDir, ticket, Promise.resolve({})), /must be an object/],
        [() => createIdentity(fresh, { engin: engine }), /mean engine\?/],
        [() => addIdentity(stateDir, { engin: engine }), /mean engine\?/],
        [() => exportIdentity(stateDir, { engin: engine }), /mean engine\?/],
        [() => retireIdentity(stateDir, fingerprint, { engin: engine }), /mean engine\?/],
      ])
        await refuses(call, message);
    });

    test('so do clients and sessions', async (t) => {
      const server = await startTestServer({ engine });
      t.after(() => server.close());
      const { url } = server;
      const options = { serverKey: server.serverKey, engine };
      const [session, client] = [await connect(url, options), createClient(url, options)];
      t.after(() => [session, client].forEach((each) => each.close()));
      for (const open of [connect, createClient]) {
        await refuses(() => open(url, { ...options, clientkey: 0 }), /mean clientKey\?/);
        await refuses(() => open(url, { ...options, clientKey: undefined }), /is undefined/);
        await refuses(() => open(url, { ...options, fingerprint: undefined }), /fingerprint/);
        await refuses(() => open(url, { ...options, impairment: { los: 1 } }), /mean loss\?/);
      }
      for (const caller of [session, client]) {
        await refuses(() => caller.request('', { timeout: 1 }), /mean timeoutMs\?/);
        await refuses(() => caller.openSocket({ timeout: 1 }), /mean timeoutMs\?/);
        await refuses(() => caller.openStream({ timeout: 1 }), /mean timeoutMs\?/);
      }
      await refuses(() => client.session({ timeout: 1 }), /mean timeoutMs\?/);
      await refuses(() => client.save({ timeout: 1 }), /mean timeoutMs\?/);
      await refuses(() => describeSteps('hybrid', { clientkey: true }), /mean clientKey\?/);
      await refuses(() => loadServerKey(publicKeyPath, { fingerpint: '' }), /mean fingerprint\?/);
      await refuses(() => loadServerKey(publicKeyPath, { fingerprint: '' }), /fingerprint/);
      await refuses(() => new KeyPool({ engine, sise: 1 }), /mean size\?/);
    });
  });
}

test('a secret that stands in the place of a name is not repeated', async () => {
  const secret = (await generateClientKey()).toText();
  await refuses(
    () => connect('udp://127.0.0.1:1', { serverKey, [secret]: 1 }),
    /^(?!.*[\da-f]{8})/,
  );
});

test("the commands refuse a flag's empty value", async () => {
  const target = [publicKeyPath, '127.0.0.1:1'];
  for (const args of [
    ['connect', ...target, '--fingerprint'],
    ['forward', ...target, '--client-key'],
    ['expose', stateDir, '1', '--clients'],
    ['keygen', stateDir, '--retire'],
  ]) {
    const { status, stderr } = await run(process.execPath, [CLI, ...args, '']);
    assert.equal(status, 100);
    assert.ok(stderr.includes(`${args.at(-1)} is empty`), stderr);
  }
});
