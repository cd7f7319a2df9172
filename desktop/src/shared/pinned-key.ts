import { pathToFileURL } from 'node:url';
import { loadServerKey, type ServerKey } from 'mctiny';

/** How a server's key passes between processes. */
export interface PinnedKey {
  path: string;
  fingerprint: string;
}

export function loadPinnedKey({ path, fingerprint }: PinnedKey): Promise<ServerKey> {
  return loadServerKey(pathToFileURL(path), { fingerprint });
}
