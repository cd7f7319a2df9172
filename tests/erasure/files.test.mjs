// Once a download is over, neither end holds the keys of its look-ups and reads.
import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { BLOCK, noise, storeOf } from '../files/support.mjs';
import { binary, makeIdentity, output, startServer } from '../support/programs.mjs';
import { openProxy } from '../support/proxy.mjs';
import * as specification from '../support/specification.mjs';
import { ENGINES } from '../support/virtual.mjs';
import { assertFreeOf, assertHolds, eventually, onLinux } from './search.mjs';
import { exchangeSecrets, pick, TAGS } from './secrets.mjs';
import { Subject } from './subject.mjs';

const FILE = noise(20 * BLOCK);
const store = await storeOf({ file: FILE });
const identity = await makeIdentity('directory');
const { stateDir, publicKeyPath } = identity;
const server = await startServer(stateDir, { flags: ['--files', store] });
after(() => server.stop());
const tagOf = (packet) => packet.toString('hex', packet.length - 2);

/** It loses the first look-up and the first read, so the client gives up on keys that it holds. */
async function openLossyTap(t, port) {
  const [queries, fileQueries, tickets] = [new Map(), [], new Set()];
  const ticketOf = (packet) => packet.subarray(-40, -24).toString('hex');
  const tap = { isCut: false };
  function admit(packet) {
    const tag = tagOf(packet);
    // A client that took a stall for a lost session must not begin another.
    if (tag === TAGS.hello && fileQueries.length > 0) return false;
    const isForFiles = tag === TAGS.lookUp || tag === TAGS.read;
    const isLost = isForFiles && (tap.isCut || !queries.has(tag));
    queries.set(tag, packet);
    if (isForFiles || tag === TAGS.request) tickets.add(ticketOf(packet));
    if (isForFiles) fileQueries.push(packet);
    return !isLost;
  }
  /** Each query is tried with each request key of the session, and must open under one. */
  function keys() {
    const requestKeys = [exchangeSecrets(identity, queries).requestKey];
    while (requestKeys.length < tickets.size)
      requestKeys.push(specification.ratchet(requestKeys.at(-1)));
    const entries = fileQueries.flatMap((packet, i) => {
      const own = requestKeys.map((key) => specification.keysOfRequest(key, packet)).find(Boolean);
      assert.ok(own, `no request key opens query ${i}`);
      return Object.entries(own).map(([kind, key]) => [`${kind} key ${i}`, key]);
    });
    return Object.fromEntries(entries);
  }
  return Object.assign(tap, await openProxy(t, port, { admit }), { fileQueries, keys });
}

describe('a download leaves no key in', { ...onLinux, concurrency: 2 }, () => {
  const getArguments = ({ port }) => [
    ...[publicKeyPath, '127.0.0.1', String(port)],
    ...['--timeout', '600', '--get', '/file'],
  ];
  const SERVERS = {
    async 'mctiny-server'(t) {
      const args = [stateDir, '127.0.0.1', '0', '--json', '--exit-with-stdin', '--files', store];
      const subject = new Subject(t, binary('mctiny-server'), args);
      return { subject, port: (await subject.nextLine()).port };
    },
  };
  for (const engine of ENGINES) {
    SERVERS[`serve() on ${engine}`] = async (t) => {
      const subject = Subject.inNode(t, engine);
      return { subject, port: await subject.ask('serveFiles', { stateDir, engine, files: store }) };
    };
  }

  for (const [name, start] of Object.entries(SERVERS)) {
    test(name, async (t) => {
      const { subject, port } = await start(t);
      const tap = await openLossyTap(t, port);
      await output(binary('mctiny-client'), getArguments(tap));
      const keys = tap.keys();
      // WASM wipes without libc, so it cannot be held in the act.
      if (!name.endsWith('wasm')) {
        const [last, key] = [
          tap.fileQueries.at(-1),
          keys[`answer key ${tap.fileQueries.length - 1}`],
        ];
        assertHolds(await subject.memoryBeforeWiping(key, () => tap.inject(last)), { key });
      }
      await eventually(async () => assertFreeOf(await subject.memory(), keys));
    });
  }

  for (const engine of ENGINES) {
    test(`a client on ${engine} whose session goes on`, async (t) => {
      const tap = await openLossyTap(t, server.port);
      const subject = Subject.inNode(t, engine);
      tap.isCut = true;
      await subject.ask('startDownload', { url: tap.url, publicKeyPath, engine });
      await eventually(() => assert.ok(tap.fileQueries.length > 0));
      assertHolds(await subject.memory(), pick(tap.keys(), 'answer key 0'));
      tap.isCut = false;
      assert.equal(await subject.ask('finishDownload'), FILE.length);
      assertFreeOf(await subject.memory(), tap.keys());
    });
  }
});
