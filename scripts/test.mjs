// node scripts/test.mjs [AREA | FILE]...
// Sets up and builds, then runs tests/AREA/*.test.mjs: by default every area that CI's budget allows.
import { readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { buildWithTests } from './build.mjs';
import { FUZZ_PACKAGES } from './fuzz.mjs';
import { fail, ROOT, run } from './lib/shell.mjs';
import { filesUnder } from './lib/stamps.mjs';
import { installSystemPackages } from './lib/tools.mjs';

/** These have commands of their own. */
const OPTIONAL_AREAS = ['platforms', 'soak', 'desktop'];

const NGINX = {
  'nginx-light': '/usr/sbin/nginx',
  'libnginx-mod-stream': '/usr/lib/nginx/modules/ngx_stream_module.so',
};

/** @type {Record<string, Record<string, string>>} What each area needs from Debian. */
const PACKAGES = {
  kem: { valgrind: 'valgrind' },
  'constant-time': { valgrind: 'valgrind' },
  fuzz: FUZZ_PACKAGES,
  programs: { ...NGINX, systemd: 'systemd-analyze' },
  soak: NGINX,
  package: { pkgconf: 'pkg-config' },
  platforms: {
    'qemu-user': 'qemu-aarch64',
    'libstdc++6-arm64-cross': '/usr/aarch64-linux-gnu/lib/libstdc++.so.6',
    wine: 'wine',
    wine64: '/usr/lib/wine/wine64',
    binutils: 'readelf',
  },
  browser: { chromium: 'chromium', 'firefox-esr': 'firefox-esr' },
};

const tests = join(ROOT, 'tests');
const everyArea = readdirSync(tests).filter((area) => !OPTIONAL_AREAS.includes(area));
const chosen = process.argv.length > 2 ? process.argv.slice(2) : everyArea;
const files = chosen
  .flatMap((name) => filesUnder(name.endsWith('.mjs') ? resolve(name) : join(tests, name)))
  .filter((file) => file.endsWith('.test.mjs'));
if (files.length === 0) fail(`no tests in ${chosen.join(', ')}`);

const needs = Object.entries(PACKAGES).filter(([area]) =>
  files.some((file) => file.startsWith(join(tests, area))),
);
installSystemPackages(
  Object.fromEntries(needs.flatMap(([, packages]) => Object.entries(packages))),
);
await buildWithTests();
run(process.execPath, ['--test', '--test-concurrency=2', '--test-reporter=spec', ...files], {
  show: true,
});
