// libmceliece, unpacked in the cache. Debian has it from release 13, whose build also runs on 12.
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync } from 'node:fs';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { canUnpackTools } from '../../scripts/lib/debian.mjs';
import { CACHE, fail, run, say } from '../../scripts/lib/shell.mjs';

const VERSION = '20241009';
const PACKAGES = [`libmceliece1=0~${VERSION}-*`, 'librandombytes1'];
const FOLDER = join(CACHE, `libmceliece-${VERSION}`);
const KEYRING = '/usr/share/keyrings/debian-archive-keyring.gpg';

/** The one that this machine's own packages come from. */
function debianMirror() {
  const sources = run('apt-get', ['update', '--print-uris']);
  const [, mirror] = /^'(\S+\/debian)\/dists\//m.exec(sources) ?? [];
  return mirror ?? fail("libmceliece comes from Debian, which is not among apt's sources.");
}

function unpack() {
  if (!canUnpackTools()) fail('libmceliece comes from Debian, and needs apt-get.');
  say(`unpacking libmceliece into ${FOLDER}`);
  mkdirSync(CACHE, { recursive: true });
  const cwd = mkdtempSync(`${FOLDER}.`);
  process.on('exit', () => rmSync(cwd, { recursive: true, force: true }));
  mkdirSync(join(cwd, 'lists/partial'), { recursive: true });
  const list = join(cwd, 'sources.list');
  writeFileSync(list, `deb [signed-by=${KEYRING}] ${debianMirror()} trixie main\n`);
  const apt = [
    `Dir::State::lists=${cwd}/lists`,
    `Dir::Cache=${cwd}`,
    `Dir::Etc::SourceList=${list}`,
    'Dir::Etc::SourceParts=/dev/null',
  ].flatMap((setting) => ['-o', setting]);
  run('apt-get', [...apt, 'update']);
  run('apt-get', [...apt, 'download', ...PACKAGES], { cwd });
  for (const archive of readdirSync(cwd).filter((name) => name.endsWith('.deb')))
    run('dpkg-deb', ['-x', archive, 'root'], { cwd });
  const libraries = join(cwd, 'root/usr/lib');
  renameSync(join(libraries, readdirSync(libraries)[0]), FOLDER);
}

/** Gives the folder for `LD_LIBRARY_PATH`. */
export function installLibmceliece() {
  if (!existsSync(FOLDER)) unpack();
  return FOLDER;
}
