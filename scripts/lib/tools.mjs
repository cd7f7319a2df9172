// Finds the tools that a build or a test needs, and installs the missing ones where that is possible.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createHash } from 'node:crypto';
import { delimiter, join } from 'node:path';
import { CACHE, fail, ROOT, run, say, which } from './shell.mjs';

const EMSCRIPTEN_VERSION = '4.0.9';

const HINTS = {
  cmake: 'install CMake 3.20 or later',
  cc: 'install gcc or clang',
  cargo: 'install Rust with rustup (it only fetches C sources)',
  go: 'install Go',
  python3: 'install Python with pip (it only fetches Zig)',
};

/** @param {(keyof typeof HINTS)[]} tools */
export function requireTools(...tools) {
  for (const tool of tools) {
    const found =
      tool === 'cc' ? (process.env.CC ?? ['cc', 'gcc', 'clang'].find(which)) : which(tool);
    if (!found)
      fail(`${tool} is missing: ${HINTS[tool]}, or run "conda env create -f environment.yml".`);
  }
}

/**
 * Installs a folder's npm dependencies unless they already match its lock file.
 * @param {string} folder
 */
export function installNpmPackages(folder = ROOT) {
  const lock = createHash('sha256')
    .update(readFileSync(join(folder, 'package-lock.json')))
    .digest('hex');
  const stamp = join(folder, 'node_modules', '.mctiny-lock');
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === lock) return;
  // As `prepare`, this runs inside the npm command that has just installed them.
  const justInstalled = process.env.npm_lifecycle_event === 'prepare' && folder === ROOT;
  if (!justInstalled || !existsSync(join(folder, 'node_modules', 'typescript'))) {
    say('installing npm packages');
    // `npm pack --dry-run` and global installs pass their settings down.
    const settings = ['--include=dev', '--no-dry-run', '--no-global', '--no-audit', '--no-fund'];
    run('npm', ['ci', '--ignore-scripts', ...settings], { cwd: folder });
  }
  writeFileSync(stamp, lock);
}

/** @typedef {Record<string, string>} Packages Each with a program or an absolute path that it provides. */

/** @param {Packages} packages */
export function missingSystemPackages(packages) {
  return Object.entries(packages)
    .filter(([, proof]) => !(proof.startsWith('/') ? existsSync(proof) : which(proof)))
    .map(([name]) => name);
}

const isRoot = () => process.getuid?.() === 0;

export function canInstallSystemPackages() {
  return Boolean(which('apt-get')) && (isRoot() || spawnSync('sudo', ['-n', 'true']).status === 0);
}

/**
 * Installs Debian packages, given root or sudo without a password. Elsewhere it says what is missing.
 * @param {Packages} packages
 */
export function installSystemPackages(packages) {
  const missing = missingSystemPackages(packages);
  if (missing.length === 0) return;
  if (!canInstallSystemPackages()) {
    fail(`some tools are missing. On Debian: sudo apt-get install ${missing.join(' ')}`);
  }
  say(`installing ${missing.join(', ')}`);
  for (const args of [['update'], ['install', '-y', '--no-install-recommends', ...missing]]) {
    run(isRoot() ? 'env' : 'sudo', ['DEBIAN_FRONTEND=noninteractive', 'apt-get', ...args]);
  }
}

/**
 * Returns the `bin` folder of a conda-forge package, installed in the cache.
 * @param {string} name
 * @param {string} version
 */
export function installCondaPackage(name, version) {
  const prefix = join(CACHE, `${name}-${version}`);
  const stamp = join(prefix, '.mctiny-complete');
  if (!existsSync(stamp)) {
    const conda = ['micromamba', 'mamba', 'conda'].find(which);
    if (!conda)
      fail(`${name} is missing: install ${name} ${version}, or micromamba, which then fetches it.`);
    say(`installing ${name} ${version} into ${prefix}`);
    const channel = ['--override-channels', '-c', 'conda-forge'];
    run(conda, ['create', '-y', '-p', prefix, ...channel, `${name}=${version}`]);
    writeFileSync(stamp, '');
  }
  return join(prefix, 'bin');
}

/** Returns the environment in which `emcmake` and `emcc` work. */
export function emscriptenEnvironment() {
  const emcc = which('emcc');
  // conda-forge's Emscripten comes with a Binaryen that is too old for it.
  const binaryen = { EM_BINARYEN_ROOT: join(ROOT, 'node_modules', 'binaryen') };
  if (emcc) return existsSync(join(emcc, '../../conda-meta')) ? binaryen : {};
  // Last on the PATH, since it brings a Node and a clang of its own.
  const folder = installCondaPackage('emscripten', EMSCRIPTEN_VERSION);
  return { ...binaryen, PATH: [process.env.PATH, folder].join(delimiter) };
}
