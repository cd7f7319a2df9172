import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { generateClientKey } from 'mctiny';
import { temporaryFolder } from '../support/programs.mjs';

/** A client's key in a file, and a clients file that lists it. */
export async function makeClientKey() {
  const folder = temporaryFolder();
  const [keyPath, clientsPath] = [join(folder, 'client.key'), join(folder, 'clients')];
  const key = await generateClientKey();
  writeFileSync(keyPath, key.toText(), { mode: 0o600 });
  writeFileSync(clientsPath, `${key.fingerprint} laptop\n`);
  return { keyPath, clientsPath, fingerprint: key.fingerprint };
}
