// What a failed request's error says about its handler: that it did not run, or that it may have.
import { McTinyError, messageOf } from '../shared/errors.js';

export const saysMayHaveRun = (error: unknown): boolean =>
  error instanceof McTinyError && error.mayHaveRun === true;

/** A copy, since one error may end many requests. Any other kind of error has no place to say it. */
export function mayHaveRunError(error: unknown): McTinyError {
  if (!(error instanceof McTinyError)) return unknownOutcome(error);
  const { code, message, cause, reason } = error;
  return new McTinyError(code, message, { cause, reason, mayHaveRun: true });
}

export function unknownOutcome(cause: unknown): McTinyError {
  const message = `The request was sent, and may or may not have run. ${messageOf(cause)}`;
  return new McTinyError('OUTCOME_UNKNOWN', message, { cause, reason: 'SESSION_LOST' });
}

export function sessionLostError(server: string): McTinyError {
  const message = `Its session with ${server} has ended, as it does when the server restarts, or a replica has other cookie keys.`;
  return new McTinyError('TIMEOUT', message, { reason: 'SESSION_EXPIRED' });
}
