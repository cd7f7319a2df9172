import { McTinyError, messageOf } from '../errors.js';

export function loadError(what: string, cause: unknown): McTinyError {
  if (cause instanceof McTinyError) return cause;
  const reason = messageOf(cause);
  const remedy = /unsafe-eval|Content.Security.Policy|\bCSP\b/i.test(reason)
    ? "The Content Security Policy must allow 'wasm-unsafe-eval' in script-src."
    : reason;
  return new McTinyError('ENGINE_UNAVAILABLE', `Cannot load ${what}. ${remedy}`, { cause });
}
