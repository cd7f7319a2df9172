// `serve` puts its parts together: a loop for packets and keys, and what handles requests.
import cluster from 'node:cluster';
import { lookup } from 'node:dns/promises';
import type { Core } from '../engine/core.js';
import type { ServiceSettings } from '../engine/service.js';
import { loadCore } from '../node/engines.js';
import { nextTick } from '../node/surroundings.js';
import { performance } from '../shared/clock.js';
import { invalidArgument } from '../shared/errors.js';
import { MAX_TIMEOUT_MS, number, type OptionTable, readOptions } from '../shared/options.js';
import { AuditTrail } from './audit.js';
import { Authoriser } from './authoriser.js';
import { emitWarning, type ListenAddress, listenFailed, type Report } from './errors.js';
import { fileAuthoriser } from './file-authoriser.js';
import { KeySource } from './keys/key-source.js';
import { KeyWatch } from './keys/key-watch.js';
import { type Loop, type LoopEvents, startNativeLoop } from './loop.js';
import { monitoring } from './monitoring.js';
import { readServeOptions, type ServeSettings } from './options.js';
import { RequestRunner } from './request-runner.js';
import { objectionOf } from './services.js';
import { acceptingAll, type ArrivalHandler, StreamListener } from './stream-listener.js';
import { openedTicket, ticketArgument } from './tickets.js';
import type { CloseOptions, IdentityServeOptions, ServeOptions, Server } from './types.js';
import { startWasmLoop } from './wasm-loop.js';
import { prepareMount } from './websocket/mount.js';

const CLOSE_OPTIONS = { drainMs: number(0, MAX_TIMEOUT_MS, 0) } satisfies OptionTable<CloseOptions>;
const WARNING_INTERVAL_MS = 1000;

/** At most one a second, since any client can make a handler fail. */
function rareWarnings(): Report {
  let warnedAt = -Infinity;
  return (error) => {
    if (performance.now() - warnedAt < WARNING_INTERVAL_MS) return;
    warnedAt = performance.now();
    emitWarning(error);
  };
}

/** It calls the listener on a later tick, so that one that throws cannot break the server. */
function reporter(onError: Report): Report {
  return (error) => {
    nextTick(onError, error);
  };
}

async function resolved(wanted: ListenAddress): Promise<ListenAddress> {
  const { address } = await lookup(wanted.host).catch((cause: unknown) => {
    throw listenFailed(wanted, cause);
  });
  return { host: address, port: wanted.port };
}

function reasonToShare(takesExchanges: boolean, sharesPort: boolean): string | undefined {
  if (!takesExchanges) return 'with udp: false and no httpServer it takes no exchange itself';
  return sharesPort ? 'it is a cluster worker, so others get some of its packets' : undefined;
}

export async function serve(given: ServeOptions | IdentityServeOptions): Promise<Server> {
  const settings = readServeOptions(given);
  if (settings.services && !settings.onStream)
    throw invalidArgument('services has no effect without onStream.');
  return serveWith(settings, settings.onStream && acceptingAll(settings.onStream));
}

export async function serveWith(
  settings: ServeSettings,
  onArrival?: ArrivalHandler,
): Promise<Server> {
  const core = await loadCore(settings.engine);
  const keys = new KeySource(core, settings);
  try {
    return await start(core, settings, keys, onArrival);
  } catch (error) {
    keys.close();
    throw error;
  }
}

async function start(
  core: Core,
  settings: ServeSettings,
  keys: KeySource,
  onArrival: ArrivalHandler | undefined,
): Promise<Server> {
  const { stateDir, isSupplied } = keys;
  const { udp, requireHybrid, onError, onEvent, files: store, maxFileRate: maxRate } = settings;
  const authorises = settings.clients !== undefined || onEvent !== undefined;
  const wanted = { host: settings.host, port: settings.port ?? 0 };
  const report = reporter(onError ?? rareWarnings());
  const warn = reporter(onError ?? emitWarning);
  const mount = await prepareMount(settings, stateDir);
  const authoriser = await Authoriser.open(settings.clients, warn);
  const audit = onEvent && new AuditTrail(onEvent, report);
  const requests = new RequestRunner(core, settings, authoriser, report, audit);
  const authoriseFiles = fileAuthoriser(core, authoriser, report, audit);
  const streams = onArrival && new StreamListener(onArrival, settings, report);
  // A mount without UDP uses no port of its own, unless it names one.
  const tcp = udp || !mount || settings.port !== undefined ? streams : undefined;
  const local = udp || tcp ? await resolved(wanted) : wanted;
  const shared = cluster.isWorker && local.port !== 0;

  const needs = {
    runsOnce: !settings.replayable,
    reasonToShare: reasonToShare(udp || !!mount, shared || (cluster.isWorker && !!mount)),
  };

  let closing: Promise<void> | undefined;
  async function stop(drainMs: number): Promise<void> {
    await Promise.all([requests.close(drainMs), streams?.close(drainMs)]);
    authoriser.stop();
    audit?.flush();
    watch.stop();
    keys.close();
    await loop.close().finally(() => mount?.stop());
  }
  // A server that has died must not look alive, so without a listener this ends the process.
  const fail = reporter((error) => {
    closing ??= stop(0);
    if (!onError) throw error;
    onError(error);
  });

  const events: LoopEvents = {
    request(request, reply) {
      if (request.isForFiles) authoriseFiles(request, reply);
      else requests.accept(request, reply);
    },
    reply: (channel, datagram) => mount?.reply(channel, datagram),
    warn,
    fail,
  };
  const startOn = (port: number): Promise<Loop> => {
    const service: ServiceSettings = {
      stateDir,
      isSupplied,
      runsOnce: needs.runsOnce,
      requireHybrid,
      udp: udp ? { host: local.host, port, shared } : undefined,
      hasChannels: mount !== undefined,
      files: store === undefined ? undefined : { store, maxRate, authorises },
    };
    return (core.engine.name === 'native' ? startNativeLoop : startWasmLoop)(core, service, events);
  };
  const loop = await (tcp?.listenBeside(local, startOn) ?? startOn(local.port));
  const watch = new KeyWatch(core, loop, streams, keys, warn);
  await keys.start(loop, needs, warn).catch(async (error: unknown) => {
    await (closing ??= stop(0));
    throw error;
  });
  authoriser.start(report);
  requests.start(() => loop.stats().cookieKeyMinute);
  streams?.start(core, {
    authoriser,
    requireHybrid,
    objection: objectionOf.bind(undefined, settings.services),
    audit: (type, visitor, reason) => audit?.stream(type, visitor, reason),
    withRing: (use) => watch.withKeys((view) => use(view.bytes)),
  });
  mount?.start({
    maxDatagram: core.sizes.datagram,
    query: loop.query.bind(loop),
    acceptCarrier: streams?.acceptor?.accept.bind(streams.acceptor),
  });

  const close: Server['close'] = async (given) => {
    const { drainMs } = readOptions(CLOSE_OPTIONS, given);
    await (closing ??= stop(drainMs));
  };
  const isListed = ['string', 'object'].includes(typeof settings.clients);
  return {
    ...(loop.address ?? streams?.address ?? wanted),
    engine: core.engine.name,
    ...monitoring({
      core,
      loop,
      keys,
      watch,
      authoriser: isListed ? authoriser : undefined,
      requests,
      streams,
      isServing: () => !closing,
    }),
    async openTicket(ticket) {
      const copy = ticketArgument(core, ticket);
      const contents = watch.withKeys((view) => view.openTicket(copy, requireHybrid));
      return openedTicket(core, authoriser, contents);
    },
    close,
    [Symbol.asyncDispose]: () => close(),
  };
}
