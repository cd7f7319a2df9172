// node tests/compatibility/record.mjs
// After a build, records this version's formats and interfaces in releases/VERSION.
// Run it once for each release, and never again for one that is out.
import { lstatSync, mkdirSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect, describeSteps, loadServerKey } from '../../dist/node/index.js';
import { makeIdentity, ROOT, rotate, startServer } from '../support/programs.mjs';
import { openProxy } from '../support/proxy.mjs';
import { freezeHeader } from './c-interface.mjs';
import { describePrograms } from './program-interface.mjs';
import { RELEASES_FOLDER } from './releases.mjs';
import { describeTypes } from './type-interface.mjs';

const WARNING = 'Throwaway test keys, known to everyone. Never use them.';
const PUBLIC_KEY = 'throwaway-public-key.bin';

const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json')));
const folder = join(RELEASES_FOLDER, version);
const save = (name, content) => writeFileSync(join(folder, name), content);
const saveJson = (name, value) => save(name, `${JSON.stringify(value, null, 2)}\n`);
const base64 = (bytes) => Buffer.from(bytes).toString('base64');

function entriesOf(stateDir, path = '.') {
  const full = join(stateDir, path);
  const status = lstatSync(full);
  const entry = { path, mode: (status.mode & 0o777).toString(8) };
  if (status.isSymbolicLink()) return [{ path, link: readlinkSync(full) }];
  if (status.isDirectory()) {
    return [entry, ...readdirSync(full).flatMap((name) => entriesOf(stateDir, join(path, name)))];
  }
  const content = readFileSync(full);
  if (!path.startsWith('public/')) return [{ ...entry, base64: base64(content) }];
  save(PUBLIC_KEY, content);
  return [{ ...entry, file: PUBLIC_KEY }];
}

/** One real session, with the first query of each kind and one request. */
async function recordSession(serverPort, serverKey, mode) {
  const packets = [];
  const proxy = await openProxy(serverPort, (packet) => packets.push(packet));
  const session = await connect(proxy.url, { serverKey, mode });
  const payload = 'a recorded request';
  await session.request(payload);
  proxy.close();

  const firstSteps = (await describeSteps(mode)).filter(({ index }) => index === 0);
  const queries = firstSteps.map(({ kind, query, reply }) => {
    const tag = Buffer.from(query.tag);
    const packet = packets.find((p) => p.length === query.bytes && p.subarray(-2).equals(tag));
    const replyTag = Buffer.from(reply.tag).toString('hex');
    return { kind, packet: base64(packet), replyBytes: reply.bytes, replyTag };
  });
  const label = 'compatibility';
  return {
    mode,
    ticket: base64(session.ticket),
    key: base64(session.key),
    exported: { label, key: base64(session.exportKey(label, 48)) },
    queries,
    request: { payload, packet: base64(packets.at(-1)) },
  };
}

mkdirSync(folder, { recursive: true });
const { stateDir, fingerprint, publicKeyPath } = await makeIdentity();
await rotate(stateDir);
const server = await startServer(stateDir);
const serverKey = await loadServerKey(publicKeyPath);
const sessions = [];
for (const mode of ['hybrid', 'mceliece']) {
  sessions.push(await recordSession(server.port, serverKey, mode));
}
await server.stop();

saveJson('throwaway-state.json', { warning: WARNING, entries: entriesOf(stateDir) });
saveJson('throwaway-sessions.json', { warning: WARNING, fingerprint, atMs: Date.now(), sessions });
save('types.txt', `${describeTypes().join('\n')}\n`);
save('programs.txt', `${(await describePrograms()).join('\n')}\n`);
save('header.txt', await freezeHeader());
process.exit();
