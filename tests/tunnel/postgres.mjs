// A real PostgreSQL, in a folder of its own.
import { temporaryFolder } from '../support/programs.mjs';

/** It refuses to run as root, and another user could not read root's cache. */
const NOT_AS_ROOT = ['unshare', '--user', '--map-user=65534', '--map-group=65534'];

/** The commands that make a cluster and serve it. */
export function postgresCommands(...settings) {
  const data = ['-D', temporaryFolder()];
  const flags = ['-U', 'postgres', '--auth=trust', '--no-sync', '--no-locale'];
  return {
    create: [...NOT_AS_ROOT, 'initdb', ...data, ...flags],
    serve: [...NOT_AS_ROOT, 'postgres', ...data, '-F', '--log_min_messages=panic', ...settings],
  };
}
