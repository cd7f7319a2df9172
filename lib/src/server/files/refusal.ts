import { McTinyError } from '../../shared/errors.js';
import { printable } from '../../shared/printable.js';

type Reason =
  | 'NOT_A_STORE'
  | 'UNKNOWN_VERSION'
  | 'STATE_DIRECTORY'
  | 'SECRET_KEY'
  | 'AMBIGUOUS_NAME'
  | 'EMPTY_SOURCE'
  | 'TOO_LARGE'
  | 'SOURCE_CHANGED'
  | 'SUPERSEDED'
  | 'FILE_SYSTEM';

/** The message may hold names that anybody chose. */
export function refusal(reason: Reason, message: string, cause?: unknown): McTinyError {
  return new McTinyError('PUBLISH_FAILED', printable(message), { reason, cause });
}
