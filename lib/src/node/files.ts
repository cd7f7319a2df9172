// What the package carries besides this code. The WASM module and the workers' scripts are JSON,
// so they go wherever a bundler takes the code. The addon and the programs stay behind.
import { accessSync, constants, existsSync } from 'node:fs';
import { join } from 'node:path';
import { workerData } from 'node:worker_threads';
import { McTinyError } from '../errors.js';

export type ProgramName = `mctiny-${'master' | 'rotate' | 'server' | 'client' | 'relay'}`;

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

/** The path of one of the bundled programs. */
export function programPath(name: ProgramName): string {
  let path: string | undefined;
  try {
    path = binaryPath(process.platform === 'win32' ? `${name}.exe` : name);
    accessSync(path, constants.X_OK);
    return path;
  } catch (cause) {
    const message = path
      ? `Cannot run ${path}: the installer dropped its permission, or its file system is noexec. Try chmod +x.`
      : (cause as Error).message;
    throw new McTinyError('PROGRAM_MISSING', message, { cause });
  }
}
