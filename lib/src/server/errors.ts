import { invalidArgument, McTinyError, messageOf } from '../shared/errors.js';
import { SECRET_KEY_TEXT } from '../shared/printable.js';

export interface ListenAddress {
  host: string;
  port: number;
}

export type Report = (error: unknown) => void;

export function emitWarning(error: unknown): void {
  process.emitWarning(messageOf(error), 'McTinyWarning');
}

export function listenFailed({ host, port }: ListenAddress, cause: unknown): McTinyError {
  const message = `Cannot listen on ${host} port ${port}: ${messageOf(cause)}.`;
  return new McTinyError('LISTEN_FAILED', message);
}

/** An error about a path repeats it, and must not repeat a key. */
export function refuseSecretAsPath(name: string, path: string): void {
  if (SECRET_KEY_TEXT.test(path))
    throw invalidArgument(`${name} must be a path, and this is the text of a secret key.`);
}
