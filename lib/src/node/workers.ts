import { Worker } from 'node:worker_threads';
import { McTinyError, messageOf } from '../shared/errors.js';
import { type Methods, Rpc } from '../shared/rpc.js';
import { FILES_KEY, packageFiles } from './files.js';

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
