// Node has no flock, so on WASM the writers of a ring take turns by creating a file.
import { lstatSync, unlinkSync, writeFileSync } from 'node:fs';

/** A writer needs milliseconds. One that was killed leaves its marker behind. */
const STALE_MS = 4000;
const POLL_MS = 5;

/** The error's code, if there was one. */
function failureOf(action: () => void): string | undefined {
  try {
    action();
    return undefined;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code;
  }
}

/**
 * Returns the function that lets go, or undefined if another writer holds the marker. Erasure must
 * go on, so a marker that cannot be made or removed, as on a full disk, holds nobody up.
 */
export function takeMarker(path: string, wait: boolean): (() => void) | undefined {
  const create = (): string | undefined =>
    failureOf(() => {
      writeFileSync(path, '', { flag: 'wx', mode: 0o600 });
    });
  const remove = (): void => {
    failureOf(() => {
      unlinkSync(path);
    });
  };
  for (let waitedMs = 0; create() === 'EEXIST'; waitedMs += POLL_MS) {
    const takenAt = lstatSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
    if (Math.max(waitedMs, Math.abs(Date.now() - takenAt)) > STALE_MS) {
      remove();
      create();
      break;
    }
    if (!wait) return undefined;
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, POLL_MS);
  }
  return remove;
}
