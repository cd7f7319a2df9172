// The files that the browser build loads at run time. Bundlers find them by these URLs.
import { compileModules, type WasmModules } from '../engine/wasm.js';
import { McTinyError } from '../shared/errors.js';
import { Rpc } from '../shared/rpc.js';
import { Deadline } from '../shared/waiting.js';
import { loadError } from './loading.js';
import type { WorkerMethods } from './worker.js';

/**
 * Next.js gives a path with no origin. Before version 8, Vite's development server moves this
 * module but leaves its files behind.
 */
const inPackage = (url: URL): URL =>
  new URL(
    url.href.replace('/node_modules/.vite/deps/', '/node_modules/mctiny/dist/'),
    location.href,
  );

const wasmUrl = (): URL => inPackage(new URL('./mctiny.wasm', import.meta.url));
const parserUrl = (): URL => inPackage(new URL('./mctiny-http.wasm', import.meta.url));
const workerUrl = (): URL => inPackage(new URL('./mctiny-worker.js', import.meta.url));

const WASM_MAGIC = '\0asm';
const LOAD_TIMEOUT_MS = 60_000;

export const loadModules = (): Promise<WasmModules> => fetchWasm(wasmUrl(), compileModules);

export const compileHttpParser = (): Promise<WebAssembly.Module> =>
  fetchWasm(parserUrl(), (file) => WebAssembly.compile(file));

async function fetchWasm<T>(url: URL, compile: (file: ArrayBuffer) => Promise<T>): Promise<T> {
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(LOAD_TIMEOUT_MS) });
    if (!response.ok) throw new Error(`The server answered HTTP ${response.status}.`);
    const bytes = await response.arrayBuffer();
    if (new TextDecoder().decode(bytes.slice(0, WASM_MAGIC.length)) !== WASM_MAGIC) {
      throw new Error(
        `It is ${response.headers.get('content-type') ?? 'something else'}, not WebAssembly.`,
      );
    }
    return await compile(bytes);
  } catch (cause) {
    throw loadError(url.href, cause);
  }
}

/** It downloads its script while `modules` are still on their way. */
export function startWorker(modules: Promise<WasmModules>): Rpc<WorkerMethods> {
  const url = workerUrl();
  let worker: Worker;
  try {
    worker = createWorker(url);
  } catch (cause) {
    throw loadError(`the worker ${url.href}`, cause);
  }
  const rpc = new Rpc<WorkerMethods>(worker);
  const fail = (cause: unknown): void => {
    rpc.fail(cause instanceof McTinyError ? cause : loadError(`the worker ${url.href}`, cause));
    worker.terminate();
  };
  worker.addEventListener('error', (event: Partial<ErrorEvent>) => {
    // A browser does not say why a worker's script did not load.
    fail(
      event.message ??
        'It is missing, is not JavaScript, or is blocked by the Content Security Policy.',
    );
  });
  const deadline = new Deadline(LOAD_TIMEOUT_MS, fail.bind(undefined, 'It did not start.'));
  void modules
    .then((compiled) => rpc.call('load', compiled))
    .catch(fail)
    .finally(deadline.cancel.bind(deadline));
  return rpc;
}

// The worker's script also starts from another origin, and where Trusted Types are required.
interface Policy {
  createScriptURL(unused: string): string;
}

let script: string | undefined;

/** A worker must begin on the page's origin, but may then import from any that allows it. */
function onOwnOrigin(url: URL): string {
  if (url.origin === new URL(location.href).origin) return url.href;
  const source = `import ${JSON.stringify(url.href)};`;
  return URL.createObjectURL(new Blob([source], { type: 'text/javascript' }));
}

/** The policy vouches for this one URL, and nobody else gets it. */
function trusted(href: string): string {
  const { trustedTypes } = globalThis as {
    trustedTypes?: { createPolicy(name: string, rules: Policy): Policy };
  };
  try {
    const policy = trustedTypes?.createPolicy('mctiny', { createScriptURL: () => href });
    return policy?.createScriptURL('') ?? href;
  } catch {
    // The page lists its policies without ours. It may have a default one, or not require any.
    return href;
  }
}

function createWorker(url: URL): Worker {
  script ??= trusted(onOwnOrigin(url));
  return new Worker(/* turbopackIgnore: true */ script, { type: 'module', name: 'mctiny' });
}
