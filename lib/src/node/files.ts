// What the package carries besides this code. The WASM module and the workers' scripts are JSON,
// so they go wherever a bundler takes the code. The addon and the programs stay behind.
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { workerData } from 'node:worker_threads';
import { McTinyError, messageOf } from '../shared/errors.js';
import type * as Ws from 'ws';

/** One of our workers is a script with no place on disk, so it is handed these. */
export interface PackageFiles {
  /** The folder of this platform's binaries. A bundle has none. */
  prebuilds: string | undefined;
  /** In base64. */
  wasm: string;
  workers: Record<string, string>;
}

export const FILES_KEY = 'mctiny files';
const handed = (workerData as Record<string, PackageFiles | undefined> | null)?.[FILES_KEY];

/**
 * In a bundle, `__dirname` is the application's folder or an invention, and what lies near it is
 * not ours to run. Only a real loader gives a module its own file's name.
 */
function ownPrebuilds(): string | undefined {
  const { filename } = module as { filename?: string };
  if (!filename || !/dist[\\/]node[\\/]node[\\/]files\.js$/.test(filename)) return undefined;
  // Tracers read this expression. Electron keeps what must be a real file beside its asar.
  const folder = join(__dirname, '../../../prebuilds', `${process.platform}-${process.arch}`);
  return folder.replace(/\.asar(?=[\\/])/, '.asar.unpacked');
}

const prebuilds = handed ? handed.prebuilds : ownPrebuilds();

export function packageFiles(): PackageFiles {
  /* eslint-disable @typescript-eslint/no-require-imports -- only WASM and workers pay for these */
  return (
    handed ?? {
      prebuilds,
      wasm: require('../../mctiny.wasm.json') as string,
      workers: require('../workers.json') as Record<string, string>,
    }
  );
  /* eslint-enable @typescript-eslint/no-require-imports */
}

/** Throws a sentence on why there is none. */
export function binaryPath(name: string): string {
  if (!prebuilds) {
    throw new Error(
      `mctiny was bundled, which leaves ${name} behind. Keep mctiny external: ` +
        "--external:mctiny in esbuild, or serverExternalPackages: ['mctiny'] in Next.js.",
    );
  }
  const path = join(/* turbopackIgnore: true */ prebuilds, name);
  if (existsSync(path)) return path;
  throw new Error(
    `This package has no ${name} for ${process.platform}-${process.arch}. Build one with "npm run build" in a clone.`,
  );
}

export async function compileHttpParser(): Promise<WebAssembly.Module> {
  try {
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- only fetch pays for it
    const base64 = require('../../mctiny-http.wasm.json') as string;
    return await WebAssembly.compile(Buffer.from(base64, 'base64'));
  } catch (cause) {
    const message = `Cannot load fetch's HTTP parser, which is WebAssembly: ${messageOf(cause)}.`;
    throw new McTinyError('ENGINE_UNAVAILABLE', message, { cause });
  }
}

/** On first use, and by `require`: a failed `import()` fails for good, and Jest has none. */
export function loadWs(): typeof Ws {
  // eslint-disable-next-line @typescript-eslint/no-require-imports
  const ws = require('ws') as Partial<typeof Ws>;
  if (ws.WebSocket) return ws as typeof Ws;
  // Under jsdom, Jest resolves the name to a stub that is meant for browsers.
  const load = createRequire(module.filename);
  return load(join(load.resolve('ws/package.json'), '../index.js')) as typeof Ws;
}
