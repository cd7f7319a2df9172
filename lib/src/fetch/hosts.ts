// Every request goes to the client's own server, so one that names another host would take that
// host's credentials to the wrong place.
import { invalidArgument } from '../shared/errors.js';

/** Says why `url` cannot be fetched, if it cannot. */
export type CheckUrl = (url: URL) => string | undefined;

export function hostName(value: unknown): string {
  const isHost = typeof value === 'string' && /^[^\s/\\@?#*]+$/.test(value);
  if (isHost && URL.canParse(`http://${value}`)) return value;
  throw invalidArgument(
    "Each of hosts must be a name with no scheme or path, such as 'api.example.org' or 'localhost:3000'.",
  );
}

export function urlChecker(addresses: readonly URL[], listed: readonly string[]): CheckUrl {
  const hosts = [...addresses.map(({ host }) => host), ...listed];
  // A URL leaves out its scheme's default port.
  const hostsByProtocol = new Map(
    ['http:', 'https:'].map((protocol) => [
      protocol,
      hosts.map((host) => new URL(`${protocol}//${host}`).host),
    ]),
  );
  return ({ protocol, host, username, password }) => {
    const allowed = hostsByProtocol.get(protocol);
    if (!allowed) return 'its URL is neither http: nor https:';
    if (username || password) return 'its URL holds a name or a password';
    if (allowed.includes(host)) return undefined;
    return `${host} is not this client's server. If that server answers for it, list it in hosts`;
  };
}
