import { startTestServer } from 'mctiny/testing';
import { createClient } from 'mctiny';
import { keyPool } from '../support/one-time-key.mjs';
import { ignoreStalls } from '../support/stalls.mjs';

ignoreStalls();

export const MINUTE = 60_000;
export const HELLO_BYTES = 810;
export const text = (bytes) => Buffer.from(bytes).toString();
export const portOf = (server) => Number(new URL(server.url).port);

/** A server that echoes, unless `options` say otherwise, and a way to make clients of it. */
export async function setUp(t, options) {
  const server = await startTestServer({ onRequest: (payload) => payload, ...options });
  t.after(() => server.close());
  const open = (more, address = server.url) => {
    const client = createClient(address, { serverKey: server.serverKey, keyPool, ...more });
    t.after(() => client.close());
    return client;
  };
  return { server, open };
}

/** Returns a function that moves a clock forward, for this thread and this test. */
export function skippable(t, clock) {
  const now = clock.now.bind(clock);
  let skipped = 0;
  t.mock.method(clock, 'now', () => now() + skipped);
  return (ms) => (skipped += ms);
}
