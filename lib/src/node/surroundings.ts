// Each entry and worker imports this first: it makes up for what a bundler or a sandbox has taken from Node.
import { McTinyError } from '../shared/errors.js';

/** jsdom lacks these, and an Electron built on Node 18 lacks `crypto`. */
const GLOBALS = [
  'TextEncoder',
  'TextDecoder',
  'Headers',
  'Request',
  'Response',
  'ReadableStream',
  'WritableStream',
];

/* eslint-disable @typescript-eslint/no-require-imports -- a failed import could not be explained */
function requireVm(): typeof import('node:vm') {
  try {
    return require('node:vm') as typeof import('node:vm');
  } catch (cause) {
    throw new McTinyError(
      'ENGINE_UNAVAILABLE',
      'mctiny was bundled as an ES module with no require(). Keep mctiny external, as with ' +
        '--external:mctiny, or have the bundle define require with createRequire().',
      { cause },
    );
  }
}

const outside = requireVm().runInThisContext('globalThis') as typeof globalThis;
const inside = globalThis as Record<string, unknown>;

/** Node's `fetch` takes only Node's own signals, and jsdom has others. */
function fetchOutside(input: string | URL, init: RequestInit = {}): Promise<Response> {
  const { signal } = init;
  const controller = new outside.AbortController();
  const abort = (): void => {
    controller.abort(signal?.reason);
  };
  if (signal?.aborted) abort();
  signal?.addEventListener('abort', abort);
  return outside.fetch(input, { ...init, signal: controller.signal });
}

for (const name of GLOBALS) if (!(name in inside)) inside[name] = Reflect.get(outside, name);
if (!('fetch' in inside)) inside.fetch = fetchOutside;
if (!('crypto' in inside))
  inside.crypto = (require('node:crypto') as { webcrypto: unknown }).webcrypto;

/** Jest's fake timers replace the one in its sandbox. */
export const nextTick = outside.process.nextTick.bind(outside.process);
