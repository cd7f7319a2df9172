// One `npm pack` for this process and all that it starts.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ROOT } from './shell.mjs';

const REPORT = 'report.json';

function fillShelf() {
  const shelf = mkdtempSync(join(tmpdir(), 'mctiny-pack-'));
  process.on('exit', () => rmSync(shelf, { recursive: true, force: true }));
  const args = ['pack', '--json', '--pack-destination', shelf];
  writeFileSync(join(shelf, REPORT), execFileSync('npm', args, { cwd: ROOT, stdio: 'pipe' }));
  return shelf;
}

/** @returns {{ tarball: string, files: { path: string }[] }} */
export function pack() {
  const shelf = (process.env.MCTINY_TEST_SHELF ??= fillShelf());
  const [{ filename, files }] = JSON.parse(readFileSync(join(shelf, REPORT), 'utf8'));
  return { tarball: join(shelf, filename), files };
}
