// The short forms of tests/soak/programs.test.mjs.
import { test } from 'node:test';
import { floodWithFirstQueries, floodWithJunk } from './floods.mjs';
import { exchangeAcrossReplicas } from './replicas.mjs';

const limit = { timeout: 120_000 };

test('junk and abandoned exchanges cost no memory, no allocation and no log line', limit, (t) =>
  floodWithJunk(t, { datagrams: 32_000, abandoned: 200 }),
);

test('exchanges under way finish in a flood of first queries', limit, (t) =>
  floodWithFirstQueries(t, { exchanges: 2 }),
);

test('exchanges finish across replicas while keys rotate and one dies', limit, (t) =>
  exchangeAcrossReplicas(t, { exchanges: 8 }),
);
