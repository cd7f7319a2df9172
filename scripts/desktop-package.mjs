// npm run package:desktop [-- PLATFORM-ARCH...]
// Makes desktop/out/McTiny-PLATFORM-ARCH, by default for this machine.
import { chmodSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { APP, buildDesktop, DESKTOP, manifestOf } from './desktop-build.mjs';
import { findElectron } from './desktop-electron.mjs';
import { fail, isMain, ROOT, say } from './lib/shell.mjs';
import { whenStale } from './lib/stamps.mjs';

const HOST = `${process.platform}-${process.arch}`;

/** Both formats can hold the 256-pixel PNG as it is. Returns their path without its extension. */
function writeIcons() {
  const png = readFileSync(join(DESKTOP, 'icon.png'));
  const ico = Buffer.from('00000100010000000000010020000000000016000000', 'hex');
  ico.writeUInt32LE(png.length, 14);
  const icns = Buffer.from('icns....ic08....');
  icns.writeUInt32BE(png.length + 16, 4);
  icns.writeUInt32BE(png.length + 8, 12);
  const path = join(ROOT, 'build', 'desktop-icon');
  mkdirSync(join(ROOT, 'build'), { recursive: true });
  writeFileSync(`${path}.ico`, Buffer.concat([ico, png]));
  writeFileSync(`${path}.icns`, Buffer.concat([icns, png]));
  return path;
}

/**
 * Returns the folder of the packaged app.
 * @param {import('./desktop-electron.mjs').Electron} electron
 * @param {string} target
 */
export async function packageDesktop({ version, zipFolder }, target = HOST) {
  const [, platform, arch] = /^(linux|darwin|win32)-(x64|arm64)$/.exec(target) ?? [];
  if (!platform)
    fail(`unknown target ${target}; write linux, darwin or win32, then -x64 or -arm64`);
  const exe = platform === 'win32' ? '.exe' : '';
  const programs = ['master', 'rotate', 'server'].map((name) => `mctiny-${name}${exe}`);
  for (const name of ['mctiny.node', ...programs]) {
    if (!existsSync(join(ROOT, 'prebuilds', target, name))) {
      fail(`prebuilds/${target}/${name} is missing: "npm run release" cross-compiles it.`);
    }
  }
  if (zipFolder && target !== HOST) fail(`packaging for ${target} needs the official Electron.`);

  // Kept apart, so that nobody ships it by mistake.
  const out = zipFolder ? 'build/desktop-stand-in' : 'desktop/out';
  const folder = `${out}/McTiny-${target}`;
  const paths = { inputs: ['desktop/dist', 'scripts/desktop-package.mjs'], outputs: [folder] };
  await whenStale(`the app for ${target} on Electron ${version}`, paths, async () => {
    const { packager } = createRequire(join(DESKTOP, 'package.json'))('@electron/packager');
    const checksums = join(DESKTOP, 'node_modules', 'electron', 'checksums.json');
    await packager({
      dir: APP,
      out: join(ROOT, out),
      platform,
      arch,
      electronVersion: version,
      electronZipDir: zipFolder,
      download: { checksums: JSON.parse(readFileSync(checksums, 'utf8')) },
      // The addon, the programs, the workers and what those import must be real files.
      asar: { unpackDir: 'node_modules', unpack: '{exchange,crowd}.cjs' },
      ignore: new RegExp(`/prebuilds/(?!${target}(/|$))`),
      prune: false,
      overwrite: true,
      quiet: true,
      icon: writeIcons(),
      executableName: platform === 'linux' ? 'mctiny-desktop' : undefined,
      appBundleId: 'org.mctiny.desktop',
      appCategoryType: 'public.app-category.developer-tools',
      win32metadata: { CompanyName: manifestOf(APP).productName },
    });
    // The packager leaves it as private as the temporary folder that it was.
    chmodSync(join(ROOT, folder), 0o755);
  });
  return join(ROOT, folder);
}

if (isMain(import.meta.url)) {
  await buildDesktop();
  const electron = findElectron();
  for (const target of process.argv.length > 2 ? process.argv.slice(2) : [HOST]) {
    console.log(await packageDesktop(electron, target));
  }
  if (electron.zipFolder) say('this package holds the stand-in: test with it, but do not ship it');
}
