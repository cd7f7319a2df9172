// `offer`: publishes services through an `expose`, from a machine that accepts no connections.
import { createClient } from '../index.js';
import { AuditTrail } from '../server/audit.js';
import { Offer, type OfferHost } from '../tunnel/offer.js';
import type { Target } from '../tunnel/places.js';
import type { Command } from './command.js';
import { type Daemon, runDaemon } from './daemon.js';
import { type Schema, Settings } from './settings.js';
import {
  CLIENT_HELP,
  CLIENT_KINDS,
  DAEMON_HELP,
  readClient,
  readTargets,
} from './tunnel-settings.js';

const SCHEMA: Schema = {
  kinds: { ...CLIENT_KINDS, service: 'named', 'proxy-protocol': 'many', json: 'flag' },
  positional: ['key', 'address'],
  live: ['service', 'proxy-protocol'],
};

type Plan = Map<string, Target>;

function readOffers(settings: Settings): Plan {
  const targets = readTargets(settings);
  if (targets.size === 0) throw settings.error('Say what to offer: --service NAME=TARGET.');
  if (!settings.get('client-key'))
    throw settings.error(
      'It needs --client-key, since a hub takes offers only from listed clients.',
    );
  return targets;
}

function start(host: OfferHost): Daemon<Plan> {
  const offers = new Map<string, Offer>();
  const apply = (targets: Plan): void => {
    for (const [service, offer] of offers) {
      if (targets.has(service)) continue;
      offer.withdraw();
      offers.delete(service);
    }
    host.splicer.resetAll(new Set(targets.keys()));
    for (const [service, target] of targets) {
      const known = offers.get(service);
      if (known) known.target = target;
      else offers.set(service, new Offer(host, service, target));
    }
  };
  const close = (): void => {
    apply(new Map());
    host.client.close();
    host.audit.flush();
  };
  return { apply, close };
}

export const offer: Command = {
  synopsis: 'KEY ADDRESS...',
  summary: 'Publish services from behind NAT, through mctiny expose',
  options: [
    '--service NAME=TARGET    a service to offer; TARGET is [HOST:]PORT or a path',
    "--proxy-protocol NAME    tell that service's target who calls, or * for all targets",
    ...CLIENT_HELP,
    ...DAEMON_HELP,
  ],
  async run(args) {
    const settings = await Settings.read(SCHEMA, args);
    const hub = await readClient(settings);
    return runDaemon(settings, {
      plan: readOffers,
      start: (log, splicer) =>
        start({
          client: createClient(...hub),
          splicer,
          audit: new AuditTrail(log.audit, log.problem),
          offering(service) {
            log.announce({ service }, `Offering ${service}. Ctrl-C stops it.`);
          },
        }),
    });
  },
};
