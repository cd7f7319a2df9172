// The files that the browser build loads at run time. Bundlers find them by these URLs.
import { compileModules, type WasmModules } from '../engine/wasm.js';
import { McTinyError } from '../shared/errors.js';
import { Rpc } from '../shared/rpc.js';
import { loadError } from './load-error.js';
import { type PageMethods, portOf, type WorkerMethods } from './messages.js';
import { createWorker } from './worker-script.js';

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
export function startWorker(modules: Promise<WasmModules>, page?: PageMethods): Rpc<WorkerMethods> {
  const url = workerUrl();
  let worker: Worker;
  try {
    worker = createWorker(url);
  } catch (cause) {
    throw loadError(`the worker ${url.href}`, cause);
  }
  const rpc = new Rpc<WorkerMethods>(portOf(worker), page);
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
  const timer = setTimeout(fail, LOAD_TIMEOUT_MS, 'It did not start.');
  void modules
    .then((compiled) => rpc.call('load', compiled))
    .catch(fail)
    .finally(() => {
      clearTimeout(timer);
    });
  return rpc;
}
