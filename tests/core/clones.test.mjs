// Clones of a process, as from a snapshot, draw the same seeds from any generator that they hold.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { consumeOpening, loadCore, StreamState } from '../support/internals.mjs';
import { ENGINES, MINUTE, seedFrom, World } from '../support/virtual.mjs';
import { nonceOf } from '../support/specification.mjs';
import { VirtualSession } from '../support/virtual-session.mjs';

const TEXTS = ['pay 100', 'pay 250'].map((text) => Buffer.from(text));
const xor = ([one, other]) => one.map((byte, i) => byte ^ other[i]);

for (const engine of ENGINES) {
  const world = await World.create(engine);
  const { core } = world;
  const newStream = () => new StreamState(core);

  /** Each call gives the same session, in the same state. */
  function cloneOfSession() {
    core.seed = () => seedFrom('clone');
    world.restartServer();
    return world.exchange().session;
  }

  function firstRequest(text) {
    const session = new VirtualSession(cloneOfSession());
    session.submit(text, () => {});
    return session.next(MINUTE).packet;
  }

  test(`${engine}: clones of a client send different requests under different nonces`, () => {
    const packets = TEXTS.map(firstRequest);
    assert.deepEqual(firstRequest(TEXTS[0]), packets[0], 'they are not clones');
    assert.notDeepEqual(nonceOf(packets[0]), nonceOf(packets[1]));
    assert.ok(!Buffer.from(xor(packets)).includes(xor(TEXTS)));
  });

  test(`${engine}: clones that make one opening encrypt their streams under different keys`, () => {
    const frames = TEXTS.map((text, i) => {
      const opening = cloneOfSession().createOpening();
      const [client, server] = [newStream(), newStream()];
      core.seed = () => seedFrom(`server ${i}`);
      const offer = consumeOpening(core, opening.frame, world.responder.view());
      const acceptance = server.createAcceptance(offer, undefined, 0);
      client.consumeAcceptance(opening, acceptance, 0);
      const frame = Buffer.alloc(core.sizes.recordOverhead + text.length);
      assert.ok(client.createDataRecord(frame, text, 0));
      return frame;
    });
    assert.ok(!Buffer.from(xor(frames)).includes(xor(TEXTS)));
  });
}

test("the addon's seeds come from the system, whatever Node's own generator gives", async (t) => {
  t.mock.method(crypto, 'getRandomValues', (bytes) => bytes.fill(7));
  const [native, wasm] = await Promise.all(ENGINES.map((engine) => loadCore(engine)));
  assert.deepEqual(wasm.seed(), wasm.seed(), 'the generator is not the one that is mocked');
  assert.notDeepEqual(native.seed(), native.seed());
});
