// What the package carries besides this code, and how its workers start. The WASM module and the
// workers' scripts are JSON, so they go wherever a bundler takes the code. The addon and the programs
// stay behind.
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { Worker, workerData } from 'node:worker_threads';
import { McTinyError, messageOf } from '../shared/errors.js';
import { type Methods, Rpc } from '../shared/rpc.js';
import type * as Ws from 'ws';

/** One of our workers is a script with no place on disk, so it is handed these. */
export interface PackageFiles {
  /** The folder of this platform's binaries. A bundle has none. */
  prebuilds: string | undefined;
  /** In base64. */
  wasm: string;
  workers: Record<string, string>;
}

const FILES_KEY = 'mctiny files';
const handed = (workerData as Record<string, PackageFiles | undefined> | null)?.[FILES_KEY];

/**
 * In a bundle, `__dirname` is the application's folder or an invention, and what lies near it is
 * not ours to run. Only a real loader gives a module its own file's name.
 */
function ownPrebuilds(): string | undefined {
  const { filename } = module as { filename?: string };
  if (!filename || !/dist[\\/]node[\\/]node[\\/]files\.js$/.test(filename)) return undefined;
  // Tracers read this expression. Electron keeps what must be a real file beside its asar.
  const folder = join(__dirname, '../../../prebuilds', `${process.platform}-${process.arch}`);
  return folder.replace(/\.asar(?=[\\/])/, '.asar.unpacked');
}

const prebuilds = handed ? handed.prebuilds : ownPrebuilds();

export function packageFiles(): PackageFiles {
  /* eslint-disable @typescript-eslint/no-require-imports -- only WASM and workers pay for these */
  return (
    handed ?? {
      prebuilds,
      wasm: require('../../mctiny.wasm.json') as string,
      workers: require('../workers.json') as Record<string, string>,
    }
  );
  /* eslint-enable @typescript-eslint/no-require-imports */
}

/** Throws a sentence on why there is none. */
export function binaryPath(name: string): string {
  if (!prebuilds) {
    throw new Error(
      `mctiny was bundled, which leaves ${name} behind. Keep mctiny external: ` +
        "--external:mctiny in esbuild, or serverExternalPackages: ['mctiny'] in Next.js.",
    );
  }
  const path = join(/* turbopackIgnore: true */ prebuilds, name);
  if (existsSync(path)) return path;
  throw new Error(
    `This package has no ${name} for ${process.platform}-${process.arch}. Build one with "npm run build" in a clone.`,
  );
}

export async function compileHttpParser(): Promise<WebAssembly.Module> {
  try {
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- only fetch pays for it
    const base64 = require('../../mctiny-http.wasm.json') as string;
    return await WebAssembly.compile(Buffer.from(base64, 'base64'));
  } catch (cause) {
    const message = `Cannot load fetch's HTTP parser, which is WebAssembly: ${messageOf(cause)}.`;
    throw new McTinyError('ENGINE_UNAVAILABLE', message, { cause });
  }
}

/** On first use, and by `require`: a failed `import()` fails for good, and Jest has none. */
export function loadWs(): typeof Ws {
  // eslint-disable-next-line @typescript-eslint/no-require-imports
  const ws = require('ws') as Partial<typeof Ws>;
  if (ws.WebSocket) return ws as typeof Ws;
  // Under jsdom, Jest resolves the name to a stub that is meant for browsers.
  const load = createRequire(module.filename);
  return load(join(load.resolve('ws/package.json'), '../index.js')) as typeof Ws;
}

function workerFor(script: string): Worker {
  try {
    const files = packageFiles();
    // The application's flags, such as --input-type or a loader, are not meant for this script.
    const options = { eval: true, execArgv: [], workerData: { [FILES_KEY]: files } };
    return new Worker(/* turbopackIgnore: true */ files.workers[script] ?? '', options);
  } catch (cause) {
    const denied = (cause as NodeJS.ErrnoException).code === 'ERR_ACCESS_DENIED';
    const problem = denied ? 'run Node with --allow-worker' : messageOf(cause);
    throw new McTinyError('ENGINE_UNAVAILABLE', `Cannot start a worker: ${problem}.`, { cause });
  }
}

/** `script` is one of NODE_WORKERS in scripts/build.mjs. A worker that is `idleUnref` lets the process exit between calls. */
export function startWorker<Remote extends Methods<Remote>>(
  script: string,
  { local, idleUnref = false }: { local?: object; idleUnref?: boolean },
): { worker: Worker; rpc: Rpc<Remote> } {
  const worker = workerFor(script);
  const setBusy = (busy: boolean): void => {
    if (busy || !idleUnref) worker.ref();
    else worker.unref();
  };
  const rpc = new Rpc<Remote>(worker, local, setBusy);
  const fail = (cause: unknown): void => {
    rpc.fail(
      new McTinyError('ENGINE_UNAVAILABLE', `The worker ${script} stopped: ${messageOf(cause)}`, {
        cause,
      }),
    );
  };
  worker.on('error', fail).on('exit', (code) => {
    fail(`exit code ${code}`);
  });
  return { worker, rpc };
}
