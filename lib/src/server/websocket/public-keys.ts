// Serves public keys under their fingerprints, which name their contents for ever.
import { readdir } from 'node:fs/promises';
import type { ServerResponse } from 'node:http';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { LoadedKey, loadKey } from '../../client/server-key.js';
import { loadCore } from '../../node/engines.js';
import { nodePlatform } from '../../node/platform.js';

export type SendKey = (fingerprint: string, response: ServerResponse) => void;

interface PublicKey {
  fingerprint: string;
  bytes: Uint8Array;
}

async function load(source: unknown): Promise<PublicKey> {
  const key =
    source instanceof LoadedKey
      ? source
      : await loadKey(loadCore(), nodePlatform.keyStore, source, {});
  return { fingerprint: key.fingerprint, bytes: key.toBytes() };
}

/** Lists the folder each time, to follow the identities that are added and retired. */
function keysIn(folder: string): () => Promise<PublicKey[]> {
  let loaded = new Map<string, Promise<PublicKey>>();
  return async () => {
    const names = (await readdir(folder).catch(() => [])).filter((name) =>
      /^[\da-f]{64}$/.test(name),
    );
    loaded = new Map(
      names.map((name) => [name, loaded.get(name) ?? load(pathToFileURL(join(folder, name)))]),
    );
    const keys: PublicKey[] = [];
    const results = await Promise.allSettled(loaded.values());
    for (const [i, result] of results.entries()) {
      if (result.status === 'fulfilled') keys.push(result.value);
      else loaded.delete(names[i] ?? '');
    }
    return keys;
  };
}

function send(key: PublicKey | undefined, response: ServerResponse): void {
  response.writeHead(key ? 200 : 404, {
    'access-control-allow-origin': '*',
    'content-type': 'application/octet-stream',
    'content-length': key?.bytes.length ?? 0,
    'cache-control': key ? 'public, max-age=31536000, immutable' : 'no-store',
  });
  response.end(key?.bytes);
}

export async function preparePublicKeys(sources?: unknown[], stateDir?: string): Promise<SendKey> {
  const given = Promise.all((sources ?? []).map(load));
  const currentKeys = sources || !stateDir ? () => given : keysIn(join(stateDir, 'public'));
  await given;
  return (fingerprint, response) => {
    void currentKeys().then((keys) => {
      send(
        keys.find((key) => key.fingerprint === fingerprint),
        response,
      );
    });
  };
}
