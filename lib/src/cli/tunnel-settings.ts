// The settings that several of `expose`, `offer` and `forward` have.
import type { ConnectOptions } from '../index.js';
import { refuseSecretAsPath } from '../server/errors.js';
import type { HostPort, Place, Target } from '../tunnel/places.js';
import { numberOption } from './command.js';
import { MAX_TIMEOUT_SECONDS, readTarget, TARGET_OPTIONS, toAddresses } from './connect.js';
import type { Given, Schema, Settings } from './settings.js';

/** Narrower than the library's names, which leaves room for `OFFER_PREFIX`. */
const SERVICE_NAME = /^[\w.-]{1,58}$/;
/** Beyond this, some versions of Node cut the path short and connect elsewhere. */
const MAX_SOCKET_PATH_BYTES = 103;

export const DAEMON_HELP = [
  '--config FILE            these settings as TOML; SIGHUP reads it again',
  '--check                  check the settings, and stop',
  '--json                   print and log JSON objects',
];

export const CLIENT_HELP = [
  '--client-key FILE        the key that names this client, from mctiny client-key',
  '--fingerprint HEX        KEY must have it; a KEY that is a URL needs it',
  '--fallback-key FILE      trust this key too, if the server lacks KEY',
  '--proxy URL              an HTTP proxy for a wss: address; default HTTPS_PROXY',
  '--timeout SECONDS        for connecting, default 30',
];

export const CLIENT_KINDS = {
  key: 'one',
  address: 'many',
  'client-key': 'one',
  fingerprint: 'one',
  'fallback-key': 'many',
  proxy: 'one',
  timeout: 'one',
} satisfies Record<'key' | 'address' | keyof typeof TARGET_OPTIONS, Schema['kinds'][string]>;

export function readClient(settings: Settings): Promise<[addresses: string[], ConnectOptions]> {
  const [key, address] = [settings.required('key'), settings.required('address')];
  const [timeout, fallback] = [settings.get('timeout'), settings.get('fallback-key')];
  timeout?.check(() => numberOption(timeout.label, timeout.text, 0.001, MAX_TIMEOUT_SECONDS));
  return readTarget([key.path(), ...address.check(() => toAddresses(address.texts))], {
    'client-key': settings.get('client-key')?.path(),
    fingerprint: settings.get('fingerprint')?.text,
    'fallback-key': fallback?.texts.map((text) => fallback.path(text)),
    proxy: settings.get('proxy')?.text,
    timeout: timeout?.text ?? TARGET_OPTIONS.timeout.default,
  });
}

/** A port alone is on loopback. */
export function hostPortIn(given: Given, leastPort = 0, otherForms = ''): HostPort {
  const { label, text } = given;
  const [, bracketed, plain, digits] = /^(?:\[(.+)\]:|([^\s:/]+):)?(\d+)$/.exec(text.trim()) ?? [];
  const port = Number(digits);
  if (port >= leastPort && port <= 65_535) return { host: bracketed ?? plain ?? '127.0.0.1', port };
  given.check(refuseSecretAsPath.bind(undefined, label, text));
  throw given.error(
    `${label} must be PORT, HOST:PORT or [IPV6]:PORT${otherForms}, not ${JSON.stringify(text)}.`,
  );
}

function placeIn(given: Given): Place {
  const path = /^(?:unix:(?=\D)|(?=[.~]{0,2}\/))(.+)/.exec(given.text)?.[1];
  if (path === undefined) return hostPortIn(given, 1, ", or a socket's path");
  if (Buffer.byteLength(given.path(path)) <= MAX_SOCKET_PATH_BYTES)
    return { path: given.path(path) };
  throw given.error(`${given.label} is a path of over ${MAX_SOCKET_PATH_BYTES} bytes.`);
}

export function serviceNameIn(given: Given, name = given.name): string {
  if (SERVICE_NAME.test(name)) return name;
  throw given.error(
    `${given.label} needs a service's name, of up to 58 letters, digits, dots, dashes or underscores.`,
  );
}

/** `unnamed` is the target of streams that name no service. */
export function readTargets(settings: Settings, unnamed?: Given): Map<string, Target> {
  const told = settings.get('proxy-protocol');
  const targets = new Map<string, Target>();
  for (const given of [...settings.all('service'), ...(unnamed ? [unnamed] : [])]) {
    const name = given === unnamed ? '' : serviceNameIn(given);
    if (targets.has(name)) throw given.error(`${given.label} is given twice.`);
    const tellsCaller = told?.texts.some((text) => text === name || text === '*') ?? false;
    targets.set(name, { place: placeIn(given), tellsCaller });
  }
  const stray = told?.texts.find((name) => name !== '*' && !targets.has(name));
  if (told && stray !== undefined)
    throw told.error(`${told.label} names ${JSON.stringify(stray)}, which has no target here.`);
  return targets;
}
