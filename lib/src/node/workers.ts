import { join } from 'node:path';
import { type MessagePort, Worker } from 'node:worker_threads';
import { McTinyError, messageOf } from '../errors.js';
import { type Methods, type Port, Rpc } from '../rpc.js';
import { PACKAGE_ROOT } from './files.js';

export function portOf(end: Worker | MessagePort | null): Port {
  if (!end) throw new Error('mctiny: this module runs only as a worker');
  return {
    post(message, transfer) {
      end.postMessage(message, transfer);
    },
    listen(onMessage) {
      end.on('message', onMessage);
    },
  };
}

/** `script` is relative to dist/node. A worker that is `idleUnref` lets the process exit between calls. */
export function startWorker<Remote extends Methods<Remote>>(
  script: string,
  { local, idleUnref = false }: { local?: object; idleUnref?: boolean },
): { worker: Worker; rpc: Rpc<Remote> } {
  const path = join(PACKAGE_ROOT, 'dist', 'node', script);
  // The application's flags, such as --input-type or a loader, are not meant for this script.
  const worker = new Worker(path, { execArgv: [] });
  const setBusy = (busy: boolean): void => {
    if (busy || !idleUnref) worker.ref();
    else worker.unref();
  };
  const rpc = new Rpc<Remote>({ ...portOf(worker), setBusy }, local);
  const fail = (cause: unknown): void => {
    rpc.fail(
      new McTinyError('ENGINE_UNAVAILABLE', `The worker ${path} stopped: ${messageOf(cause)}`, {
        cause,
      }),
    );
  };
  worker.on('error', fail).on('exit', (code) => {
    fail(`exit code ${code}`);
  });
  return { worker, rpc };
}
