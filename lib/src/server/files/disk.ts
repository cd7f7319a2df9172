// Publishing calls the file system synchronously, which is several times faster for small files.
// It takes a `Pause` between calls, so that the rest of the process goes on.
import { type BigIntStats, lstatSync, readSync } from 'node:fs';
import { CHUNK_BYTES } from './format.js';

export type Pause = () => Promise<void> | undefined;

export const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException).code;

export const statusOf = (path: string): BigIntStats | undefined =>
  lstatSync(path, { bigint: true, throwIfNoEntry: false });

/** Differs once the file has been written to or replaced, even if its times were then set back. */
export const stampOf = ({ ino, size, mtimeNs, ctimeNs }: BigIntStats): string =>
  `${ino} ${size} ${mtimeNs} ${ctimeNs}`;

/** The first `size` bytes, or as many as there are. Each chunk overwrites the last. */
export function* chunksOf(fd: number, size: number): Generator<Buffer> {
  const buffer = Buffer.allocUnsafe(Math.min(size, CHUNK_BYTES));
  for (let start = 0; start < size; start += CHUNK_BYTES) {
    const length = Math.min(CHUNK_BYTES, size - start);
    for (let filled = 0; filled < length;) {
      const count = readSync(fd, buffer, filled, length - filled, start + filled);
      if (count === 0) return;
      filled += count;
    }
    yield buffer.subarray(0, length);
  }
}
