// The processes of files.mjs. Each takes one JSON argument, and prints JSON lines.
import { once } from 'node:events';
import { createReadStream, readFileSync } from 'node:fs';
import { createServer, get } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { createClient, loadServerKey } from 'mctiny';

const print = (record) => console.log(JSON.stringify(record));
const { role, ...job } = JSON.parse(process.argv[2]);
process.stdin.on('end', () => process.exit()).resume();

/** Gives a function that begins a download, and resolves to its chunks. */
async function downloader({ urls, publicKeyPath, certPath }, resume) {
  if (certPath) {
    const options = { ca: readFileSync(certPath), ecdhCurve: 'X25519MLKEM768', agent: false };
    // The certificate names loopback, and the emulated links have other addresses.
    options.checkServerIdentity = () => undefined;
    return { begin: async (path) => (await once(get(urls[0] + path, options), 'response'))[0] };
  }
  const serverKey = await loadServerKey(publicKeyPath);
  const client = createClient(urls, { serverKey, resume, timeoutMs: 120_000 });
  if (!resume) await client.session();
  return { client, begin: async (path) => (await client.download(path)).body };
}

async function count(chunks, tally = { bytes: 0 }) {
  for await (const { length } of chunks) tally.bytes += length;
  return tally.bytes;
}

const ROLES = {
  /** Reads of a megabyte make Node's server faster and cheaper than its default of 64 kB. */
  async https({ host, folder, keyPath, certPath, highWaterMark }) {
    const tls = { key: readFileSync(keyPath), cert: readFileSync(certPath) };
    const server = createServer(tls, ({ url }, response) => {
      const file = createReadStream(folder + url, { highWaterMark });
      response.on('close', () => file.destroy());
      file.pipe(response);
    });
    await once(server.listen({ port: 0, host, backlog: 2048 }), 'listening');
    print({ port: server.address().port });
  },

  /** One whole download for each signal. */
  async whole({ path, ...target }) {
    const { begin } = await downloader(target);
    process.on('SIGUSR2', async () => {
      const startedAt = performance.now();
      print({ bytes: await count(await begin(path)), ms: performance.now() - startedAt });
    });
    print({});
  },

  /** The rate of an endless download, after a warm-up. */
  async steady({ path, warmUpMs, ms, ...target }) {
    const { begin } = await downloader(target);
    const tally = { bytes: 0 };
    void count(await begin(path), tally);
    print({});
    await sleep(warmUpMs);
    const [before, startedAt] = [tally.bytes, performance.now()];
    await sleep(ms);
    print({ mbps: (8e-3 * (tally.bytes - before)) / (performance.now() - startedAt) });
  },

  /** Many clients, each of which reads a little, in turn, and then pauses. Ours share one saved session. */
  async crowd({ path, size, ...target }) {
    const resume = await (await downloader(target)).client?.save();
    const readers = [];
    while (readers.length < size) {
      const { begin } = await downloader(target, resume);
      readers.push((await begin(path))[Symbol.asyncIterator]());
      await readers.at(-1).next();
    }
    for (const reader of readers) await reader.next();
    print({});
  },
};

await ROLES[role](job);
