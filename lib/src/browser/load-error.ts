import { McTinyError, messageOf } from '../errors.js';

export function loadError(what: string, cause: unknown): McTinyError {
  if (cause instanceof McTinyError) return cause;
  const reason = messageOf(cause);
  // Each browser has its own words for refusing to compile.
  const forbidden =
    cause instanceof Error && /unsafe-eval|Content.Security.Policy|\bCSP\b/i.test(reason);
  const remedy = forbidden
    ? "The Content Security Policy must allow 'wasm-unsafe-eval' in script-src."
    : reason;
  return new McTinyError('ENGINE_UNAVAILABLE', `Cannot load ${what}. ${remedy}`, { cause });
}
