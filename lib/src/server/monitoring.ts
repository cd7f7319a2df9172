// What an operator sees of a running server.
import type { Core } from '../engine/core.js';
import type { Authoriser } from './authoriser.js';
import type { KeySource } from './keys/key-source.js';
import type { KeyWatch } from './keys/key-watch.js';
import type { Loop } from './loop.js';
import type { RequestRunner } from './request-runner.js';
import type { StreamListener } from './stream-listener.js';
import type { IdentityUse, Server, ServerStats } from './types.js';

interface Parts {
  core: Core;
  loop: Loop;
  keys: KeySource;
  watch: KeyWatch;
  /** Undefined without a list of `clients`. */
  authoriser: Authoriser | undefined;
  requests: RequestRunner;
  streams: StreamListener | undefined;
  isServing(): boolean;
}

/** Anyone may read it, so it names no path. `onError` hears the details. */
function illness(parts: Parts): string | undefined {
  if (!parts.isServing()) return 'closing';
  if (parts.authoriser?.isHealthy === false) return 'the list of clients is bad, and admits nobody';
  return parts.keys.problem ?? parts.watch.problem;
}

function statsOf(parts: Parts): ServerStats {
  const { core, loop, keys, authoriser, requests, streams } = parts;
  const { answered, dropped, identities, cookieKeyAgeMs, ...status } = loop.stats();
  const identityUse: ServerStats['identityUse'] = status.identityUse;
  for (const [fingerprint, use] of Object.entries(identityUse))
    if (streams?.acceptor) use.streams = streams.acceptor.streamsUnder(fingerprint);
  return {
    answered,
    dropped,
    healthy: illness(parts) === undefined,
    identities,
    identityUse,
    cookieKeyAgeMs,
    cookieKeySlot: status.cookieKeyMinute % core.sizes.ringSlots,
    ...(keys.stateDir === undefined
      ? { keyStore: keys.storeStats }
      : { stateDirectoryOk: status.stateDirectoryOk }),
    ...(authoriser && { clientListOk: authoriser.problem === undefined }),
    ...(status.files && { files: status.files }),
    requests: requests.stats(),
    streams: streams?.acceptor?.stats(),
  };
}

const sample = (value: number | boolean | undefined): string[] =>
  value === undefined ? [] : [` ${Number(value)}`];

function family(name: string, type: string, help: string, samples: string[]): string {
  const lines = samples.map((each) => `${name}${each}\n`).join('');
  return lines && `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${lines}`;
}

function counters(name: string, help: string, label: string, counts: object = {}): string {
  const samples = Object.entries(counts).map(
    ([key, count]) => `{${label}="${key.toLowerCase()}"} ${count}`,
  );
  return family(`mctiny_${name}_total`, 'counter', help, samples);
}

function gauge(name: string, help: string, value: number | boolean | undefined): string {
  return family(`mctiny_${name}`, 'gauge', help, sample(value));
}

/** In Prometheus's text format, under mctiny-server's names. */
function metricsText(stats: ServerStats): string {
  const { keyStore, requests, streams, files } = stats;
  const { table } = requests;
  const ageSeconds = Math.floor(stats.cookieKeyAgeMs / 1000);
  const byIdentity = (figure: keyof IdentityUse): string[] =>
    Object.entries(stats.identityUse).flatMap(([fingerprint, use]) =>
      sample(use[figure]).map((value) => `{fingerprint="${fingerprint}"}${value}`),
    );
  return [
    counters('answered', 'Queries answered.', 'phase', stats.answered),
    counters('dropped', 'Datagrams that got no reply.', 'reason', stats.dropped),
    gauge('pending_requests', 'Requests that await their handler.', requests.pending),
    counters('requests_refused', 'Requests turned away.', 'reason', requests.refused),
    gauge('remembered_requests', 'Requests remembered, so that none runs twice.', table?.size),
    gauge('remembered_requests_limit', 'How many can be remembered.', table?.limit),
    counters('duplicate_requests', 'Copies that were not run.', 'outcome', table?.duplicates),
    counters('streams_refused', 'Streams turned away or ended.', 'reason', streams?.refused),
    family('mctiny_streams_opened_total', 'counter', 'Streams opened.', sample(streams?.opened)),
    gauge('streams', 'Open streams.', streams?.open),
    gauge('detached_streams', 'Open streams that await a new carrier.', streams?.detached),
    family(
      'mctiny_file_bytes_total',
      'counter',
      'Bytes sent for downloads.',
      sample(files?.sentBytes),
    ),
    counters('file_queries', 'Look-ups, and reads with a valid token.', 'outcome', files?.queries),
    gauge('cookie_key_age_seconds', 'Age of the latest cookie key.', ageSeconds),
    gauge('cookie_key_slot', 'Slot of the latest cookie key.', stats.cookieKeySlot),
    gauge('identities', 'Identities being served.', stats.identities),
    family('mctiny_identity_hellos_total', 'counter', 'Exchanges begun.', byIdentity('hellos')),
    family(
      'mctiny_identity_exchanges_total',
      'counter',
      'Hybrid exchanges finished.',
      byIdentity('exchanges'),
    ),
    family('mctiny_identity_streams', 'gauge', 'Open streams.', byIdentity('streams')),
    gauge(
      'state_directory_ok',
      'Whether the state directory could last be read and written.',
      stats.stateDirectoryOk,
    ),
    gauge('client_list_ok', 'Whether the list of clients is in order.', stats.clientListOk),
    gauge('healthy', 'Whether the health check passes.', stats.healthy),
    gauge('key_store_ok', 'Whether the store of cookie keys was last in order.', keyStore?.ok),
    counters('key_store_faults', 'Times that trouble with it began.', 'reason', keyStore?.faults),
    family(
      'process_resident_memory_bytes',
      'gauge',
      'Resident memory size in bytes.',
      sample(process.memoryUsage.rss()),
    ),
  ].join('');
}

export function monitoring(parts: Parts): Pick<Server, 'stats' | 'metrics' | 'healthz'> {
  return {
    stats: () => statsOf(parts),
    metrics: () => metricsText(statsOf(parts)),
    healthz(_request, response) {
      const cause = illness(parts);
      const ok = parts.authoriser?.problem ? 'ok, but the list of clients has a bad entry' : 'ok';
      const headers = { 'content-type': 'text/plain', 'cache-control': 'no-store' };
      response.writeHead(cause ? 503 : 200, headers);
      response.end(`${cause ?? ok}\n`);
    },
  };
}
