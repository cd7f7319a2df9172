// node scripts/release.mjs [PLATFORM...]
// Packs a tarball that carries the addon and the programs for every platform, and prints its path.
import { cpSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { build } from './build.mjs';
import { buildPrebuilds, PLATFORMS } from './lib/cross.mjs';
import { fail, ROOT, run, say } from './lib/shell.mjs';

const RELEASE = join(ROOT, 'build', 'release');

/** A copy is packed, since in the checkout `prepare` would put back this machine's own binaries. */
const STAGE = join(RELEASE, 'package');

function stagePackage() {
  /** @type {{ files: string[], scripts?: unknown, devDependencies?: unknown }} */
  const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  rmSync(STAGE, { recursive: true, force: true });
  for (const name of [...manifest.files, 'README.md', 'LICENSE']) {
    if (name === 'prebuilds' || !existsSync(join(ROOT, name))) continue;
    cpSync(join(ROOT, name), join(STAGE, name), { recursive: true });
  }
  delete manifest.scripts;
  delete manifest.devDependencies;
  writeFileSync(join(STAGE, 'package.json'), `${JSON.stringify(manifest, null, 2)}\n`);
}

const known = Object.keys(PLATFORMS);
const chosen = process.argv.length > 2 ? process.argv.slice(2) : known;
const unknown = chosen.find((name) => !known.includes(name));
if (unknown) fail(`unknown platform ${unknown}; choose from ${known.join(', ')}`);
if (process.platform === 'win32') fail('a release is built on Linux or macOS.');

await build();
stagePackage();
for (const platform of /** @type {import('./lib/cross.mjs').Platform[]} */ (chosen)) {
  say(`building for ${platform}`);
  for (const file of buildPrebuilds(platform)) {
    cpSync(file, join(STAGE, 'prebuilds', platform, basename(file)));
  }
}
const tarball = run('npm', ['pack', '--silent', '--pack-destination', RELEASE], { cwd: STAGE });
console.log(join(RELEASE, tarball.trim()));
