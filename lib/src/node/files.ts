// Where the package's own files are.
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { McTinyError } from '../errors.js';

export type ProgramName = `mctiny-${'master' | 'rotate' | 'server' | 'client' | 'relay'}`;

/** This file is dist/node/node/files.js. Electron keeps what must be a real file beside its asar. */
export const PACKAGE_ROOT = resolve(__dirname, '../../..').replace(
  /\.asar(?=[\\/]|$)/,
  '.asar.unpacked',
);

export const PLATFORM = `${process.platform}-${process.arch}`;

export function findBinary(name: string): string | undefined {
  const path = join(PACKAGE_ROOT, 'prebuilds', PLATFORM, name);
  return existsSync(path) ? path : undefined;
}

/** The path of one of the bundled programs. */
export function programPath(name: ProgramName): string {
  const path = findBinary(process.platform === 'win32' ? `${name}.exe` : name);
  if (path) return path;
  throw new McTinyError(
    'PROGRAM_MISSING',
    `This package has no ${name} for ${PLATFORM}. Build one with "npm run build" in a clone.`,
  );
}
