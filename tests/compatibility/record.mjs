// node tests/compatibility/record.mjs
// After a build, records this version's formats and interfaces in releases/VERSION.
// Run it once for each release, and never again for one that is out.
import { lstatSync, mkdirSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect, describeSteps, generateClientKey, loadServerKey } from 'mctiny';
import { addIdentity, retireIdentity, rotateCookieKeys } from 'mctiny/server';
import { makeIdentity, ROOT, rotate, startServer } from '../support/programs.mjs';
import { openProxy } from '../support/proxy.mjs';
import { freezeHeader } from './c-interface.mjs';
import { describePrograms } from './program-interface.mjs';
import { recordDeployment } from './record-deployment.mjs';
import { base64, RELEASES_FOLDER } from './releases.mjs';
import { describeTypes } from './type-interface.mjs';

const WARNING = 'Throwaway test keys, known to everyone. Never use them.';
const PUBLIC_KEY = 'throwaway-public-key.bin';
const RATCHET_STEPS = 3;

const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json')));
const folder = join(RELEASES_FOLDER, version);
const save = (name, content) => writeFileSync(join(folder, name), content);
const saveJson = (name, value) => save(name, `${JSON.stringify(value, null, 2)}\n`);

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

/** One real session, with the first query of each kind. */
async function recordSession(serverPort, serverKey, options) {
  const { mode, clientKey } = options;
  const { url, queries: packets } = await openProxy(undefined, serverPort);
  const session = await connect(url, { serverKey, ...options });

  const steps = await describeSteps(mode, { clientKey: clientKey !== undefined });
  const firstSteps = steps.filter(({ index }) => index === 0);
  const queries = firstSteps.map(({ kind, query, reply }) => {
    const tag = Buffer.from(query.tag);
    const packet = packets.find((p) => p.length === query.bytes && p.subarray(-2).equals(tag));
    const replyTag = Buffer.from(reply.tag).toString('hex');
    return { kind, packet: base64(packet), replyBytes: reply.bytes, replyTag };
  });
  const label = 'compatibility';
  return {
    mode,
    client: clientKey?.fingerprint,
    ticket: base64(session.ticket),
    key: base64(session.key),
    exported: { label, key: base64(session.exportKey(label, 48)) },
    queries,
  };
}

/** Its session is under a key that the recorded entries lack, and that a replica must derive. */
async function recordRatchet(stateDir, serverKey) {
  await rotateCookieKeys(stateDir, { cookieKeys: 'ratchet' });
  const entries = entriesOf(stateDir);
  for (let step = 0; step < RATCHET_STEPS; step++) await rotate(stateDir);
  const server = await startServer(stateDir);
  const session = await recordSession(server.port, serverKey, { mode: 'hybrid' });
  await server.stop();
  return { entries, atMs: Date.now() + RATCHET_STEPS * 60_000, session };
}

mkdirSync(folder, { recursive: true });
// A change of identity and a rotation by hand each leave a file of their own.
const { stateDir, fingerprint: retired } = await makeIdentity('directory');
const { fingerprint, publicKeyPath } = await addIdentity(stateDir);
await retireIdentity(stateDir, retired);
await rotate(stateDir);
const server = await startServer(stateDir);
const serverKey = await loadServerKey(publicKeyPath);
const clientKey = await generateClientKey();
const sessions = [];
for (const kind of [{ mode: 'hybrid' }, { mode: 'mceliece' }, { mode: 'hybrid', clientKey }]) {
  sessions.push(await recordSession(server.port, serverKey, kind));
}
await server.stop();

saveJson('throwaway-state.json', { warning: WARNING, entries: entriesOf(stateDir) });
saveJson('throwaway-sessions.json', { warning: WARNING, fingerprint, atMs: Date.now(), sessions });
const deployment = await recordDeployment(stateDir, serverKey, clientKey);
saveJson('throwaway-deployment.json', { warning: WARNING, ...deployment });
const ratchet = await recordRatchet(stateDir, serverKey);
saveJson('throwaway-state-ratchet.json', { warning: WARNING, ...ratchet });
await rotateCookieKeys(stateDir, { cookieKeys: 'memory' });
saveJson('throwaway-state-memory.json', { warning: WARNING, entries: entriesOf(stateDir) });
save('types.txt', `${describeTypes().join('\n')}\n`);
save('programs.txt', `${(await describePrograms()).join('\n')}\n`);
save('header.txt', await freezeHeader());
process.exit();
