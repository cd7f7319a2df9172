// The last release, built from the project's history, for the tests that talk to it.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { CACHE, fail, ROOT, run, say } from '../../scripts/lib/shell.mjs';

const VERSION = '1.1.0';
const COMMIT = '718cbc720e61a90abef46ad58fda29d1ccfaed9d';
const FOLDER = join(CACHE, `release-${COMMIT.slice(0, 7)}-${process.platform}-${process.arch}`);

function build() {
  if (spawnSync('git', ['cat-file', '-e', `${COMMIT}^{commit}`], { cwd: ROOT }).status !== 0) {
    fail(
      `this needs release ${VERSION}, commit ${COMMIT.slice(0, 7)}, which this ` +
        'copy of the project lacks. Run "git fetch --unshallow", or use a full clone.',
    );
  }
  say(`building release ${VERSION} in ${FOLDER}, once`);
  mkdirSync(CACHE, { recursive: true });
  const draft = mkdtempSync(`${FOLDER}.`);
  process.on('exit', () => rmSync(draft, { recursive: true, force: true }));
  run('git', ['archive', '--output', join(draft, 'source.tar'), COMMIT]);
  run('tar', ['-xf', 'source.tar'], { cwd: draft });
  run(process.execPath, ['scripts/build.mjs'], { cwd: draft });
  // Another run may have finished meanwhile.
  if (!existsSync(FOLDER)) renameSync(draft, FOLDER);
}

/** The root of the built release. */
export function releaseRoot() {
  if (!existsSync(FOLDER)) build();
  return FOLDER;
}
