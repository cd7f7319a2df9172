// node scripts/release.mjs [PLATFORM...]
// Packs a tarball that carries the addon and the programs for every platform, and prints its path.
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { build } from './build.mjs';
import { buildPrebuilds, platformNamed, PLATFORMS } from './lib/cross.mjs';
import { ROOT, run, say } from './lib/shell.mjs';

const RELEASE = join(ROOT, 'build', 'release');

/** A copy is packed, since in the checkout `prepare` would put back this machine's own binaries. */
const STAGE = join(RELEASE, 'package');

function stagePackage() {
  /** @type {{ files: string[], scripts?: unknown, devDependencies?: unknown }} */
  const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  rmSync(STAGE, { recursive: true, force: true });
  for (const name of [...manifest.files, 'README.md', 'LICENSE']) {
    if (name !== 'prebuilds') cpSync(join(ROOT, name), join(STAGE, name), { recursive: true });
  }
  delete manifest.scripts;
  delete manifest.devDependencies;
  writeFileSync(join(STAGE, 'package.json'), `${JSON.stringify(manifest, null, 2)}\n`);
}

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PLATFORMS);
const platforms = names.map(platformNamed);

await build();
stagePackage();
for (const platform of platforms) {
  say(`building for ${platform}`);
  for (const file of buildPrebuilds(platform)) {
    cpSync(file, join(STAGE, 'prebuilds', platform, basename(file)));
  }
}
const tarball = run('npm', ['pack', '--silent', '--pack-destination', RELEASE], { cwd: STAGE });
console.log(join(RELEASE, tarball.trim()));
