// Where `get` may put a file.
import { lstatSync, statSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { UsageError } from './command.js';

export interface Destination {
  path: string;
  mayReplace: boolean;
  /** The permissions of the file that is there now. */
  mode?: number;
}

/** Devices, other folders, drives, streams within a file, and endings that Windows drops. */
const SPECIAL_ON_WINDOWS =
  /^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[\d\u00b9\u00b2\u00b3]) *(\.|$)|[\\:*?"<>|]|[. ]$/i;

export function ownName(path: string, platform = process.platform): string {
  const name = path.slice(path.lastIndexOf('/') + 1);
  // No store has a dot file, and one in the current folder may be a program's settings.
  if (/^\.|\p{Cc}/u.test(name) || (platform === 'win32' && SPECIAL_ON_WINDOWS.test(name)))
    throw new UsageError(`"${name}" is not a safe name for a file here. Choose one with --output.`);
  return name;
}

export function destinationFor(remotePath: string, output: string | undefined): Destination {
  const path = output ?? ownName(remotePath);
  const status = lstatSync(path, { throwIfNoEntry: false });
  if (output === undefined) {
    if (status) throw new Error(`${path} exists. To replace it, name it with --output.`);
    return { path, mayReplace: false };
  }
  const isSpecial = process.platform === 'win32' && SPECIAL_ON_WINDOWS.test(basename(path));
  if (isSpecial || path.endsWith('/') || status?.isFile() === false) {
    throw new UsageError(
      `--output must name a regular file, and ${path} does not. For standard output, use "--output -".`,
    );
  }
  if (!statSync(dirname(path), { throwIfNoEntry: false }))
    throw new Error(`There is no folder ${dirname(path)}.`);
  return { path, mayReplace: true, mode: status && status.mode & 0o777 };
}
