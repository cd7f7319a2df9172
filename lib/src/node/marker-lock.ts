// Node has no flock, so on WASM the writers of a ring take turns by creating a file.
import { lstatSync, rmSync, writeFileSync } from 'node:fs';

/** A writer needs milliseconds. One that was killed leaves its marker behind. */
const STALE_MS = 4000;
const POLL_MS = 5;

/** Returns the function that lets go, or undefined if another writer holds the marker. */
export function takeMarker(path: string, wait: boolean): (() => void) | undefined {
  const remove = (): void => {
    rmSync(path, { force: true });
  };
  for (let waitedMs = 0; ; waitedMs += POLL_MS) {
    try {
      writeFileSync(path, '', { flag: 'wx', mode: 0o600 });
      return remove;
    } catch (error) {
      // A full disk must not stop erasure, and the writes that follow report any other fault.
      if ((error as NodeJS.ErrnoException).code !== 'EEXIST') return () => undefined;
    }
    const takenAt = lstatSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
    if (Math.max(waitedMs, Math.abs(Date.now() - takenAt)) > STALE_MS) remove();
    else if (wait) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, POLL_MS);
    else return undefined;
  }
}
