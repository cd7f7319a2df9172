// The two WASM heaps by themselves, during the engine's calls and after them.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { seedFrom, VirtualClient, World } from '../support/virtual.mjs';
import { assertFreeOf } from './search.mjs';
import { exchangeSecrets, oneTimeKeyFrom } from './secrets.mjs';

test('secrets pass through both heaps, and stay in neither', async (t) => {
  // The core calls `done` to fetch each result of libsodium.js, which is then wiped there.
  let onDone = () => {};
  const { instantiate } = WebAssembly;
  t.mock.method(WebAssembly, 'instantiate', (module, imports) => {
    const done = imports.sodium?.done;
    if (done) imports.sodium.done = (copy) => (onDone(), done(copy), onDone());
    return instantiate(module, imports);
  });
  const world = await World.create('wasm');
  const heaps = () =>
    world.core.engine.heaps().map((heap, i) => ({
      name: ['the core', 'libsodium.js'][i],
      bytes: Buffer.from(heap.buffer),
    }));

  const client = new VirtualClient(world, { mode: 'hybrid' });
  const trace = world.run(client);
  const queries = new Map(
    trace.queries.map(({ packet }) => [packet.toString('hex', packet.length - 2), packet]),
  );
  const secrets = {
    ...exchangeSecrets(world, queries),
    oneTimeKey: world.oneTimeKey.secretKey,
    keySeed: seedFrom('one-time key'),
  };

  function assertPassesThroughBoth(names, action, coreOnly = []) {
    // A prefix is enough to see them pass, and far quicker to look for.
    const missing = new Set(heaps().flatMap((_, heap) => names.map((name) => ({ heap, name }))));
    for (const name of coreOnly) missing.add({ heap: 0, name });
    onDone = () => {
      for (const wanted of missing) {
        if (heaps()[wanted.heap].bytes.includes(secrets[wanted.name].subarray(0, 16)))
          missing.delete(wanted);
      }
    };
    const before = Buffer.from(heaps()[1].bytes);
    const result = action();
    assert.ok(heaps()[1].bytes.equals(before), 'libsodium.js keeps no trace of a call');
    onDone = () => {};
    assert.deepEqual([...missing], []);
    return result;
  }

  const { session } = assertPassesThroughBoth(['S', 'key'], () => client.finish());
  session.free();
  assertFreeOf(heaps(), secrets);
  assertPassesThroughBoth(['oneTimeKey', 'keySeed'], () =>
    oneTimeKeyFrom(world.core, secrets.keySeed),
  );
  assertFreeOf(heaps(), secrets);
  assertPassesThroughBoth(['S', 'key'], () => world.respond(trace.queries.at(-1).packet), ['E']);
  assertFreeOf(heaps(), secrets);
});
