// One script serves both of a page's workers: one makes keys, the other runs exchanges and sessions.
import { type Requester, runExchange } from '../client/exchange.js';
import type { OneTimeKey } from '../client/one-time-key.js';
import type { Plan } from '../client/plan.js';
import { runResumption } from '../client/resumption.js';
import { Core } from '../engine/core.js';
import { WasmEngine } from '../engine/wasm.js';
import { copyOf, wipe } from '../shared/bytes.js';
import { invalidArgument, McTinyError } from '../shared/errors.js';
import { Rpc } from '../shared/rpc.js';
import { RelayRoute } from '../transport/relay-route.js';
import { isRelay, nameOf, type OpenRoutes } from '../transport/route.js';
import { keyMethods } from './kept-keys.js';
import { loadError } from './load-error.js';
import { type PageMethods, portOf, type WorkerMethods } from './messages.js';
import { relayOptionsOf } from './relay-options.js';

const operations = new Map<number, AbortController>();
const sessions = new Map<number, Requester>();
let adopt: (core: Promise<Core>) => void;
/** Calls may come before `load`. */
const loading = new Promise<Core>((resolve) => (adopt = resolve));

async function abortable<T>(id: number, run: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const controller = new AbortController();
  operations.set(id, controller);
  try {
    return await run(controller.signal);
  } finally {
    operations.delete(id);
  }
}

function openSession(sessionId: number): Requester {
  const session = sessions.get(sessionId);
  if (!session) throw new McTinyError('CLOSED', 'The session is closed.');
  return session;
}

function relayRoutes(plan: Plan): OpenRoutes {
  const options = relayOptionsOf(plan);
  return (address, listener, signal) =>
    isRelay(address)
      ? RelayRoute.open(address, options, listener, signal)
      : Promise.reject(
          invalidArgument(`A browser cannot reach ${nameOf(address)}. Give the URL of a relay.`),
        );
}

/** The secret half is in the other worker, and the page has it wiped. */
async function oneTimeKeyOf(id: number): Promise<OneTimeKey> {
  return {
    ...(await page.call('publicKeyOf', id)),
    decapsulate: (ciphertext) => page.call('decapsulateFor', id, copyOf(ciphertext)),
    wipe: () => undefined,
  };
}

const methods: WorkerMethods = {
  ...keyMethods(() => loading),

  async load(modules) {
    adopt(
      WasmEngine.instantiate(modules).then(
        (engine) => new Core(engine),
        (cause: unknown) =>
          Promise.reject(loadError(`WebAssembly in the worker ${location.href}`, cause)),
      ),
    );
    await loading;
  },

  establish: (id, plan, serverKey, reportProgress) =>
    abortable(id, async (signal) => {
      const { outcome, requester } = await runExchange(
        await loading,
        {
          plan,
          serverKey,
          signal,
          oneTimeKey: oneTimeKeyOf(id),
          onProgress: reportProgress
            ? (progress) => {
                page.notify('progress', id, progress);
              }
            : undefined,
        },
        relayRoutes(plan),
      );
      sessions.set(id, requester);
      return outcome;
    }),

  request: (id, sessionId, payload, terms) =>
    abortable(id, (signal) => {
      const session = sessions.get(sessionId);
      if (session) return session.request(payload, terms, signal);
      wipe(payload);
      throw new McTinyError('CLOSED', 'The session is closed.');
    }),

  createOpening: async (sessionId) => openSession(sessionId).createOpening(),

  async resume(id, inputs) {
    const resumed = runResumption(await loading, inputs, relayRoutes(inputs.plan));
    if (!resumed) return undefined;
    const { requester, ...rest } = resumed;
    sessions.set(id, requester);
    return rest;
  },

  ping(sessionId) {
    sessions.get(sessionId)?.ping();
  },

  abandon(sessionId) {
    sessions.get(sessionId)?.abandon();
  },

  changeOfSilence: async (sessionId, known) => sessions.get(sessionId)?.changeOfSilence(known),

  save: async (sessionId, ...about) => openSession(sessionId).save(...about),

  renewAfterOpening(sessionId, renewal) {
    sessions.get(sessionId)?.renewAfterOpening(renewal);
    wipe(renewal);
  },

  abort(id) {
    operations.get(id)?.abort();
  },

  close(sessionId) {
    sessions.get(sessionId)?.close();
    sessions.delete(sessionId);
  },
};

const page = new Rpc<PageMethods>(portOf(self as unknown as Worker), methods);
