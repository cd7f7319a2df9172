// A server's key on its way into a profile. It stays here; the window sees only its fingerprint.
import { statSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { session } from 'electron';
import { loadServerKey, type ServerKey } from 'mctiny';
import type { KeySummary, ProfileDraft } from '../shared/api.js';
import { errorMessage } from '../../../web/src/format.js';
import { loadPinnedKey, type PinnedKey } from '../shared/pinned-key.js';

/** An armoured key has about 1.5 MB. */
const MAX_DOWNLOAD_BYTES = 4 * 2 ** 20;
const DOWNLOAD_TIMEOUT_MS = 60_000;

/** The library downloads only against a pin. Here the user checks the fingerprint afterwards. */
async function download(url: string): Promise<Uint8Array> {
  const stop = new AbortController();
  const timer = setTimeout(() => {
    stop.abort(new Error('it took over a minute'));
  }, DOWNLOAD_TIMEOUT_MS);
  try {
    // Chromium's network stack knows the system's proxy and certificates.
    const response = await session
      .fromPartition('key-downloads')
      .fetch(url, { signal: stop.signal, credentials: 'omit', cache: 'no-store' });
    if (!response.ok || !response.body) throw new Error(`HTTP ${response.status}`);
    const reader = response.body.getReader();
    const chunks: Uint8Array[] = [];
    let length = 0;
    for (let read = await reader.read(); !read.done; read = await reader.read()) {
      const chunk = read.value as Uint8Array;
      length += chunk.length;
      if (length > MAX_DOWNLOAD_BYTES) throw new Error('it is far larger than a key');
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  } catch (cause) {
    const reason = errorMessage(stop.signal.aborted ? stop.signal.reason : cause);
    throw new Error(`Cannot fetch a key from ${url}: ${reason}.`, { cause });
  } finally {
    clearTimeout(timer);
    stop.abort();
  }
}

export class KeyImport {
  #shown: ServerKey | undefined;

  async fromFile(path: string): Promise<KeySummary> {
    // Opening a pipe could wait for ever.
    if (statSync(path, { throwIfNoEntry: false })?.isFIFO()) throw new Error(`${path} is a pipe.`);
    return this.#show(await loadServerKey(pathToFileURL(path)));
  }

  async fromUrl(url: string): Promise<KeySummary> {
    if (!/^https?:\/\/\S+$/i.test(url)) {
      throw new Error(`“${url}” is not a web address. It must begin with https:// or http://.`);
    }
    return this.#show(await loadServerKey(await download(url)));
  }

  /** The key that the user confirmed: the one last shown, or else the one already `saved`. */
  async confirmed(draft: ProfileDraft, saved: PinnedKey): Promise<ServerKey> {
    const { fingerprint, expectedFingerprint } = draft;
    const key = this.#shown?.fingerprint === fingerprint ? this.#shown : await loadPinnedKey(saved);
    if (!expectedFingerprint?.trim()) return key;
    return loadServerKey(key.toBytes(), { fingerprint: expectedFingerprint });
  }

  #show(key: ServerKey): KeySummary {
    this.#shown = key;
    return { fingerprint: key.fingerprint, hybrid: key.hybrid };
  }
}
