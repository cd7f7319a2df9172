// The packed tarball, and the tools that it is tried with.
import { cpSync } from 'node:fs';
import { basename, join } from 'node:path';
import { pack } from '../../scripts/lib/pack.mjs';
import { CACHE } from '../../scripts/lib/shell.mjs';
import { installNpmPackages } from '../../scripts/lib/tools.mjs';
import { install, USER_ENVIRONMENT } from '../package/project.mjs';
import { ROOT, temporaryFolder } from '../support/programs.mjs';

/** No telemetry, crash reports or update checks. */
export const env = {
  ...USER_ENVIRONMENT,
  NEXT_TELEMETRY_DISABLED: '1',
  DO_NOT_TRACK: '1',
  DENO_NO_UPDATE_CHECK: '1',
  npm_config_update_notifier: 'false',
  pnpm_config_update_notifier: 'false',
};

/** Only a hang should reach it. */
export const timeout = 900_000;

export const { tarball } = pack();

/** A project with the tarball and suites/. It has a temporary folder of its own. */
export async function installSuites(installer = install) {
  const project = await installer(tarball, { ...env, TMPDIR: temporaryFolder() });
  cpSync(join(ROOT, 'tests/tools/suites'), project.cwd, { recursive: true });
  return { ...project, timeout };
}

/** Installs a folder's locked packages in the cache, and returns their node_modules. */
export function installTools(folder) {
  const copy = join(CACHE, `npm-${basename(folder)}`);
  cpSync(join(ROOT, folder), copy, { recursive: true });
  installNpmPackages(copy);
  return join(copy, 'node_modules');
}
