// Makes a session: by an exchange, once its turn comes, or from the bytes that another one saved.
import type { Core } from '../engine/core.js';
import { Handshake, type HandshakeOptions } from '../engine/handshake.js';
import { SessionState } from '../engine/session.js';
import { type Bytes, fromHex } from '../shared/bytes.js';
import { performance } from '../shared/clock.js';
import { diagnose } from '../shared/diagnostics.js';
import { abortError, hasCode, invalidArgument, McTinyError } from '../shared/errors.js';
import { Semaphore, withDeadline } from '../shared/waiting.js';
import { isRelay } from '../transport/route.js';
import type { RouteSet } from '../transport/route-set.js';
import { SecretClientKey } from './client-key.js';
import { Exchange, type Reconnection } from './exchange.js';
import { KeyRace } from './key-race.js';
import { discard, OneTimeKeyPool } from './one-time-keys.js';
import { networkOf, type Platform } from './platform.js';
import { LoadedKey, serverKeysArgument } from './server-key.js';
import { LiveSession } from './session.js';
import type { ConnectSettings } from './settings.js';
import { Silence } from './silence.js';
import type { Stats } from './types.js';

/** At a second each, as on a long path, this many keep a processor busy making their keys. */
const EXCHANGES_PER_SERVER = 32;
/** More than one server's share, so that a dead one does not hold up the others. */
const EXCHANGES = 96;
/** A timeout names the queue if this much of the time went there. */
const NOTABLE_SHARE = 0.1;

const everyServer = new Semaphore(EXCHANGES);
const servers = new Map<string, Semaphore>();

function timeoutInQueue(message: string, waitedMs: number): McTinyError {
  return new McTinyError(
    'TIMEOUT',
    `${message} It waited ${Math.round(waitedMs)} ms in the queue behind other calls of connect(), ` +
      `of which ${EXCHANGES_PER_SERVER} run at once for a server. Start fewer, or raise timeoutMs.`,
    { reason: 'QUEUED' },
  );
}

/** An exchange holds two megabytes and a socket, so a crowd of them waits before it takes either. */
async function inTurn<T>(
  { addresses, signal, timeoutMs }: ConnectSettings,
  startedAt: number,
  exchange: () => Promise<T>,
): Promise<T> {
  const name = addresses.join(' ');
  const server = servers.get(name) ?? new Semaphore(EXCHANGES_PER_SERVER);
  servers.set(name, server);
  const queued = !server.hasRoom || !everyServer.hasRoom;
  let waitedMs: number | undefined;
  const start = (): Promise<T> => {
    waitedMs = queued ? performance.now() - startedAt : 0;
    return exchange();
  };
  try {
    return await withDeadline(startedAt + timeoutMs - performance.now(), [signal], (waiting) =>
      server.run(() => everyServer.run(start, waiting), waiting),
    );
  } catch (error) {
    if (waitedMs === undefined) {
      if (signal?.aborted) throw abortError(signal);
      throw timeoutInQueue(`Timed out after ${timeoutMs} ms.`, timeoutMs);
    }
    if (!hasCode(error, 'TIMEOUT') || waitedMs < NOTABLE_SHARE * timeoutMs) throw error;
    throw timeoutInQueue(error.message, waitedMs);
  } finally {
    if (server.idle && servers.get(name) === server) servers.delete(name);
  }
}

/** Lends what starts a handshake, or resumes a session. */
function withHandshakeOptions<T>(
  core: Core,
  settings: ConnectSettings,
  { routeCount, relayRoutes }: RouteSet,
  use: (seed: Bytes, options: HandshakeOptions) => T,
): T {
  const clientKey = settings.clientKey && SecretClientKey.structOf(settings.clientKey);
  return core.withSeed((seed) =>
    use(seed, { mode: settings.mode, clientKey, routeCount, relayRoutes }),
  );
}

export async function connect(
  platform: Platform,
  settings: ConnectSettings,
  reconnection?: Reconnection,
): Promise<LiveSession> {
  const startedAt = performance.now();
  const core = await platform.loadCore(settings.engine);
  if (settings.addresses.length > core.sizes.routes)
    throw invalidArgument(`connect() takes at most ${core.sizes.routes} addresses.`);

  return inTurn(settings, startedAt, async () => {
    const serverKeys = serverKeysArgument(core, settings);
    const network = networkOf(platform, core, settings);
    const keygen = new AbortController();
    const oneTimeKey = settings.keyPool
      ? OneTimeKeyPool.take(settings.keyPool)
      : platform.orderKey(core, keygen.signal);
    const start = (key: LoadedKey): Handshake =>
      withHandshakeOptions(
        core,
        settings,
        network.routes,
        (seed, options) => new Handshake(core, LoadedKey.structOf(key), seed, options),
      );
    const server = settings.serverName;
    diagnose('exchange', { type: 'started', server });
    let race: KeyRace | undefined;
    try {
      race = new KeyRace(serverKeys, start, settings.timeoutMs);
      const inputs = { settings, network, oneTimeKey, startedAt, reconnection };
      const session = await new Exchange(core, race, inputs).run();
      const { serverFingerprint, stats } = session;
      diagnose('exchange', {
        type: 'finished',
        server,
        serverFingerprint,
        durationMs: stats.totalMs,
      });
      return session;
    } catch (error) {
      const durationMs = performance.now() - startedAt;
      diagnose('exchange', { type: 'failed', server, durationMs, error });
      throw error;
    } finally {
      race?.free();
      keygen.abort();
      discard(oneTimeKey);
    }
  });
}

/** Nothing if the bytes are damaged, or belong to another server, client or mode. */
export function resume(
  platform: Platform,
  core: Core,
  settings: ConnectSettings,
  saved: Bytes,
  serverFingerprint: string,
): LiveSession | undefined {
  const network = networkOf(platform, core, settings);
  return withHandshakeOptions(core, settings, network.routes, (seed, options) => {
    const state = new SessionState(core);
    const dates = state.resume(saved, fromHex(serverFingerprint), seed, options);
    if (!dates) {
      state.free();
      return undefined;
    }
    const { addresses, relayTransport = 'websocket', serverName } = settings;
    const stats: Stats = {
      ...{ packetsSent: 0, packetsReceived: 0, bytesSent: 0, bytesReceived: 0, retransmissions: 0 },
      ...{ keygenMs: 0, exchangeMs: 0, totalMs: 0, engine: core.engine.name },
      transport: addresses.every(isRelay) ? relayTransport : 'udp',
    };
    const silence = new Silence(serverName, dates);
    const session = new LiveSession(core, state, network, silence, stats, serverFingerprint);
    network.routes.open();
    diagnose('exchange', { type: 'resumed', server: serverName, serverFingerprint });
    return session;
  });
}
