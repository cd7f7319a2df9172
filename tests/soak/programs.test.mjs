import { test } from 'node:test';
import { floodWithFirstQueries, floodWithJunk } from '../native-server/floods.mjs';
import { exchangeAcrossReplicas } from '../native-server/replicas.mjs';

const limit = { timeout: 600_000 };

test('a million bad datagrams and 10,000 abandoned exchanges leave no trace', limit, (t) =>
  floodWithJunk(t, { datagrams: 1_000_000, abandoned: 10_000 }),
);

test('twenty exchanges under way finish in a flood of first queries', limit, (t) =>
  floodWithFirstQueries(t, { exchanges: 20 }),
);

test('100 of 100 exchanges finish across replicas while keys rotate and one dies', limit, (t) =>
  exchangeAcrossReplicas(t, { exchanges: 100 }),
);
