// Pinned digests of seeded exchanges. A commit that changes one says why.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { test } from 'node:test';
import { ENGINES, seedFrom, VirtualClient, World } from '../support/virtual.mjs';

/** Every packet and the key, whatever the order of the steps. */
const BYTES = {
  mceliece: 'b6a51e517b1af7a2b0379bfa3dd92ebd',
  hybrid: '23631e1173d984fa18282d66efb65666',
};

/** Which step leaves when, on a lossy path, whatever its bytes. */
const SCHEDULES = {
  mceliece: '04b577a4496d0f694edadaa38e669aaa',
  hybrid: 'c95af93dccd93ed84736e12d1e106f13',
};

function digest(parts) {
  const hash = createHash('sha256');
  for (const part of parts) hash.update(part);
  return hash.digest('hex').slice(0, 32);
}

for (const engine of ENGINES) {
  for (const mode of Object.keys(BYTES)) {
    test(`the bytes of a seeded ${mode} exchange on the ${engine} core`, async () => {
      const world = await World.create(engine);
      const client = new VirtualClient(world, { mode });
      const serve = ({ packet, step }) => {
        world.core.seed = () => seedFrom(`step ${step}`);
        world.restartServer();
        return world.respond(packet);
      };
      const { queries, replies } = world.run(client, { serve });
      const packets = [...queries, ...replies].sort((a, b) => a.step - b.step);
      const { key } = client.finish();
      assert.equal(digest([...packets.map(({ packet }) => packet), key]), BYTES[mode]);
    });

    test(`the schedule of a seeded ${mode} exchange on the ${engine} core`, async () => {
      const { queries } = (await World.create(engine)).exchange({ mode, loss: 0.1, jitter: 5 });
      assert.equal(digest(queries.map(({ step, at }) => `${step} ${at}\n`)), SCHEDULES[mode]);
    });
  }
}
