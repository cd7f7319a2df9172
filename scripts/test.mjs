// node scripts/test.mjs [--nodes] [AREA | FILE]...
// Sets up and builds, then runs tests/AREA/*.test.mjs: by default every area that CI's budget allows.
// With --nodes the library's areas run on each pinned version of Node, in place of this one.
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { join, relative, resolve, sep } from 'node:path';
import { parseArgs } from 'node:util';
import { buildWithTests } from './build.mjs';
import { buildFuzzers } from './fuzz.mjs';
import { canUnpackTools, missingTools, provideTools } from './lib/debian.mjs';
import { pack } from './lib/pack.mjs';
import { fail, ROOT, say } from './lib/shell.mjs';
import { filesUnder } from './lib/stamps.mjs';
import { runFiles } from './lib/test-files.mjs';
import {
  canInstallSystemPackages,
  installNode,
  installSystemPackages,
  missingSystemPackages,
  NODE_VERSIONS,
} from './lib/tools.mjs';

/** These have commands of their own. */
const OPTIONAL_AREAS = ['platforms', 'runtimes', 'soak', 'desktop'];

/** Only a hang should reach a limit, even with cold caches. */
const USUAL_RUN = {
  mostAtOnce: 12,
  fileMinutes: 10,
  totalMinutes: 45,
};
const LONG_RUN = { mostAtOnce: 2, fileMinutes: 120, totalMinutes: 240 };

/** What depends on the version of Node: its sockets, streams, HTTP and workers. */
const LIBRARY_AREAS = [
  'cli',
  'client',
  'engine',
  'fetch',
  'files/get.test.mjs',
  'files/publish.test.mjs',
  'files/publish-mishaps.test.mjs',
  'files/download.test.mjs',
  'relay/conformance.test.mjs',
  'server',
  'shared',
  'stream',
  'testing',
  'transport',
  'tunnel',
];

/** These install npm packages. The rest stay on this machine. */
const INSTALLING_AREAS = ['package', 'tools', ...OPTIONAL_AREAS];

/** These use the package's tarball. */
const NEEDS_TARBALL = [
  'browser/bundlers.test.mjs',
  'package/tarball.test.mjs',
  'runtimes',
  'tools',
];

/** These go first until a run on this machine has timed them, so that none is left to run alone. */
const SLOW = [
  'browser',
  'client/run-once.test.mjs',
  'fetch/failover.test.mjs',
  'package/tarball.test.mjs',
  'redis',
  'state/directory.test.mjs',
  'stream/budget.test.mjs',
  'stream/differential.test.mjs',
  'tools',
  'tunnel',
];

/** These run real programs between hosts of their own. */
const NEEDS_HOSTS = ['doctor', 'one-port', 'only-a-proxy', 'pg-socket', 'roaming', 'wireguard'].map(
  (name) => `tunnel/${name}.test.mjs`,
);

/** These preload libraries, read /proc or run Linux's own tools. */
const LINUX_ONLY = [
  'browser/demo-command.test.mjs',
  'soak/tour.test.mjs',
  'compatibility/interfaces.test.mjs',
  'compatibility/tunnel-configuration.test.mjs',
  'tunnel/services.test.mjs',
  'constant-time',
  'erasure',
  'files/publish.test.mjs',
  'files/publish-mishaps.test.mjs',
  'files/interruptions.test.mjs',
  'files/server.test.mjs',
  'fuzz',
  'package',
  'redis',
  'native-client',
  'native-server',
  'state',
  'cli/usage.test.mjs',
  'server/hosting.test.mjs',
  'server/operation.test.mjs',
  'runtimes',
  'tools',
  ...NEEDS_HOSTS,
  'kem/secrecy.test.mjs',
];

/** @type {Record<string, import('./lib/debian.mjs').ToolName[]>} What each area or file runs. */
const TOOLS = {
  browser: ['chromium', 'firefox-esr'],
  'cli/usage.test.mjs': ['systemd'],
  'compatibility/interfaces.test.mjs': ['redis'],
  fuzz: ['clang'],
  package: ['pkgconf'],
  redis: ['redis'],
  runtimes: ['chromium', 'firefox-esr'],
  soak: ['redis'],
  'soak/page-download.test.mjs': ['chromium'],
  'soak/tour.test.mjs': ['chromium'],
  tools: ['chromium'],
  'tunnel/one-port.test.mjs': ['iproute2', 'nginx', 'openssh', 'postgresql'],
  'tunnel/doctor.test.mjs': ['iproute2'],
  'tunnel/only-a-proxy.test.mjs': ['iproute2', 'tinyproxy'],
  'tunnel/pg-socket.test.mjs': ['postgresql'],
  'tunnel/roaming.test.mjs': ['iproute2', 'openssh', 'postgresql'],
  'tunnel/wireguard.test.mjs': ['iproute2', 'iputils', 'wireguard'],
};

/**
 * What works only if it is installed. Valgrind, which has no configuration, needs the symbols of the
 * system's own C library.
 * @type {Record<string, Record<string, string>>}
 */
const PACKAGES = {
  'constant-time': { valgrind: 'valgrind' },
  'kem/secrecy.test.mjs': { valgrind: 'valgrind' },
  'native-server/priorities.test.mjs': { valgrind: 'valgrind' },
  platforms: {
    'qemu-user': 'qemu-aarch64',
    'libstdc++6-arm64-cross': '/usr/aarch64-linux-gnu/lib/libstdc++.so.6',
    wine: 'wine',
    wine64: '/usr/lib/wine/wine64',
    binutils: 'readelf',
  },
};

const tests = join(ROOT, 'tests');
const everyArea = readdirSync(tests).filter((area) => !OPTIONAL_AREAS.includes(area));
const { values, positionals } = parseArgs({
  options: { nodes: { type: 'boolean' } },
  allowPositionals: true,
});
const chosen = positionals.length > 0 ? positionals : everyArea;
const files = chosen
  .flatMap((name) => filesUnder(name.endsWith('.mjs') ? resolve(name) : join(tests, name)))
  .filter((file) => file.endsWith('.test.mjs'));
if (files.length === 0) fail(`no tests in ${chosen.join(', ')}`);

/** @type {(file: string, name: string) => boolean} */
const isIn = (file, name) => (file + sep).startsWith(join(tests, name) + sep);

/** @type {<T>(table: Record<string, T>, some: string[]) => T[]} */
const needsOf = (table, some) =>
  Object.entries(table).flatMap(([name, need]) =>
    some.some((file) => isIn(file, name)) ? [need] : [],
  );

/** @param {string[]} some */
const packagesFor = (some) =>
  Object.fromEntries(needsOf(PACKAGES, some).flatMap((packages) => Object.entries(packages)));

const installable = canInstallSystemPackages();

const canMakeHosts = () =>
  existsSync('/dev/net/tun') &&
  spawnSync('unshare', ['--net', '--mount', 'unshare', '--user', 'true']).status === 0;

/** @param {string} file */
function obstacleTo(file) {
  if (process.platform !== 'linux' && LINUX_ONLY.some((name) => isIn(file, name))) return 'Linux';
  if (NEEDS_HOSTS.some((name) => isIn(file, name)) && !canMakeHosts())
    return 'root, namespaces and /dev/net/tun';
  return [
    ...(canUnpackTools() ? [] : missingTools(needsOf(TOOLS, [file]).flat())),
    ...(installable ? [] : missingSystemPackages(packagesFor([file]))),
  ].join(', ');
}

const runnable = files.filter((file) => !obstacleTo(file));
const leftOut = files.filter(obstacleTo);

// Last, where it is seen. CI must run everything.
process.on('exit', () => {
  for (const file of leftOut)
    say(`left out ${relative(ROOT, file)}, which needs ${obstacleTo(file)}`);
  if (runnable.length === 0 || (leftOut.length > 0 && process.env.CI)) process.exitCode = 1;
});

/** @param {string} file */
function jobsFor(file) {
  // Node spends longer on reading extra certificates than on the rest of its start.
  const env = INSTALLING_AREAS.some((area) => isIn(file, area))
    ? {}
    : { NODE_EXTRA_CA_CERTS: undefined };
  const job = { file, env, isSlow: SLOW.some((name) => isIn(file, name)) };
  if (!values.nodes || !LIBRARY_AREAS.some((area) => isIn(file, area)))
    return [{ ...job, node: process.execPath, label: '' }];
  return NODE_VERSIONS.map((version) => ({
    ...job,
    node: installNode(version),
    label: ` on Node ${version}`,
  }));
}

if (runnable.length > 0) {
  provideTools(needsOf(TOOLS, runnable).flat());
  installSystemPackages(packagesFor(runnable));
  await buildWithTests();
  if (runnable.some((file) => isIn(file, 'fuzz'))) await buildFuzzers();
  if (runnable.some((file) => NEEDS_TARBALL.some((name) => isIn(file, name)))) pack();
  const isLong = runnable.some((file) => OPTIONAL_AREAS.some((area) => isIn(file, area)));
  const options = { ...(isLong ? LONG_RUN : USUAL_RUN), verbose: positionals.length > 0 };
  say(`testing on Node ${process.version}`);
  if (!(await runFiles(runnable.flatMap(jobsFor), options))) process.exitCode = 1;
}
