// Publishes a folder, serves it and downloads from it, in one process. Prints the engines, as JSON.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createClient, loadServerKey } from 'mctiny';
import { createIdentity, publish, serve } from 'mctiny/server';

const folder = mkdtempSync('run-');
const [stateDir, source, store] = ['state', 'site', 'dépôt'].map((name) => join(folder, name));
mkdirSync(join(source, 'docs'), { recursive: true });

const { publicKeyPath } = await createIdentity(stateDir);
await publish(source, store);
const server = await serve({ stateDir, host: '127.0.0.1', files: store });
const serverKey = await loadServerKey(publicKeyPath);
const client = createClient(`udp://127.0.0.1:${server.port}`, { serverKey, timeoutMs: 300_000 });

// The second version replaces records that the server has read.
for (const content of [randomBytes(600_000), randomBytes(300_000)]) {
  writeFileSync(join(source, 'docs', 'grüße.bin'), content);
  await publish(source, store, { graceMs: 0 });
  const response = await client.download('/docs/grüße.bin');
  assert.ok(content.equals(Buffer.from(await response.arrayBuffer())));
  const [{ name, size }] = await (await client.download('/docs/')).json();
  assert.deepEqual([name, size], ['grüße.bin', content.length]);
}
assert.equal((await client.download('/missing')).status, 404);

const { stats } = await client.session();
console.log(JSON.stringify({ client: stats.engine, server: server.engine }));
client.close();
await server.close();
