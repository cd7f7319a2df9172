import { invalidArgument } from '../shared/errors.js';

/** An error about a path repeats it, and must not repeat a key. */
export function refuseSecretAsPath(name: string, path: string): void {
  if (/mctiny-\w+-secret-\d+-[\w-]{8}/.test(path))
    throw invalidArgument(`${name} must be a path, and this is the text of a secret key.`);
}
