import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const folders = new Set<string>();

function removeFolder(folder: string): void {
  rmSync(folder, { recursive: true, force: true });
  folders.delete(folder);
  if (folders.size === 0) process.off('exit', removeFolders);
}

function removeFolders(): void {
  folders.forEach(removeFolder);
}

/** A place for a state directory, which goes when the process ends at the latest. */
export function throwawayState(): { stateDir: string; remove: () => void } {
  const folder = mkdtempSync(join(tmpdir(), 'mctiny-'));
  if (folders.size === 0) process.on('exit', removeFolders);
  folders.add(folder);
  return { stateDir: join(folder, 'state'), remove: removeFolder.bind(undefined, folder) };
}
