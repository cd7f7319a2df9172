import { open } from 'node:fs/promises';
import { fileURLToPath, pathToFileURL } from 'node:url';
import type { KeyStore } from '../client/server-key.js';
import { allocate } from '../shared/bytes.js';
import { McTinyError, messageOf } from '../shared/errors.js';

const CAUSES: Partial<Record<string, string>> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a directory',
  EACCES: 'permission is denied',
};

export const keyFiles: KeyStore = {
  locate(name) {
    const isUrl = /^\s*(https?|file):\/\//i.test(name) && URL.canParse(name);
    return isUrl ? new URL(name) : pathToFileURL(name.replace(/[\r\n]+$/, ''));
  },

  async readFile(url, limit, kind) {
    let name = url.href;
    try {
      name = fileURLToPath(url);
      const file = await open(name);
      try {
        // By reading, not by size: it may be a pipe.
        const bytes = allocate(limit);
        let length = 0;
        for (let more = true; more && length < limit;) {
          const { bytesRead } = await file.read(bytes, length, limit - length, null);
          length += bytesRead;
          more = bytesRead > 0;
        }
        return { name, bytes: bytes.subarray(0, length) };
      } finally {
        await file.close();
      }
    } catch (cause) {
      const { code = '' } = cause as NodeJS.ErrnoException;
      const hint =
        code === 'EISDIR' && kind === 'server key'
          ? " Expected the 1 MB file in a server's public/ folder."
          : '';
      const reason = CAUSES[code] ?? messageOf(cause);
      throw new McTinyError(
        'KEY_UNREADABLE',
        `Cannot read the ${kind} ${name}: ${reason}.${hint}`,
        {
          cause,
        },
      );
    }
  },
};
