// `expose`: the server's end of a tunnel, and the hub for `offer`.
import { createServer } from 'node:http';
import { Authoriser } from '../server/authoriser.js';
import { namesInClientFile } from '../server/clients.js';
import { currentIdentity, type ServeOptions } from '../server/index.js';
import { readServeOptions } from '../server/options.js';
import { serveWith } from '../server/serve.js';
import { trustedProxies } from '../server/websocket/connection-policy.js';
import { ignore } from '../shared/waiting.js';
import { type Exposed, Exposer } from '../tunnel/exposer.js';
import { formatPlace, type HostPort, listen } from '../tunnel/places.js';
import type { Splicer } from '../tunnel/splice.js';
import type { Command } from './command.js';
import { type Daemon, runDaemon } from './daemon.js';
import type { Log } from './log.js';
import { type Given, type Schema, Settings } from './settings.js';
import { DAEMON_HELP, hostPortIn, readTargets, serviceNameIn } from './tunnel-settings.js';

const DEFAULT_LISTENER = { host: '127.0.0.1', port: 4433 };
const PATH = '/mctiny';
/** Each stream takes a connection, so these match the limits on streams. */
const WEBSOCKET_LIMITS = { maxConnections: 10_000, maxConnectionsPerAddress: 1000 };

const SCHEMA: Schema = {
  kinds: {
    dir: 'one',
    target: 'one',
    clients: 'one',
    anyone: 'flag',
    service: 'named',
    allow: 'lists',
    'offered-by': 'lists',
    'proxy-protocol': 'many',
    listen: 'one',
    websocket: 'one',
    'trusted-proxy': 'many',
    json: 'flag',
  },
  positional: ['dir', 'target'],
  live: ['target', 'service', 'allow', 'offered-by', 'proxy-protocol'],
};

type Plan = Map<string, Exposed>;

function clientsIn(settings: Settings, given: Given): string[] {
  if (settings.get('anyone') && given.texts.some((name) => name !== '*'))
    throw given.error(`${given.label} names clients, and only a clients file gives them names.`);
  // The log repeats a name that the clients file lacks.
  if (given.texts.some((name) => name.includes('mctiny-client-secret-')))
    throw given.error(`${given.label} has a secret key, where a client's name belongs.`);
  return given.texts;
}

function readServices(settings: Settings): Plan {
  const services: Plan = new Map();
  for (const [name, target] of readTargets(settings, settings.get('target')))
    services.set(name, { target, allow: name === '' ? ['*'] : [] });
  for (const given of settings.all('offered-by')) {
    const service = services.get(serviceNameIn(given)) ?? { offeredBy: [], allow: [] };
    if ('target' in service) throw given.error(`${given.label} has a target here already.`);
    // Whoever offers a service reads what its callers send.
    if (given.texts.includes('*')) throw given.error(`${given.label} must name clients, not *.`);
    services.set(given.name, {
      ...service,
      offeredBy: [...service.offeredBy, ...clientsIn(settings, given)],
    });
  }
  for (const given of settings.all('allow')) {
    const service = services.get(serviceNameIn(given));
    if (!service) throw given.error(`${given.label} is for a service that is not there.`);
    service.allow.push(...clientsIn(settings, given));
  }
  if (services.size > 0) return services;
  throw settings.error('Say what to expose: a target, --service or --offered-by.');
}

interface Front {
  options: ServeOptions;
  websocket: HostPort | undefined;
}

/** The settings that last until a restart. */
function readFront(settings: Settings): Front {
  const stateDir = settings.required('dir').path();
  const [clients, local, websocket, proxies] = [
    'clients',
    'listen',
    'websocket',
    'trusted-proxy',
  ].map((name) => settings.get(name));
  if (!clients === !settings.get('anyone'))
    throw settings.error('Say who may connect: either --clients FILE or --anyone.');
  if (proxies && !websocket)
    throw proxies.error(`${proxies.label} has no effect without websocket.`);
  proxies?.check(() => trustedProxies(proxies.texts, proxies.label));
  const options = {
    stateDir,
    ...(clients && { clients: clients.path() }),
    ...(local ? hostPortIn(local) : websocket ? { udp: false } : DEFAULT_LISTENER),
    ...(websocket && { trustedProxies: proxies?.texts, webSocketLimits: WEBSOCKET_LIMITS }),
  };
  return { options, websocket: websocket && hostPortIn(websocket) };
}

function describe([name, service]: [string, Exposed]): string {
  return name === '' && 'target' in service ? formatPlace(service.target.place) : name;
}

/** These are no faults, since a client may be listed later. */
async function warnOfIdleRules(services: Plan, clients: unknown, log: Log): Promise<void> {
  const named = new Set<string>();
  for (const [service, rules] of services) {
    if (rules.allow.length === 0)
      log.write('warning', { service, message: 'Nobody is allowed to use it.' });
    for (const name of [...rules.allow, ...('offeredBy' in rules ? rules.offeredBy : [])])
      if (name !== '*') named.add(name);
  }
  const listed = typeof clients === 'string' && (await namesInClientFile(clients));
  const message = 'allow or offered-by has this name, and the clients file does not.';
  for (const client of named)
    if (listed && !listed.has(client)) log.write('warning', { client, message });
}

async function start(front: Front, log: Log, splicer: Splicer, first: Plan): Promise<Daemon<Plan>> {
  const exposer = new Exposer(splicer);
  exposer.configure(first);
  const httpServer = createServer((_, response) => response.writeHead(404).end());
  const options = {
    ...front.options,
    ...(front.websocket && { httpServer, path: PATH }),
    services: exposer.rules,
    onEvent: log.audit,
    onError: log.problem,
  };
  const server = await serveWith(readServeOptions(options), exposer.handle);
  const close = async (): Promise<void> => {
    await server.close();
    httpServer.close().closeAllConnections();
  };
  const mounted =
    front.websocket &&
    (await listen(httpServer, front.websocket).catch(async (error: unknown) => {
      await close();
      throw error;
    }));
  httpServer.on('error', log.problem);

  const direct = options.udp === false ? undefined : { host: server.host, port: server.port };
  const url = mounted && `ws://${formatPlace(mounted)}${PATH}`;
  const places = [direct && formatPlace(direct), url].filter(Boolean).join(' and ');
  log.announce(
    { ...(direct ?? mounted), url },
    `Listening on ${places}, for ${[...first].map(describe).join(', ')}. Ctrl-C stops it.`,
  );
  return {
    apply(services) {
      exposer.configure(services);
      return warnOfIdleRules(services, options.clients, log);
    },
    close,
  };
}

export const expose: Command = {
  synopsis: 'DIR [TARGET]',
  summary: 'Take streams to TCP servers and Unix sockets, or to mctiny offer',
  options: [
    'A TARGET is [HOST:]PORT or a path. The one after DIR gets streams that name no service.',
    '--clients FILE           who may connect; changes take effect within seconds',
    "--anyone                 or admit everyone who has the server's public key",
    '--service NAME=TARGET    a named service',
    '--offered-by NAME=CLIENT a service that this client brings, with mctiny offer',
    '--allow NAME=CLIENT,...  who may use a named service, or * for all; default: nobody',
    "--proxy-protocol NAME    tell that service's target who calls, or * for all targets",
    `--listen [HOST:]PORT     for UDP and TCP (default ${formatPlace(DEFAULT_LISTENER)}; 0 picks a free port)`,
    `--websocket [HOST:]PORT  accept WebSocket at ${PATH}, for an HTTPS reverse proxy`,
    '--trusted-proxy ADDRESS  believe X-Forwarded-For from this address or range',
    ...DAEMON_HELP,
  ],
  async run(args) {
    const settings = await Settings.read(SCHEMA, args);
    const front = readFront(settings);
    const { stateDir, clients } = front.options;
    if (settings.onlyChecks)
      await Promise.all([currentIdentity(stateDir), Authoriser.open(clients, ignore)]);
    return runDaemon(settings, { plan: readServices, start: start.bind(undefined, front) });
  },
};
