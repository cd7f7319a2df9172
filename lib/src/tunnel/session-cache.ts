// Keeps `forward`'s session between runs, so that each `ssh` need not pay for an exchange. It is
// sealed under the client key, and each stream adds a fresh secret. A failure costs only that exchange.
import { randomUUID } from 'node:crypto';
import {
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { FRESH_TICKET_MS } from '../client/reconnecting-client.js';
import { wipe } from '../shared/bytes.js';

/** A session, or what a run that was killed left of one. */
const OWN_FILE = /^[\da-f]{64}-[\da-f]{64}\b/;

function unlessItFails<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}

function isPrivate(folder: string): boolean {
  const found = lstatSync(folder);
  return found.isDirectory() && found.uid === process.getuid?.() && (found.mode & 0o077) === 0;
}

/** The runtime folder is in memory, and goes when its user logs out. */
function privateFolder(): string | undefined {
  const runtime = process.env.XDG_RUNTIME_DIR ?? '';
  if (!isAbsolute(runtime) || !isPrivate(runtime)) return undefined;
  const folder = join(runtime, 'mctiny');
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  return isPrivate(folder) ? folder : undefined;
}

function deleteStale(folder: string): void {
  for (const name of readdirSync(folder).filter((each) => OWN_FILE.test(each))) {
    const path = join(folder, name);
    const savedAt = lstatSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (Math.abs(Date.now() - savedAt) > FRESH_TICKET_MS) rmSync(path, { force: true });
  }
}

export class SessionCache {
  private constructor(private readonly path: string) {}

  /** Nothing if there is no private place for it. */
  static open(serverFingerprint: string, clientFingerprint: string): SessionCache | undefined {
    return unlessItFails(() => {
      const folder = privateFolder();
      if (folder === undefined) return undefined;
      deleteStale(folder);
      return new SessionCache(join(folder, `${serverFingerprint}-${clientFingerprint}`));
    });
  }

  load(): Uint8Array | undefined {
    return unlessItFails(() => readFileSync(this.path));
  }

  /** Wipes `saved`. */
  store(saved: Uint8Array): void {
    const temporary = `${this.path}.${randomUUID()}`;
    unlessItFails(() => {
      writeFileSync(temporary, saved, { mode: 0o600, flag: 'wx' });
      renameSync(temporary, this.path);
    });
    wipe(saved);
  }
}
