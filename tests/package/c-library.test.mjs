// What `cmake --install` gives.
import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { output, ROOT, temporaryFolder } from '../support/programs.mjs';
import { checkInstalledExample } from './installed.mjs';

const prefix = temporaryFolder();
await output('cmake', ['--install', join(ROOT, 'build/native'), '--prefix', prefix]);

test('each program comes with its manual page, and the server with its unit', () => {
  for (const name of ['master', 'rotate', 'server', 'client']) {
    assert.ok(existsSync(join(prefix, `bin/mctiny-${name}`)), name);
    assert.ok(existsSync(join(prefix, `share/man/man1/mctiny-${name}.1`)), name);
  }
  assert.ok(existsSync(join(prefix, 'share/doc/mctiny/deploy/mctiny-server.service')));
});

test('the manual page names every function of the header', () => {
  const functions = readFileSync(join(prefix, 'include/mctiny.h'), 'utf8').match(
    /mctiny_\w+(?=\()/g,
  );
  assert.ok(functions.length > 0);
  const manual = readFileSync(join(prefix, 'share/man/man3/libmctiny.3'), 'utf8');
  for (const name of functions) assert.match(manual, new RegExp(`${name}\\b`), name);
});

test('examples/client.c builds against it, and agrees on a key with its server', () =>
  checkInstalledExample(prefix));
