// `serve` puts its parts together: a backend for packets and keys, and what handles requests.
import cluster from 'node:cluster';
import { lookup } from 'node:dns/promises';
import type { Core } from '../engine/core.js';
import { prepareMount } from '../mount/mount.js';
import { loadCore } from '../node/engines.js';
import { nextTick } from '../node/surroundings.js';
import {
  engineArgument,
  flagArgument,
  functionArgument,
  integerArgument,
  numberArgument,
} from '../shared/arguments.js';
import { performance } from '../shared/clock.js';
import { invalidArgument } from '../shared/errors.js';
import {
  type Backend,
  type BackendEvents,
  type BackendSettings,
  type Endpoint,
  listenFailed,
} from './backend.js';
import { Gate } from './gate.js';
import { KeySource } from './key-source.js';
import { KeyWatch } from './key-watch.js';
import { monitoring } from './monitoring.js';
import { startNativeBackend } from './native-backend.js';
import { closeOptions, serveOptions } from './option-names.js';
import { Requests } from './requests.js';
import { ticketOpener } from './state.js';
import { Streams } from './streams.js';
import type { IdentityServeOptions, ServeOptions, Server } from './types.js';
import { emitWarning } from './warnings.js';
import { startWasmBackend } from './wasm-backend.js';

const WARNING_INTERVAL_MS = 1000;

/** At most one a second, since any client can make a handler fail. */
function rareWarnings(): (error: unknown) => void {
  let warnedAt = -Infinity;
  return (error) => {
    if (performance.now() - warnedAt < WARNING_INTERVAL_MS) return;
    warnedAt = performance.now();
    emitWarning(error);
  };
}

/** It calls the listener on a later tick, so that one that throws cannot break the server. */
function reporter(onError: (error: unknown) => void): (error: unknown) => void {
  return (error) => {
    nextTick(onError, error);
  };
}

function endpointArgument(options: ServeOptions): Endpoint {
  const host: unknown = options.host ?? '127.0.0.1';
  if (typeof host !== 'string' || host === '')
    throw invalidArgument('host must be a name or an address.');
  return { host, port: integerArgument('port', options.port ?? 0, 0, 65_535) };
}

async function resolved(wanted: Endpoint): Promise<Endpoint> {
  const { address } = await lookup(wanted.host).catch((cause: unknown) => {
    throw listenFailed(wanted, cause);
  });
  return { host: address, port: wanted.port };
}

function reasonToShare(takesExchanges: boolean, sharesPort: boolean): string | undefined {
  if (!takesExchanges) return 'with udp: false and no httpServer it takes no exchange itself';
  return sharesPort ? 'it is a cluster worker, so others get some of its packets' : undefined;
}

/** Answers exchanges and requests on a thread of its own, and rotates the cookie keys. */
export async function serve(given: ServeOptions | IdentityServeOptions): Promise<Server> {
  const options = serveOptions(given);
  const core = await loadCore(engineArgument(options.engine));
  const keys = new KeySource(core, options);
  try {
    return await start(core, options as ServeOptions, keys);
  } catch (error) {
    await keys.close();
    throw error;
  }
}

async function start(core: Core, options: ServeOptions, keys: KeySource): Promise<Server> {
  const { stateDir, isSupplied } = keys;
  const endpoint = endpointArgument(options);
  const onError = functionArgument('onError', options.onError);
  const report = reporter(onError ?? rareWarnings());
  const warn = reporter(onError ?? emitWarning);
  const mount = await prepareMount(options, stateDir);
  const gate = await Gate.open(options.clients, warn);
  // An echo is safe to repeat.
  const replayable = flagArgument('replayable', options.replayable, !options.onRequest);
  const requests = new Requests(core, { ...options, replayable }, gate, report);
  const streams = Streams.prepare(options, report);
  const requireHybrid = flagArgument('requireHybrid', options.requireHybrid, true);
  const udp = flagArgument('udp', options.udp, true);
  // A mount without UDP uses no port of its own, unless it names one.
  const tcp = udp || !mount || options.port !== undefined ? streams : undefined;
  const local = udp || tcp ? await resolved(endpoint) : endpoint;
  const shared = cluster.isWorker && local.port !== 0;

  const needs = {
    runsOnce: !replayable,
    reasonToShare: reasonToShare(udp || !!mount, shared || (cluster.isWorker && !!mount)),
  };

  let closing: Promise<void> | undefined;
  async function stop(drainMs: number): Promise<void> {
    await Promise.all([requests.close(drainMs), streams?.close(drainMs)]);
    gate.stop();
    watch.stop();
    await keys.close();
    await backend.close().finally(() => mount?.stop());
  }
  // A server that has died must not look alive, so without a listener this ends the process.
  const fail = reporter((error) => {
    closing ??= stop(0);
    if (!onError) throw error;
    onError(error);
  });

  const events: BackendEvents = { request: requests.accept.bind(requests), warn, fail };
  const startOn = (port: number): Promise<Backend> => {
    const settings: BackendSettings = {
      stateDir,
      isSupplied,
      runsOnce: needs.runsOnce,
      requireHybrid,
      udp: udp ? { host: local.host, port, shared } : undefined,
      channels: mount !== undefined,
    };
    const startBackend = core.engine.name === 'native' ? startNativeBackend : startWasmBackend;
    return startBackend(core, settings, events);
  };
  const backend = await (tcp?.listenBeside(local, startOn) ?? startOn(local.port));
  const watch = new KeyWatch(core, backend, streams, keys, warn);
  await keys.start(backend, needs, warn).catch(async (error: unknown) => {
    await (closing ??= stop(0));
    throw error;
  });
  gate.start(report);
  requests.start(() => backend.stats().cookieKeyMinute);
  streams?.start(core, { gate, requireHybrid, withRing: watch.withRing });
  mount?.start({
    maxDatagram: core.sizes.datagram,
    openChannel: backend.openChannel.bind(backend),
    acceptCarrier: streams?.acceptor?.accept.bind(streams.acceptor),
  });

  const close: Server['close'] = async (given) => {
    const drainMs = numberArgument('drainMs', closeOptions(given).drainMs ?? 0, 0, 2 ** 31 - 1);
    await (closing ??= stop(drainMs));
  };
  const listed = ['string', 'object'].includes(typeof options.clients) ? gate : undefined;
  return {
    ...(backend.address ?? streams?.address ?? endpoint),
    engine: core.engine.name,
    ...monitoring({
      core,
      backend,
      keys,
      watch,
      gate: listed,
      requests,
      streams,
      isServing: () => !closing,
    }),
    openTicket: ticketOpener(core, watch, gate, requireHybrid),
    close,
    [Symbol.asyncDispose]: () => close(),
  };
}
