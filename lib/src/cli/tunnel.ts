// What `expose` and `forward` share.
import { isIPv6 } from 'node:net';
import { McTinyError, messageOf } from '../shared/errors.js';
import { UsageError } from './command.js';

export interface HostPort {
  host: string;
  port: number;
}

/** A port alone is on loopback. */
export function hostPortOption(name: string, text: string, leastPort: number): HostPort {
  const [, bracketed, plain, digits] = /^(?:\[(.+)\]:|([^\s:/]+):)?(\d+)$/.exec(text.trim()) ?? [];
  const port = Number(digits);
  if (port >= leastPort && port <= 65_535) return { host: bracketed ?? plain ?? '127.0.0.1', port };
  throw new UsageError(
    `${name} must be PORT, HOST:PORT or [IPV6]:PORT, not ${JSON.stringify(text)}.`,
  );
}

export function formatHostPort({ host, port }: HostPort): string {
  return `${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

export function announce(place: HostPort, json: boolean | undefined, purpose: string): void {
  const { host, port } = place;
  if (json) console.log(JSON.stringify({ host, port }));
  else console.log(`Listening on ${formatHostPort(place)}, ${purpose}. Ctrl-C stops it.`);
}

/** At most one line a second, since clients decide how often things fail. */
export function errorLog(command: string): (error: unknown) => void {
  let loggedAt = -Infinity;
  return (error) => {
    // The other end hung up, or this command is stopping.
    const routine =
      error instanceof McTinyError && (error.reason === 'ABORTED' || error.code === 'CLOSED');
    if (routine || performance.now() - loggedAt < 1000) return;
    loggedAt = performance.now();
    console.error(`mctiny ${command}: ${messageOf(error)}`);
  };
}
