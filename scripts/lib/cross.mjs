// Builds for every platform from a Linux or macOS machine, with Zig as the C compiler.
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cmakeBuild } from './cmake.mjs';
import { buildRelay } from './go.mjs';
import { CACHE, fail, ROOT, run, say } from './shell.mjs';
import { requireTools } from './tools.mjs';

const ZIG_VERSION = '0.15.2';

/** The versions of glibc and macOS are the oldest that Node 20 supports. */
const SYSTEMS = {
  linux: { cmake: 'Linux', zig: 'linux-gnu.2.28', go: 'linux' },
  darwin: { cmake: 'Darwin', zig: 'macos.11.0', go: 'darwin' },
  win32: { cmake: 'Windows', zig: 'windows-gnu', go: 'windows' },
};

const PROCESSORS = {
  x64: { c: 'x86_64', go: 'amd64' },
  arm64: { c: 'aarch64', go: 'arm64' },
};

/** By their names in prebuilds/. */
export const PLATFORMS = {
  'linux-x64': { system: SYSTEMS.linux, processor: PROCESSORS.x64 },
  'linux-arm64': { system: SYSTEMS.linux, processor: PROCESSORS.arm64 },
  'win32-x64': { system: SYSTEMS.win32, processor: PROCESSORS.x64 },
  'darwin-x64': { system: SYSTEMS.darwin, processor: PROCESSORS.x64 },
  'darwin-arm64': { system: SYSTEMS.darwin, processor: PROCESSORS.arm64 },
};

/** @typedef {keyof typeof PLATFORMS} Platform */

/**
 * Ends the script unless this machine can build for that platform.
 * @param {string} name
 */
export function platformNamed(name) {
  const known = Object.keys(PLATFORMS);
  if (!known.includes(name)) fail(`unknown platform ${name}; choose from ${known.join(', ')}`);
  if (process.platform === 'win32') fail('other platforms are built on Linux or macOS.');
  return /** @type {Platform} */ (name);
}

function installZig() {
  const folder = join(CACHE, `zig-${ZIG_VERSION}`);
  const stamp = join(folder, '.mctiny-complete');
  if (!existsSync(stamp)) {
    requireTools('python3');
    say(`installing Zig ${ZIG_VERSION} into ${folder}`);
    const settings = ['--upgrade', '--no-deps', '--only-binary=:all:', '--target', folder];
    run('python3', ['-m', 'pip', 'install', ...settings, `ziglang==${ZIG_VERSION}`]);
    writeFileSync(stamp, '');
  }
  return join(folder, 'ziglang', 'zig');
}

/**
 * CMake wants each tool as one executable, so this writes a script that runs one of Zig's.
 * It lies beside the tree, which `cmakeBuild` may empty.
 * @param {string} tree
 * @param {string} tool
 * @param {string} [flags]
 */
function zigTool(tree, tool, flags = '') {
  const path = join(ROOT, 'build', `${tree}-tools`, `zig-${tool}`);
  mkdirSync(join(path, '..'), { recursive: true });
  writeFileSync(path, `#!/bin/sh\nexec "$ZIG" ${tool} ${flags} "$@"\n`, { mode: 0o755 });
  return path;
}

/**
 * Builds CMake targets, stripped, and returns the folder that holds them.
 * @param {Platform} platform
 * @param {string[]} targets
 * @param {{ tests?: boolean }} [options] Whether the tests' C drivers are among the targets.
 */
export function crossBuild(platform, targets, { tests = false } = {}) {
  const { system, processor } = PLATFORMS[platform];
  const tree = join('release', platform);
  const compiler = zigTool(tree, 'cc', `-target ${processor.c}-${system.zig} -s`);
  // For macOS, -s leaves the local symbols in.
  const linkerFlags = system === SYSTEMS.darwin ? '-Wl,-x' : '';
  const settings = {
    CMAKE_SYSTEM_NAME: system.cmake,
    CMAKE_SYSTEM_PROCESSOR: processor.c,
    CMAKE_C_COMPILER: compiler,
    CMAKE_ASM_COMPILER: compiler,
    CMAKE_EXE_LINKER_FLAGS: linkerFlags,
    CMAKE_SHARED_LINKER_FLAGS: linkerFlags,
    CMAKE_RC_COMPILER: zigTool(tree, 'rc'),
    CMAKE_AR: zigTool(tree, 'ar'),
    CMAKE_RANLIB: zigTool(tree, 'ranlib'),
    // CMake insists on this tool for macOS, and would run it only to install.
    CMAKE_INSTALL_NAME_TOOL: '/usr/bin/false',
    CMAKE_SKIP_RPATH: 'ON',
    MCTINY_NODE_HEADERS: join(ROOT, 'node_modules', 'node-api-headers'),
    MCTINY_TESTS: String(tests),
  };
  const cache = join(CACHE, 'zig-cache');
  const env = { ZIG: installZig(), ZIG_GLOBAL_CACHE_DIR: cache, ZIG_LOCAL_CACHE_DIR: cache };
  return join(cmakeBuild(tree, settings, { env, targets }), 'bin');
}

/**
 * Builds all that belongs in a platform's folder of prebuilds/, and returns the files' paths.
 * @param {Platform} platform
 */
export function buildPrebuilds(platform) {
  const { system, processor } = PLATFORMS[platform];
  const programs = ['mctiny-master', 'mctiny-rotate', 'mctiny-server', 'mctiny-client'];
  const folder = crossBuild(platform, [...programs, 'mctiny_addon']);
  /** @param {string} name */
  const pathOf = (name) => join(folder, system === SYSTEMS.win32 ? `${name}.exe` : name);
  buildRelay(pathOf('mctiny-relay'), { GOOS: system.go, GOARCH: processor.go });
  return [...[...programs, 'mctiny-relay'].map(pathOf), join(folder, 'mctiny.node')];
}
