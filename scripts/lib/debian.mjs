// Programs from Debian, unpacked in the cache. Installing them would add users, services and files
// in /etc, and would need root.
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync } from 'node:fs';
import { rmSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { CACHE, fail, run, say, which } from './shell.mjs';

const FOLDER = join(CACHE, 'debian');
const LAUNCHERS = join(FOLDER, 'bin');

/**
 * @typedef {object} Tool
 * @property {string[]} [packages] By default, its name.
 * @property {string[]} [programs] By default, its name.
 * @property {string} [proof] A path that an installed copy must have as well.
 */

/** @satisfies {Record<string, Tool>} */
const TOOLS = {
  chromium: {},
  clang: { packages: ['clang', 'libclang-rt-dev'], proof: '/usr/share/doc/libclang-rt-dev' },
  'firefox-esr': {},
  iproute2: { programs: ['ip', 'ss', 'tc'] },
  iputils: { packages: ['iputils-ping'], programs: ['ping'] },
  nginx: {},
  openssh: { packages: ['openssh-server'], programs: ['ssh', 'ssh-keygen', 'sshd'] },
  pkgconf: { programs: ['pkg-config'] },
  postgresql: { programs: ['initdb', 'pg_isready', 'postgres', 'psql'] },
  redis: { packages: ['redis-server'], programs: ['redis-server'] },
  systemd: { programs: ['systemd-analyze'] },
  tinyproxy: { packages: ['tinyproxy-bin'] },
  wireguard: { packages: ['wireguard-go', 'wireguard-tools'], programs: ['wg', 'wireguard-go'] },
};

/** @typedef {keyof typeof TOOLS} ToolName */

/** @param {ToolName} name */
const describe = (name) => ({ packages: [name], programs: [name], proof: '/', ...TOOLS[name] });

/** @param {string} folder */
const entriesOf = (folder) =>
  existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name)) : [];

/** @param {string} root */
const serverFolders = (root) => [
  ...entriesOf(join(root, 'usr/lib/postgresql')).map((version) => join(version, 'bin')),
  join(root, 'usr/sbin'),
  join(root, 'sbin'),
];

/** Lets this process and its children find what is unpacked, and servers that are installed. */
export function extendPath() {
  const path = (process.env.PATH ?? '').split(delimiter);
  if (process.platform !== 'linux' || path.includes(LAUNCHERS)) return;
  process.env.PATH = [LAUNCHERS, ...path, ...serverFolders('/')].join(delimiter);
}

/** @param {ToolName[]} names */
export function missingTools(names) {
  extendPath();
  return [...new Set(names)].filter((name) => {
    const { programs, proof } = describe(name);
    const isUnpacked = programs.every((program) => existsSync(join(LAUNCHERS, program)));
    return !isUnpacked && !(programs.every(which) && existsSync(proof));
  });
}

export const canUnpackTools = () => Boolean(which('apt-get'));

/**
 * Unpacks what the system lacks. A program looks for its own files beside itself, so the packages
 * that bear its name come even if they are installed.
 * @param {ToolName} name
 * @param {string} scratch Has apt's lists.
 * @param {string[]} apt
 */
function unpack(name, scratch, apt) {
  const installed = run('dpkg-query', ['-W', '-f', '${db:Status-Status} ${Package}\n']).split('\n');
  const plan = ['-o', 'Dir::State::status=/dev/null', '--simulate', '--no-install-recommends'];
  const wanted = run('apt-get', [...apt, ...plan, 'install', ...describe(name).packages])
    .split('\n')
    .flatMap((line) => /^Inst (\S+)/.exec(line)?.slice(1) ?? [])
    .filter((each) => each.includes(name) || !installed.includes(`installed ${each}`));
  const cwd = mkdtempSync(join(scratch, name));
  run('apt-get', [...apt, 'download', ...wanted], { cwd });
  for (const archive of entriesOf(cwd)) run('dpkg-deb', ['-x', archive, 'root'], { cwd });
  // Another run may have finished meanwhile.
  if (!existsSync(join(FOLDER, name))) renameSync(join(cwd, 'root'), join(FOLDER, name));
}

/** @param {string} text */
const quoted = (text) => `'${text.replaceAll("'", `'\\''`)}'`;

/** @param {ToolName} name */
function writeLaunchers(name) {
  const root = join(FOLDER, name);
  const libraries = ['usr/lib', 'lib']
    .flatMap((folder) => entriesOf(join(root, folder)))
    .filter((folder) => folder.includes('-linux-gnu'))
    .flatMap((folder) => [folder, join(folder, 'pulseaudio'), join(folder, 'systemd')]);
  const settings = [`LD_LIBRARY_PATH=${quoted(libraries.join(delimiter))}`];
  if (name === 'systemd')
    settings.push(
      `SYSTEMD_UNIT_PATH=${quoted(`${root}/lib/systemd/system:${root}/usr/lib/systemd/system`)}`,
    );
  // The browsers' own launchers, in usr/bin, have absolute paths.
  const folders = [
    join(root, 'usr/lib', name),
    ...serverFolders(root),
    join(root, 'usr/bin'),
    join(root, 'bin'),
  ];
  for (const program of describe(name).programs) {
    const path = folders.map((folder) => join(folder, program)).find((each) => existsSync(each));
    if (!path) fail(`${root} has no ${program}`);
    const script = `#!/bin/sh\nexport ${settings.join(' ')}\nexec ${quoted(path)} "$@"\n`;
    writeFileSync(join(LAUNCHERS, program), script, { mode: 0o755 });
  }
}

/**
 * Puts the tools on the PATH, and fetches those that are missing.
 * @param {ToolName[]} names
 */
export function provideTools(names) {
  const missing = missingTools(names);
  if (missing.length === 0) return;
  if (!canUnpackTools()) fail(`some tools are missing: ${missing.join(', ')}`);
  say(`unpacking ${missing.join(', ')} into ${FOLDER}`);
  mkdirSync(LAUNCHERS, { recursive: true });
  const scratch = mkdtempSync(join(FOLDER, 'scratch-'));
  process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));
  mkdirSync(join(scratch, 'partial'));
  const apt = ['-o', `Dir::State::lists=${scratch}`, '-o', `Dir::Cache=${scratch}`];
  run('apt-get', [...apt, 'update']);
  for (const name of missing) {
    unpack(name, scratch, apt);
    writeLaunchers(name);
  }
}
