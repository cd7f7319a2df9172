// native/platform/files.h on Node's fs, so that WASM runs the same state-directory code as the programs.
import * as fs from 'node:fs';
import { dirname } from 'node:path';
import { textIn } from '../engine/core.js';
import type { HostImports } from '../engine/wasm.js';
import { utf8 } from '../shared/bytes.js';

/** In the order of `enum mct_file_error`, after MCT_FILE_OK. */
const ERRORS = [
  ['ENOENT'],
  ['EEXIST', 'ENOTEMPTY'],
  ['EACCES', 'EPERM'],
  ['EROFS'],
  ['ENOSPC', 'EDQUOT', 'EFBIG'],
  ['EISDIR'],
  ['ENOTDIR'],
  ['SPECIAL'],
  ['TOO_LARGE'],
  ['EBUSY'],
  ['EMFILE', 'ENFILE'],
  ['FAILED'],
];
const { O_RDONLY, O_NONBLOCK } = fs.constants;

function fail(code: string): never {
  throw Object.assign(new Error(code), { code });
}

export function errorNumber(error: unknown): number {
  const { code = '' } = error as NodeJS.ErrnoException;
  return ERRORS.findIndex((codes) => codes.includes(code)) + 1 || ERRORS.length;
}

function withFile(
  path: string,
  flags: string | number,
  mode: number | undefined,
  use: (file: number) => void,
): void {
  const file = fs.openSync(path, flags, mode);
  try {
    use(file);
  } finally {
    fs.closeSync(file);
  }
}

function write(path: string, flags: string, bytes: Uint8Array, mode?: number): void {
  withFile(path, flags, mode, (file) => {
    for (let at = 0; at < bytes.length;) at += fs.writeSync(file, bytes, at, bytes.length - at, at);
    fs.fsyncSync(file);
  });
}

function tryTo(action: () => void): void {
  try {
    action();
  } catch {
    // Each use is an extra that some systems do not offer.
  }
}

function syncParent(path: string): void {
  tryTo(() => {
    withFile(dirname(path), 'r', undefined, fs.fsyncSync);
  });
}

export const fileImports: HostImports = (heap) => {
  const text = (at: number): string => textIn(heap().subarray(at));
  const bytes = (at: number, length: number): Uint8Array => heap().subarray(at, at + length);

  function reportLength(length: number, capacity: number, lengthAt: number): void {
    new DataView(heap().buffer).setUint32(lengthAt, Math.min(length, 2 ** 32 - 1), true);
    if (length > capacity) fail('TOO_LARGE');
  }

  const functions: Record<string, (a: number, b: number, c: number, d: number) => void> = {
    // Straight into the heap, so that no other copy of a secret exists.
    mct_file_read(path, at, capacity, lengthAt) {
      withFile(text(path), O_RDONLY | O_NONBLOCK, undefined, (file) => {
        const stats = fs.fstatSync(file);
        if (!stats.isFile()) fail(stats.isDirectory() ? 'EISDIR' : 'SPECIAL');
        reportLength(stats.size, capacity, lengthAt);
        reportLength(fs.readSync(file, heap(), at, stats.size, 0), capacity, lengthAt);
      });
    },
    mct_file_create(path, at, length, secret) {
      write(text(path), 'wx', bytes(at, length), secret ? 0o600 : 0o644);
    },
    mct_file_link(from, to) {
      fs.linkSync(text(from), text(to));
      syncParent(text(to));
    },
    mct_file_rename(from, to) {
      fs.renameSync(text(from), text(to));
      syncParent(text(to));
    },
    mct_file_erase(path) {
      const stats = fs.lstatSync(text(path));
      // A file with a second name may belong to someone's copy, so it is not ours to overwrite.
      tryTo(() => {
        if (stats.isFile() && stats.nlink === 1)
          write(text(path), 'r+', new Uint8Array(stats.size));
      });
      (stats.isDirectory() ? fs.rmdirSync : fs.unlinkSync)(text(path));
    },
    mct_directory_create(path, secret) {
      fs.mkdirSync(text(path), secret ? 0o700 : 0o755);
    },
    mct_directory_list(path, at, capacity, lengthAt) {
      const names = fs.readdirSync(text(path)).map((name) => `${name}\0`);
      const listing = utf8(names.join(''));
      reportLength(listing.length, capacity, lengthAt);
      heap().set(listing, at);
    },
  };

  return Object.fromEntries(
    Object.entries(functions).map(([name, run]) => [
      name,
      (...args: Parameters<typeof run>): number => {
        try {
          run(...args);
          return 0;
        } catch (error) {
          return errorNumber(error);
        }
      },
    ]),
  );
};
