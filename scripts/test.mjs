// node scripts/test.mjs [AREA | FILE]...
// Sets up and builds, then runs tests/AREA/*.test.mjs: by default every area that CI's budget allows.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join, relative, resolve, sep } from 'node:path';
import { buildWithTests } from './build.mjs';
import { FUZZ_PACKAGES } from './fuzz.mjs';
import { fail, ROOT, run, say } from './lib/shell.mjs';
import { filesUnder } from './lib/stamps.mjs';
import {
  canInstallSystemPackages,
  installSystemPackages,
  missingSystemPackages,
} from './lib/tools.mjs';

/** These have commands of their own. */
const OPTIONAL_AREAS = ['platforms', 'runtimes', 'soak', 'desktop'];

/** These preload libraries, read /proc or run Linux's own tools. */
const LINUX_ONLY = [
  'constant-time',
  'deploy',
  'erasure',
  'fuzz',
  'package',
  'programs',
  'runtimes',
  'tools',
  'tunnels',
  'kem/secrecy.test.mjs',
];

const SSHD = '/usr/sbin/sshd';

const NGINX = {
  'nginx-light': '/usr/sbin/nginx',
  'libnginx-mod-stream': '/usr/lib/nginx/modules/ngx_stream_module.so',
};

/** @type {Record<string, Record<string, string>>} What each area or file needs from Debian. */
const PACKAGES = {
  'kem/secrecy.test.mjs': { valgrind: 'valgrind' },
  'constant-time': { valgrind: 'valgrind' },
  fuzz: FUZZ_PACKAGES,
  programs: { ...NGINX, systemd: 'systemd-analyze', valgrind: 'valgrind' },
  deploy: { ...NGINX, 'redis-server': 'redis-server' },
  soak: NGINX,
  tunnels: {
    iproute2: 'ss',
    'iputils-ping': 'ping',
    'openssh-client': 'ssh',
    'openssh-server': SSHD,
    postgresql: '/usr/lib/postgresql',
    'wireguard-go': 'wireguard-go',
    'wireguard-tools': 'wg',
  },
  package: { pkgconf: 'pkg-config' },
  platforms: {
    'qemu-user': 'qemu-aarch64',
    'libstdc++6-arm64-cross': '/usr/aarch64-linux-gnu/lib/libstdc++.so.6',
    wine: 'wine',
    wine64: '/usr/lib/wine/wine64',
    binutils: 'readelf',
  },
  browser: { chromium: 'chromium', 'firefox-esr': 'firefox-esr' },
  tools: { chromium: 'chromium' },
  runtimes: { chromium: 'chromium' },
};

const tests = join(ROOT, 'tests');
const everyArea = readdirSync(tests).filter((area) => !OPTIONAL_AREAS.includes(area));
const chosen = process.argv.length > 2 ? process.argv.slice(2) : everyArea;
const files = chosen
  .flatMap((name) => filesUnder(name.endsWith('.mjs') ? resolve(name) : join(tests, name)))
  .filter((file) => file.endsWith('.test.mjs'));
if (files.length === 0) fail(`no tests in ${chosen.join(', ')}`);

/** @type {(file: string, name: string) => boolean} */
const isIn = (file, name) => (file + sep).startsWith(join(tests, name) + sep);

/** @param {string[]} some */
function packagesFor(some) {
  const needs = Object.entries(PACKAGES).filter(([name]) => some.some((file) => isIn(file, name)));
  return Object.fromEntries(needs.flatMap(([, packages]) => Object.entries(packages)));
}

const installable = canInstallSystemPackages();

const canMakeHosts = () =>
  existsSync('/dev/net/tun') && spawnSync('unshare', ['--net', '--mount', 'true']).status === 0;

/** Debian would start the sshd that is installed for the tests, on every address and at every boot. */
function keepSshdFromStarting() {
  mkdirSync('/etc/ssh', { recursive: true });
  writeFileSync('/etc/ssh/sshd_not_to_be_run', '');
  say("created /etc/ssh/sshd_not_to_be_run, so that the system does not start the tests' sshd");
}

/** @param {string} file */
function obstacleTo(file) {
  if (process.platform !== 'linux' && LINUX_ONLY.some((name) => isIn(file, name))) return 'Linux';
  if (isIn(file, 'tunnels') && !canMakeHosts()) return 'root, network namespaces and /dev/net/tun';
  return installable ? '' : missingSystemPackages(packagesFor([file])).join(', ');
}

const runnable = files.filter((file) => !obstacleTo(file));
const leftOut = files.filter(obstacleTo);

// Last, where it is seen. CI must run everything.
process.on('exit', () => {
  for (const file of leftOut)
    say(`left out ${relative(ROOT, file)}, which needs ${obstacleTo(file)}`);
  if (runnable.length === 0 || (leftOut.length > 0 && process.env.CI)) process.exitCode = 1;
});

if (runnable.length > 0) {
  const packages = packagesFor(runnable);
  if ('openssh-server' in packages && !existsSync(SSHD)) keepSshdFromStarting();
  installSystemPackages(packages);
  await buildWithTests();
  run(process.execPath, ['--test', '--test-concurrency=2', '--test-reporter=spec', ...runnable], {
    show: true,
  });
}
