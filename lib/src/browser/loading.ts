// What the page and its worker both need to start.
import { Core } from '../engine/core.js';
import { WasmEngine, type WasmModules } from '../engine/wasm.js';
import { McTinyError, messageOf } from '../shared/errors.js';

/** Each browser has its own words for these refusals. */
const REMEDIES: [RegExp, string][] = [
  [
    /TrustedScriptURL|Sink type mismatch/i,
    "The Content Security Policy must list 'mctiny' in trusted-types.",
  ],
  [
    /unsafe-eval|Content.Security.Policy|\bCSP\b/i,
    "The Content Security Policy must allow 'wasm-unsafe-eval' in script-src.",
  ],
];

export function loadError(what: string, cause: unknown): McTinyError {
  if (cause instanceof McTinyError) return cause;
  const reason = messageOf(cause);
  const remedy =
    REMEDIES.find(([words]) => cause instanceof Error && words.test(reason))?.[1] ?? reason;
  return new McTinyError('ENGINE_UNAVAILABLE', `Cannot load ${what}. ${remedy}`, { cause });
}

export function instantiateCore(modules: WasmModules, what: string): Promise<Core> {
  return WasmEngine.instantiate(modules).then(
    (engine) => new Core(engine),
    (cause: unknown) => Promise.reject(loadError(what, cause)),
  );
}
