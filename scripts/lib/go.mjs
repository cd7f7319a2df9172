import { join } from 'node:path';
import { ROOT, run } from './shell.mjs';
import { requireTools } from './tools.mjs';

/**
 * Builds mctiny-relay: static, stripped and without the paths of this machine.
 * @param {string} output
 * @param {{ GOOS?: string, GOARCH?: string }} [target] By default, this machine.
 */
export function buildRelay(output, target = {}) {
  requireTools('go');
  run('go', ['build', '-trimpath', '-buildvcs=false', '-ldflags=-s -w', '-o', output, '.'], {
    cwd: join(ROOT, 'server', 'relay'),
    env: { CGO_ENABLED: '0', ...target },
  });
}
