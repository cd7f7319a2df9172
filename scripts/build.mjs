// node scripts/build.mjs [PART...]
// Builds what is out of date: programs into build/bin, the package into dist/ and prebuilds/.
import {
  chmodSync,
  copyFileSync,
  existsSync,
  mkdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { cmakeBuild } from './lib/cmake.mjs';
import { buildRelay } from './lib/go.mjs';
import { EXE, fail, isMain, ROOT, runPackage } from './lib/shell.mjs';
import { withSodium } from './lib/sodium.mjs';
import { whenStale } from './lib/stamps.mjs';
import { emscriptenEnvironment, installNpmPackages, requireTools } from './lib/tools.mjs';
import { bundleWeb } from './lib/web.mjs';

const BIN = join(ROOT, 'build', 'bin');
const DIST = join(ROOT, 'dist');
const PREBUILDS = join('prebuilds', `${process.platform}-${process.arch}`);
const C_SOURCES = ['CMakeLists.txt', 'cmake', 'native'];
const NODE_WORKERS = ['node/job-worker.js', 'server/wasm-worker.js'];
const C_PROGRAMS = ['master', 'rotate', 'server', 'client'].map((name) => `mctiny-${name}${EXE}`);

/** @param {string[]} names */
const binaries = (names) =>
  names.flatMap((name) => [join('build', 'bin', name), join(PREBUILDS, name)]);

/** @param {string[]} names */
function copyToPrebuilds(names) {
  mkdirSync(join(ROOT, PREBUILDS), { recursive: true });
  for (const name of names) {
    // Unlinked first, since it may be running.
    rmSync(join(ROOT, PREBUILDS, name), { force: true });
    copyFileSync(join(BIN, name), join(ROOT, PREBUILDS, name));
  }
}

/** @param {boolean} tests */
function buildNativeTree(tests) {
  requireTools('cc');
  cmakeBuild('native', {
    CMAKE_RUNTIME_OUTPUT_DIRECTORY: BIN,
    MCTINY_NODE_HEADERS: join(ROOT, 'node_modules', 'node-api-headers'),
    // The marks cost nothing outside Valgrind, so the build that it checks is the one that runs.
    MCTINY_VALGRIND: String(existsSync('/usr/include/valgrind/memcheck.h')),
    MCTINY_TESTS: String(tests),
  });
}

/** @param {boolean} tests */
function buildWasmTree(tests) {
  const options = { env: emscriptenEnvironment(), wrapper: 'emcmake' };
  return cmakeBuild('wasm', { MCTINY_TESTS: String(tests) }, options);
}

/**
 * Pages fetch the file. Node requires it as JSON, which goes wherever a bundler takes the code.
 * @param {string} name
 * @param {Uint8Array} bytes
 */
function writeWasm(name, bytes) {
  writeFileSync(join(DIST, name), bytes);
  writeFileSync(join(DIST, `${name}.json`), JSON.stringify(Buffer.from(bytes).toString('base64')));
}

/** Each of Node's workers as one script, in JSON for the same reason. */
async function embedWorkers() {
  const { build: bundle } = await import('esbuild');
  /** @type {Record<string, string | undefined>} */
  const scripts = {};
  for (const script of NODE_WORKERS) {
    const { outputFiles } = await bundle({
      absWorkingDir: join(DIST, 'node'),
      entryPoints: [script],
      bundle: true,
      platform: 'node',
      external: ['*.json'],
      write: false,
    });
    scripts[script] = outputFiles[0]?.text;
  }
  writeFileSync(join(DIST, 'node', 'workers.json'), JSON.stringify(scripts));
}

const PARTS = {
  native() {
    const names = [...C_PROGRAMS, 'mctiny.node'];
    return whenStale(
      'the C programs and the addon',
      { inputs: [...C_SOURCES, 'server'], outputs: binaries(names) },
      () => {
        buildNativeTree(false);
        copyToPrebuilds(names);
      },
    );
  },

  wasm: () =>
    whenStale(
      'the WASM module',
      {
        inputs: [...C_SOURCES, 'wasm', 'scripts/lib/sodium.mjs', 'package-lock.json'],
        outputs: ['dist/mctiny.wasm', 'dist/mctiny.wasm.json'],
      },
      async () => {
        const folder = buildWasmTree(false);
        mkdirSync(DIST, { recursive: true });
        writeWasm(
          'mctiny.wasm',
          await withSodium(readFileSync(join(folder, 'bin', 'mctiny.wasm'))),
        );
      },
    ),

  relay() {
    const name = `mctiny-relay${EXE}`;
    return whenStale('the relay', { inputs: ['server/relay'], outputs: binaries([name]) }, () => {
      buildRelay(join(BIN, name));
      copyToPrebuilds([name]);
    });
  },

  // CommonJS, which `import` can load too: both ways then share one engine and one McTinyError.
  node: () =>
    whenStale(
      'the library for Node',
      { inputs: ['lib', 'package-lock.json'], outputs: ['dist/node/workers.json'] },
      async () => {
        rmSync(join(DIST, 'node'), { recursive: true, force: true });
        runPackage('typescript/bin/tsc', ['-p', 'lib']);
        copyFileSync(join(ROOT, 'lib', 'package.json'), join(DIST, 'node', 'package.json'));
        chmodSync(join(DIST, 'node', 'cli', 'main.js'), 0o755);
        // Node's own HTTP parser, for `client.fetch`.
        const llhttp = createRequire(import.meta.url)('undici/lib/llhttp/llhttp-wasm.js');
        writeWasm('mctiny-http.wasm', llhttp);
        await embedWorkers();
      },
    ),

  // Two self-contained files, so that bundlers and plain pages alike need no configuration.
  browser: () =>
    whenStale(
      'the library for browsers',
      { inputs: ['lib', 'package-lock.json'], outputs: ['dist/mctiny.mjs'] },
      async () => {
        const { build: bundle } = await import('esbuild');
        const entries = { 'index.ts': 'mctiny.mjs', 'worker.ts': 'mctiny-worker.js' };
        for (const [entry, name] of Object.entries(entries)) {
          await bundle({
            entryPoints: [join(ROOT, 'lib', 'src', 'browser', entry)],
            outfile: join(DIST, name),
            bundle: true,
            format: 'esm',
            target: 'es2022',
          });
        }
        writeFileSync(join(DIST, 'browser.d.mts'), "export * from './node/index.js';\n");
      },
    ),

  // The page bundles dist/mctiny.mjs, as any page would.
  web: () =>
    whenStale(
      'the demo page and the visualiser',
      {
        inputs: ['web', 'dist/mctiny.mjs', 'scripts/lib/web.mjs'],
        outputs: ['dist/demo/page.js', 'dist/mctiny-visualiser.mjs'],
      },
      bundleWeb,
    ),
};

/** @typedef {keyof typeof PARTS} Part */

/** @param {Part[]} parts */
export async function build(parts = /** @type {Part[]} */ (Object.keys(PARTS))) {
  installNpmPackages();
  for (const part of parts) await PARTS[part]();
}

/** Also builds the C drivers of the tests and benchmarks. */
export async function buildWithTests() {
  await build();
  buildNativeTree(true);
  buildWasmTree(true);
}

if (isMain(import.meta.url)) {
  const names = process.argv.slice(2);
  const unknown = names.find((name) => name !== 'tests' && !(name in PARTS));
  if (unknown) fail(`unknown part ${unknown}; choose from ${Object.keys(PARTS).join(', ')}, tests`);
  if (names.includes('tests')) await buildWithTests();
  else await build(names.length > 0 ? /** @type {Part[]} */ (names) : undefined);
}
