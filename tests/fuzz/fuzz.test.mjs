// Each fuzzer runs its generated corpus once. `npm run fuzz` goes on to look for new inputs.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { fuzz, TARGETS } from '../../scripts/fuzz.mjs';
import { temporaryFolder } from '../support/programs.mjs';

// Three quarters of what the corpus alone reaches, so a harness that stops getting through shows.
const LEAST_EDGES = {
  responder: 170,
  client: 270,
  session: 120,
  'key-files': 160,
  tickets: 60,
  stream: 200,
  handover: 50,
  'file-server': 300,
  reader: 340,
  download: 350,
};

describe('under ASan and UBSan, no sample breaks an invariant of', { concurrency: 2 }, () => {
  for (const target of TARGETS) {
    test(target, async (t) => {
      const { passed, executions, edges, log } = await fuzz(target, 0, temporaryFolder());
      assert.ok(passed, log);
      assert.ok(edges >= LEAST_EDGES[target], `only ${edges} edges were reached`);
      t.diagnostic(`${executions} inputs, ${edges} edges`);
    });
  }
});
