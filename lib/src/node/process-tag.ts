// A tag in a temporary file's name, from which a later process can tell that its maker has died.
import { createHash, randomBytes } from 'node:crypto';
import { hostname } from 'node:os';

const thisHost = (): string => createHash('sha256').update(hostname()).digest('hex').slice(0, 8);

/** Differs at each call. */
export function processTag(): string {
  return `${thisHost()}-${process.pid}-${randomBytes(6).toString('hex')}`;
}

/** Undefined for another host, and for our own number, which a process in a container often inherits. */
export function isRunning(tag: string): boolean | undefined {
  const [host, pid] = tag.split('-');
  if (host !== thisHost() || Number(pid) === process.pid) return undefined;
  try {
    return process.kill(Number(pid), 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}
