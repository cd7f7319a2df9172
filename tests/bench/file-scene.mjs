// What files.mjs and file-links.mjs share: one large file, published, and their processes on Node 26.
import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { publish } from 'mctiny/server';
import { installNode, NODE_VERSIONS } from '../../scripts/lib/tools.mjs';
import { noise } from '../files/support.mjs';
import { makeCertificate } from '../support/certificate.mjs';
import { makeIdentity, ROOT, start, temporaryFolder } from '../support/programs.mjs';

export const FILE = '/large';
export const SMALL_FILE = '/small';

export const peerCommand = (job) => [
  installNode(NODE_VERSIONS.at(-1)),
  join(ROOT, 'tests/bench/file-peer.mjs'),
  JSON.stringify(job),
];

export function peer(job) {
  const [program, ...args] = peerCommand(job);
  return start(program, args);
}

export async function publishedFile(size) {
  const [folder, store] = [temporaryFolder(), join(temporaryFolder(), 'store')];
  writeFileSync(folder + FILE, noise(size));
  writeFileSync(folder + SMALL_FILE, noise(10_000));
  await publish(folder, store);
  const { certPath } = await makeCertificate();
  const keyPath = join(dirname(certPath), 'key.pem');
  return { ...(await makeIdentity()), folder, store, size, keyPath, certPath };
}
