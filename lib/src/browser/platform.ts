// The page's end: it keeps a core for quick calls, and leaves the rest to two workers.
import type { Platform } from '../client/connect.js';
import type { Established, ExchangeInputs, Requester } from '../client/exchange.js';
import { mayHaveRunError, saysMayHaveRun } from '../client/fate.js';
import type { OneTimeKey } from '../client/one-time-key.js';
import type { Plan } from '../client/plan.js';
import { Core } from '../engine/core.js';
import { WasmEngine, type WasmModules } from '../engine/wasm.js';
import { copyOf, wipe } from '../shared/bytes.js';
import { abortError, McTinyError } from '../shared/errors.js';
import type { Rpc } from '../shared/rpc.js';
import { Semaphore } from '../shared/semaphore.js';
import { dialRelayCarrier } from '../transport/relay-carrier.js';
import { isRelay } from '../transport/route.js';
import { compileHttpParser, loadModules, startWorker } from './assets.js';
import { FirstKey } from './first-key.js';
import { makeKeyIn } from './kept-keys.js';
import { loadError } from './load-error.js';
import type { PageMethods, WorkerMethods } from './messages.js';
import { relayOptionsOf } from './relay-options.js';

type WorkerRpc = Rpc<WorkerMethods>;

interface Runtime {
  core: Core;
  keyWorker(): WorkerRpc;
  exchangeWorker(): WorkerRpc;
}

const exchanges = new Map<number, ExchangeInputs & { stop(error: unknown): void }>();
const keyTurns = new Semaphore(1);
const firstKey = new FirstKey();
let nextId = 0;
let runtime: Promise<Runtime> | undefined;

const oneTimeKeyOf = (id: number): Promise<OneTimeKey> =>
  exchanges.get(id)?.oneTimeKey ?? Promise.reject(new Error('It is over.'));

const page: PageMethods = {
  async publicKeyOf(id) {
    const { publicKey, keygenMs } = await oneTimeKeyOf(id);
    return { publicKey, keygenMs };
  },
  decapsulateFor: async (id, ciphertext) => (await oneTimeKeyOf(id)).decapsulate(ciphertext),
  progress(id, progress) {
    const exchange = exchanges.get(id);
    try {
      exchange?.onProgress?.(progress);
    } catch (error) {
      exchange?.stop(error);
    }
  },
};

/** Starts a worker now, while the key downloads, and another after a failure. */
function keepWorker(modules: Promise<WasmModules>, methods?: PageMethods): () => WorkerRpc {
  let worker = startWorker(modules, methods);
  return () => (worker.failed ? (worker = startWorker(modules, methods)) : worker);
}

async function createRuntime(): Promise<Runtime> {
  const modules = loadModules();
  modules.catch(() => undefined);
  const [keyWorker, exchangeWorker] = [keepWorker(modules), keepWorker(modules, page)];
  try {
    const engine = await WasmEngine.instantiate(await modules);
    return { core: new Core(engine), keyWorker, exchangeWorker };
  } catch (cause) {
    throw loadError('WebAssembly', cause);
  }
}

function loadRuntime(): Promise<Runtime> {
  return (runtime ??= createRuntime().catch((error: unknown) => {
    runtime = undefined;
    throw error;
  }));
}

const makeKey = async (): Promise<OneTimeKey> => makeKeyIn((await loadRuntime()).keyWorker());

function remoteRequester(worker: WorkerRpc, sessionId: number): Requester {
  return {
    async request(payload, terms, signal) {
      const [id, hadFailed] = [nextId++, worker.failed];
      const abort = (): void => {
        worker.notify('abort', id);
      };
      signal?.addEventListener('abort', abort);
      try {
        if (signal?.aborted) throw abortError(signal);
        return await worker.call('request', id, sessionId, payload, terms);
      } catch (error) {
        // A worker that has died cannot say what it sent.
        const mayHaveRun = saysMayHaveRun(error) || (worker.failed && !hadFailed);
        const failure = signal?.aborted ? abortError(signal) : error;
        throw mayHaveRun ? mayHaveRunError(failure) : failure;
      } finally {
        wipe(payload);
        signal?.removeEventListener('abort', abort);
      }
    },
    ping() {
      worker.notify('ping', sessionId);
    },
    abandon() {
      worker.notify('abandon', sessionId);
    },
    changeOfSilence: (known) => worker.call('changeOfSilence', sessionId, known),
    save: (serverFingerprint, dates) => worker.call('save', sessionId, serverFingerprint, dates),
    createOpening: () => worker.call('createOpening', sessionId),
    renewAfterOpening(renewal) {
      worker.notify('renewAfterOpening', sessionId, renewal);
    },
    close() {
      worker.notify('close', sessionId);
    },
  };
}

/** A page that has removed WebTransport, or never had it, means that for its workers too. */
function planForWorker(plan: Plan): Plan {
  const relayTransport =
    plan.relayTransport ?? (typeof WebTransport === 'undefined' ? 'websocket' : undefined);
  return { ...plan, relayTransport };
}

function establishIn(worker: WorkerRpc, inputs: ExchangeInputs): Promise<Established> {
  const id = nextId++;
  const { signal, serverKey, onProgress, oneTimeKey } = inputs;
  const requester = remoteRequester(worker, id);
  let abort = (): void => undefined;

  return new Promise<Established>((resolve, reject) => {
    const stop = (error: unknown): void => {
      exchanges.delete(id);
      worker.notify('abort', id);
      // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- the caller may have thrown anything
      reject(error);
    };
    abort = () => {
      if (signal) stop(abortError(signal));
    };
    if (signal?.aborted) throw abortError(signal);
    signal?.addEventListener('abort', abort);
    exchanges.set(id, { ...inputs, stop });
    oneTimeKey.catch((error: unknown) => {
      if (exchanges.has(id)) stop(error);
    });

    const plan = planForWorker(inputs.plan);
    worker
      .call('establish', id, plan, copyOf(serverKey), onProgress !== undefined)
      .then((outcome) => {
        if (exchanges.has(id)) {
          resolve({ outcome, requester });
          return;
        }
        // It finished just as it was stopped.
        wipe(outcome.key, outcome.peer);
        requester.close();
      }, reject);
  }).finally(() => {
    exchanges.delete(id);
    signal?.removeEventListener('abort', abort);
  });
}

export const browserPlatform: Platform = {
  compileHttpParser,

  async loadCore(engine) {
    if (engine === 'native') {
      throw new McTinyError(
        'ENGINE_UNAVAILABLE',
        "A browser has no native engine. Use engine: 'wasm'.",
      );
    }
    return (await loadRuntime()).core;
  },

  orderKey: (_core, signal, isAwaited) =>
    firstKey.take() ?? keyTurns.run(makeKey, signal, isAwaited),

  expectExchange() {
    firstKey.prepare(makeKey);
  },

  async resume(_core, inputs) {
    const [worker, id] = [(await loadRuntime()).exchangeWorker(), nextId++];
    const resumed = await worker.call('resume', id, {
      ...inputs,
      plan: planForWorker(inputs.plan),
    });
    return resumed && { ...resumed, requester: remoteRequester(worker, id) };
  },

  streamTransport: (plan) => ({
    addresses: plan.addresses.map((each) => new URL(each)).filter(isRelay),
    dial: (address, signal) => dialRelayCarrier(address, relayOptionsOf(plan), signal),
  }),

  async establish(_core, inputs) {
    return establishIn((await loadRuntime()).exchangeWorker(), inputs);
  },
};
