import { existsSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { ROOT, run, which } from './shell.mjs';
import { requireTools } from './tools.mjs';

/**
 * Configures and builds one CMake tree under build/.
 * @param {string} tree
 * @param {Record<string, string>} settings
 * @param {{ env?: NodeJS.ProcessEnv, wrapper?: string, targets?: string[] }} [options]
 */
export function cmakeBuild(tree, settings, { env, wrapper, targets = [] } = {}) {
  requireTools('cmake', 'cargo');
  const folder = join(ROOT, 'build', tree);
  const generator =
    which('ninja') && !existsSync(join(folder, 'CMakeCache.txt')) ? ['-G', 'Ninja'] : [];
  const definitions = Object.entries(settings).map(([name, value]) => `-D${name}=${value}`);
  const configure = ['-S', ROOT, '-B', folder, ...generator, ...definitions];
  if (wrapper) run(wrapper, ['cmake', ...configure], { env });
  else run('cmake', configure, { env });
  const chosen = targets.flatMap((target) => ['--target', target]);
  run('cmake', ['--build', folder, '--parallel', String(availableParallelism()), ...chosen], {
    env,
  });
  return folder;
}
