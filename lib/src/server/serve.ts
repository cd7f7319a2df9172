import {
  engineArgument,
  flagArgument,
  functionArgument,
  integerArgument,
  timeoutArgument,
} from '../arguments.js';
import { type Bytes, bytesArgument, copyOf, wipe } from '../bytes.js';
import type { Core } from '../engine/core.js';
import { Peer } from '../engine/peer.js';
import { invalidArgument, McTinyError, messageOf } from '../errors.js';
import { loadCore } from '../node/engines.js';
import { startWorker } from '../node/workers.js';
import { stateDirArgument } from './state.js';
import type { RequestHandler, ServeOptions, Server } from './types.js';
import type { ServerSettings, ServiceMethods, WorkerMethods } from './worker.js';

const DEFAULT_MAX_PENDING = 1024;
const WARNING_INTERVAL_MS = 1000;

/** At most one a second, since any client can make a handler fail. */
function processWarnings(): (error: unknown) => void {
  let warnedAt = -Infinity;
  return (error) => {
    if (performance.now() - warnedAt < WARNING_INTERVAL_MS) return;
    warnedAt = performance.now();
    process.emitWarning(messageOf(error), 'McTinyWarning');
  };
}

function serviceMethods(core: Core, options: ServeOptions, maxRunning: number): ServiceMethods {
  const handler: RequestHandler =
    functionArgument('onRequest', options.onRequest) ?? ((payload) => payload);
  const timeoutMs = timeoutArgument('handlerTimeoutMs', options.handlerTimeoutMs);
  const onError = functionArgument('onError', options.onError) ?? processWarnings();
  // Outside the request's own handling, so that a throwing listener cannot break the server.
  const report = (error: unknown): void => {
    process.nextTick(onError, error);
  };

  // The worker bounds the requests that await an answer. This also counts handlers that are overdue.
  let running = 0;
  const run: RequestHandler = async (payload, session) => {
    if (running >= maxRunning) {
      throw new McTinyError('TOO_MANY_REQUESTS', `${running} calls of onRequest have not settled.`);
    }
    running++;
    try {
      return await handler(payload, session);
    } finally {
      running--;
    }
  };

  function checkedAnswer(result: unknown): Bytes {
    const answer = bytesArgument("onRequest's result", result);
    const limit = core.sizes.payload;
    if (answer.length <= limit) return answer;
    report(
      new McTinyError(
        'REPLY_TOO_LARGE',
        `onRequest answered ${answer.length} bytes; the limit is ${limit}.`,
      ),
    );
    // One byte too many makes the core tell the client.
    const excess = copyOf(answer.subarray(0, limit + 1));
    wipe(answer);
    return excess;
  }

  return {
    async handle(payload, peerBytes) {
      const peer = new Peer(core, peerBytes);
      const { mode, fingerprint, exportKey } = peer;
      let timer: NodeJS.Timeout | undefined;
      const overdue = new Promise<never>((_, reject) => {
        timer = setTimeout(() => {
          reject(
            new McTinyError('HANDLER_FAILED', `onRequest gave no answer within ${timeoutMs} ms.`),
          );
        }, timeoutMs).unref();
      });
      try {
        return checkedAnswer(
          await Promise.race([run(payload, { mode, fingerprint, exportKey }), overdue]),
        );
      } catch (error) {
        report(error);
        return undefined;
      } finally {
        clearTimeout(timer);
        peer.wipe();
      }
    },
    warn(message) {
      report(new McTinyError('STATE_DIRECTORY', message));
    },
  };
}

/** Answers exchanges and requests on a thread of its own, and rotates the cookie keys. */
export async function serve(options: ServeOptions): Promise<Server> {
  const stateDir = stateDirArgument((options as ServeOptions | undefined)?.stateDir);
  const host: unknown = options.host ?? '127.0.0.1';
  if (typeof host !== 'string' || host === '')
    throw invalidArgument('host must be a name or an address.');
  const core = await loadCore(engineArgument(options.engine));
  const settings: ServerSettings = {
    stateDir,
    host,
    port: integerArgument('port', options.port ?? 0, 0, 65_535),
    engine: core.engine.name,
    requireHybrid: flagArgument('requireHybrid', options.requireHybrid, false),
    rotate: flagArgument('rotate', options.rotate, true),
    maxPendingRequests: integerArgument(
      'maxPendingRequests',
      options.maxPendingRequests ?? DEFAULT_MAX_PENDING,
      1,
      2 ** 20,
    ),
  };
  const { worker, rpc } = startWorker<WorkerMethods>('server/worker.js', {
    local: serviceMethods(core, options, settings.maxPendingRequests),
  });

  let closing: Promise<void> | undefined;
  const close = (): Promise<void> =>
    (closing ??= rpc.call('stop').finally(() => worker.terminate()));
  try {
    const address = await rpc.call('start', settings);
    // A server that has died must not look alive, so without a listener this ends the process.
    worker.on('error', (error) => {
      closing ??= Promise.resolve();
      if (!options.onError) throw error;
      options.onError(error);
    });
    return { ...address, engine: settings.engine, close, [Symbol.asyncDispose]: close };
  } catch (error) {
    await worker.terminate();
    throw error;
  }
}
