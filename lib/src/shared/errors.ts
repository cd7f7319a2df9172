import { isError } from './kinds.js';

/** Why something failed. Codes are stable; later releases may add more. */
export type ErrorCode =
  | 'INVALID_ARGUMENT'
  | 'KEY_UNREADABLE'
  | 'BAD_SERVER_KEY'
  | 'BAD_CLIENT_KEY'
  | 'BAD_CLIENT_LIST'
  | 'FINGERPRINT_MISMATCH'
  | 'KEY_NOT_HYBRID'
  | 'ADDRESS_NOT_FOUND'
  | 'RELAY_UNREACHABLE'
  | 'RELAY_REFUSED'
  | 'TIMEOUT'
  | 'ABORTED'
  | 'CONFIRMATION_FAILED'
  | 'CLOSED'
  | 'PAYLOAD_TOO_LARGE'
  | 'TOO_MANY_REQUESTS'
  | 'OUTCOME_UNKNOWN'
  | 'HANDLER_FAILED'
  | 'REPLY_TOO_LARGE'
  | 'BAD_TICKET'
  | 'TICKET_NOT_HYBRID'
  | 'STATE_DIRECTORY'
  | 'LISTEN_FAILED'
  | 'ENGINE_UNAVAILABLE'
  | 'PROGRAM_MISSING'
  | 'RANDOM_FAILED'
  | 'NOT_AUTHORIZED'
  | 'STREAM_RESET'
  | 'BAD_RESPONSE'
  | 'FILE_UNAVAILABLE'
  | 'FILE_STORE'
  | 'STREAM_REFUSED'
  | 'OUT_OF_MEMORY'
  | 'BAD_IDENTITY'
  | 'KEY_STORE'
  | 'PUBLISH_FAILED'
  | 'INTERNAL';

/** Every failure of this package. The message names the cause and never holds a secret. */
export class McTinyError extends Error {
  override readonly name = 'McTinyError';
  /** A finer cause than `code`, where there is one. Later releases may add more. */
  declare readonly reason?: string;
  /** From `request` and `fetch`: true if the server's handler may have run. Without it, the handler did not. */
  declare readonly mayHaveRun?: boolean;

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: { cause?: unknown; reason?: string; mayHaveRun?: boolean },
  ) {
    super(message, options);
    if (options?.reason !== undefined) this.reason = options.reason;
    if (code === 'OUTCOME_UNKNOWN' || options?.mayHaveRun) this.mayHaveRun = true;
  }

  static override [Symbol.hasInstance](value: unknown): boolean {
    return super[Symbol.hasInstance](value) || value instanceof FetchError;
  }
}

/** `client.fetch` fails with a `TypeError`, as any `fetch` does. It counts as a `McTinyError` too. */
export class FetchError extends TypeError {
  readonly code: ErrorCode;
  declare readonly reason?: string;
  declare readonly mayHaveRun?: boolean;

  constructor(error: unknown, mayHaveRun: boolean) {
    const ours = error instanceof McTinyError ? error : undefined;
    super(`fetch failed: ${messageOf(error)}`, { cause: ours?.cause ?? error });
    this.code = ours?.code ?? 'INTERNAL';
    if (ours?.reason !== undefined) this.reason = ours.reason;
    if (mayHaveRun) this.mayHaveRun = true;
  }
}

/**
 * The most specific message in `error`. `fetch` hides the real one in `cause`, and a connection to a
 * name with several addresses fails with no message, but with `errors`.
 */
export function messageOf(error: unknown): string {
  if (!isError(error)) return String(error);
  const hidden = !(error instanceof McTinyError) && isError(error.cause);
  const { message, errors } = error as Error & { errors?: unknown[] };
  return (hidden && messageOf(error.cause)) || message || messageOf(errors?.[0] ?? '');
}

/** The same, to go inside another sentence. */
export function clauseOf(error: unknown): string {
  return messageOf(error).replace(/\.$/, '');
}

export function invalidArgument(message: string): McTinyError {
  return new McTinyError('INVALID_ARGUMENT', message);
}

export function abortError(signal: AbortSignal): McTinyError {
  return new McTinyError('ABORTED', 'The operation was aborted.', { cause: signal.reason });
}

/** Why something timed out: a sentence, and perhaps the error's `reason`. */
export interface Cause {
  text: string;
  reason?: string;
}

export function timeoutError(
  timeoutMs: number,
  { text, reason }: Cause,
  problems: readonly string[] = [],
): McTinyError {
  const message = [`Timed out after ${timeoutMs} ms.`, text, ...problems].join(' ');
  return new McTinyError('TIMEOUT', message, reason === undefined ? {} : { reason });
}

/** Why an attempt failed, without the deadline that it had to itself. */
export function causeOf({ message, reason }: McTinyError): Cause {
  const text = message.replace(/^Timed out after \S+ ms\. /, '');
  return reason === undefined ? { text } : { text, reason };
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is McTinyError {
  return error instanceof McTinyError && codes.includes(error.code);
}

/** For a request whose answer can no longer come. */
export function unknownOutcome(cause: unknown, reason = 'SESSION_LOST'): McTinyError {
  const message = `The request was sent, and may or may not have run. ${messageOf(cause)}`;
  return new McTinyError('OUTCOME_UNKNOWN', message, { cause, reason });
}

/** A copy, since one error may end many requests. Any other kind of error has no place to say it. */
export function mayHaveRunError(error: unknown): McTinyError {
  if (!(error instanceof McTinyError)) return unknownOutcome(error);
  const { code, message, cause, reason } = error;
  return new McTinyError(code, message, { cause, reason, mayHaveRun: true });
}
