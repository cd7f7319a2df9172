// npm run package:desktop [-- PLATFORM-ARCH...]
// Makes desktop/out/McTiny-PLATFORM-ARCH, by default for this machine.
import { chmodSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, relative } from 'node:path';
import {
  APP,
  buildDesktop,
  DESKTOP,
  HOST,
  manifestOf,
  placeBinaries,
  PROGRAMS,
  UTILITIES,
} from './desktop-build.mjs';
import { findElectron } from './desktop-electron.mjs';
import { crossBuild, platformNamed } from './lib/cross.mjs';
import { fail, isMain, ROOT, say } from './lib/shell.mjs';
import { whenStale } from './lib/stamps.mjs';

const loadTool = createRequire(join(DESKTOP, 'package.json'));

/**
 * This machine's own build, or what a release would carry for another.
 * @param {string} target
 */
function binariesFor(target) {
  if (target === HOST) return join(ROOT, 'prebuilds', HOST);
  return crossBuild(platformNamed(target), [...PROGRAMS, 'mctiny_addon']);
}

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
 * With these fuses whole, any local program could run its own code with the app's permissions.
 * @param {string} folder
 * @param {string} target
 * @param {string} version Electron's
 */
async function disableNodeEntrances(folder, target, version) {
  const { flipFuses, FuseV1Options, FuseVersion } = loadTool('@electron/fuses');
  const mac = target.startsWith('darwin');
  const name = target.startsWith('linux') ? 'mctiny-desktop' : `McTiny.${mac ? 'app' : 'exe'}`;
  await flipFuses(join(folder, name), {
    version: FuseVersion.V1,
    [FuseV1Options.RunAsNode]: false,
    [FuseV1Options.EnableNodeOptionsEnvironmentVariable]: false,
    [FuseV1Options.EnableNodeCliInspectArguments]: false,
    [FuseV1Options.OnlyLoadAppFromAsar]: true,
    [FuseV1Options.EnableEmbeddedAsarIntegrityValidation]: true,
    // The stand-in is older than this fuse.
    ...(parseInt(version) >= 29 && { [FuseV1Options.GrantFileProtocolExtraPrivileges]: false }),
    resetAdHocDarwinSignature: mac && process.platform === 'darwin',
  });
}

/**
 * Returns the folder of the packaged app.
 * @param {import('./desktop-electron.mjs').Electron} electron
 * @param {string} target
 */
export async function packageDesktop({ version, zipFolder }, target = HOST) {
  const binaries = binariesFor(target);
  const [platform, arch] = target.split('-');

  // Kept apart, so that nobody ships it by mistake.
  const out = zipFolder ? 'build/desktop-stand-in' : 'desktop/out';
  const folder = `${out}/McTiny-${target}`;
  const inputs = ['desktop/dist', relative(ROOT, binaries), 'scripts/desktop-package.mjs'];
  const paths = { inputs, outputs: [folder] };
  await whenStale(`the app for ${target} on Electron ${version}`, paths, async () => {
    const { packager } = loadTool('@electron/packager');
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
      asar: { unpackDir: 'node_modules', unpack: `{${UTILITIES.join()}}.cjs` },
      afterCopy: [
        /** @type {(app: string, version: string, platform: string, arch: string, done: () => void) => void} */
        (app, _version, _platform, _arch, done) => {
          placeBinaries(app, target, binaries);
          done();
        },
      ],
      prune: false,
      overwrite: true,
      quiet: true,
      icon: writeIcons(),
      executableName: platform === 'linux' ? 'mctiny-desktop' : undefined,
      appBundleId: 'org.mctiny.desktop',
      appCategoryType: 'public.app-category.developer-tools',
      extendInfo: {
        NSLocalNetworkUsageDescription: 'McTiny exchanges keys with the servers that you add.',
      },
      win32metadata: { CompanyName: manifestOf(APP).productName },
    });
    await disableNodeEntrances(join(ROOT, folder), target, version);
    // The packager leaves it as private as the temporary folder that it was.
    chmodSync(join(ROOT, folder), 0o755);
  });
  return join(ROOT, folder);
}

if (isMain(import.meta.url)) {
  await buildDesktop();
  const electron = findElectron();
  for (const target of process.argv.length > 2 ? process.argv.slice(2) : [HOST]) {
    if (electron.zipFolder && target !== HOST) fail(`${target} needs the official Electron.`);
    console.log(await packageDesktop(electron, target));
  }
  if (electron.zipFolder) say('this package holds the stand-in: test with it, but do not ship it');
}
