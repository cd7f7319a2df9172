// Assembles the app in desktop/dist: its own bundles, and the library as users would install it.
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from './build.mjs';
import { ROOT } from './lib/shell.mjs';
import { whenStale } from './lib/stamps.mjs';
import { installNpmPackages } from './lib/tools.mjs';
import { stylesAsText } from './lib/web.mjs';

export const DESKTOP = join(ROOT, 'desktop');
export const APP = join(DESKTOP, 'dist');

export const HOST = `${process.platform}-${process.arch}`;
export const PROGRAMS = ['mctiny-master', 'mctiny-rotate', 'mctiny-server'];

export const UTILITIES = [
  'exchange',
  'crowd',
  'conventional',
  'thief',
  'delivery',
  'rig',
  'visitor',
];

const LIBRARY = join('node_modules', 'mctiny');

/**
 * Puts one platform's addon and programs where the app's copy of the library seeks them.
 * @param {string} app
 * @param {string} target
 * @param {string} source
 */
export function placeBinaries(app, target, source) {
  const prebuilds = join(app, LIBRARY, 'prebuilds');
  const exe = target.startsWith('win32') ? '.exe' : '';
  rmSync(prebuilds, { recursive: true, force: true });
  for (const name of ['mctiny.node', ...PROGRAMS.map((program) => program + exe)]) {
    cpSync(join(source, name), join(prebuilds, target, name));
  }
}

/** @param {string} folder */
export function manifestOf(folder) {
  return JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
}

/**
 * By path, since the package does not export demo/. And by name, a packaged app that lies inside
 * the clone would load the clone's library in place of its own.
 * @type {import('esbuild').Plugin}
 */
const ownLibrary = {
  name: 'own-library',
  setup(bundler) {
    bundler.onResolve({ filter: /^mctiny($|\/)/ }, ({ path }) => ({
      path: path.replace('mctiny', './node_modules/mctiny/dist/node'),
      external: true,
    }));
  },
};

async function bundle() {
  const esbuild = await import('esbuild');
  const shared = {
    absWorkingDir: join(DESKTOP, 'src'),
    outdir: APP,
    bundle: true,
    target: 'es2022',
    // The project's own file maps the library to its declarations.
    tsconfig: join(ROOT, 'tsconfig.base.json'),
  };
  await esbuild.build({
    ...shared,
    entryPoints: {
      main: 'main/index.ts',
      preload: 'preload/index.ts',
      ...Object.fromEntries(UTILITIES.map((name) => [name, `utility/${name}.ts`])),
    },
    platform: 'node',
    outExtension: { '.js': '.cjs' },
    external: ['electron'],
    plugins: [ownLibrary],
  });
  const page = ['index.ts', 'style.css'].map((name) => ({
    in: `renderer/${name}`,
    out: 'renderer',
  }));
  await esbuild.build({ ...shared, entryPoints: page, plugins: [stylesAsText] });
  cpSync(join(DESKTOP, 'src', 'renderer', 'index.html'), join(APP, 'index.html'));
  cpSync(join(DESKTOP, 'icon.png'), join(APP, 'icon.png'));
  cpSync(join(DESKTOP, 'node_modules', 'zod', 'LICENSE'), join(APP, 'LICENSE.zod'));
}

/** Unbundled, since it finds its binaries relative to its own files. */
function copyLibrary() {
  /** @param {string} path */
  const copy = (path) => {
    cpSync(join(ROOT, path), join(APP, LIBRARY, path), {
      recursive: true,
      filter: (file) => !file.endsWith('.d.ts'),
    });
  };
  ['package.json', 'LICENSE', 'dist/node', 'dist/mctiny.wasm.json'].forEach(copy);
  placeBinaries(APP, HOST, join(ROOT, 'prebuilds', HOST));
  const { packages } = JSON.parse(readFileSync(join(ROOT, 'package-lock.json'), 'utf8'));
  for (const [path, { dev }] of Object.entries(packages))
    if (path && !dev) cpSync(join(ROOT, path), join(APP, path), { recursive: true });
}

export async function buildDesktop() {
  await build(['native', 'wasm', 'node']);
  installNpmPackages(DESKTOP);
  const inputs = [
    ...['src', 'icon.png', 'package.json', 'package-lock.json'].map((name) => `desktop/${name}`),
    ...['web/src', 'dist/node', 'dist/mctiny.wasm.json', 'prebuilds', 'package.json'],
    'scripts/desktop-build.mjs',
  ];
  await whenStale('the desktop app', { inputs, outputs: ['desktop/dist/main.cjs'] }, async () => {
    rmSync(APP, { recursive: true, force: true });
    await bundle();
    copyLibrary();
    const { name, productName, description, license } = manifestOf(DESKTOP);
    const { version } = manifestOf(ROOT);
    const manifest = { name, productName, description, license, version, main: 'main.cjs' };
    writeFileSync(join(APP, 'package.json'), JSON.stringify(manifest, null, 2));
  });
}
