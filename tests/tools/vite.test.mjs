import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { output, ROOT } from '../support/programs.mjs';
import { checkExample, installExample } from './examples.mjs';

test('examples/vite-express builds, and passes its tests in Chromium', async () => {
  const app = await installExample('vite-express');
  await output('npm', ['run', 'build'], app);
  await checkExample(app, 'chromium');
});

// Each folder must stand alone when it is copied, and only this one is run by `npm test`.
test('examples/next has the same copy of each file that the two share', () => {
  const read = (path) => readFileSync(join(ROOT, 'examples', path), 'utf8');
  const inPlace = ['api.js', 'playwright.config.js', 'tests/app.spec.js', 'tests/fixtures.js'];
  for (const path of [...inPlace, 'app/greeter.js', 'app/style.css'])
    assert.equal(read(`next/${path}`), read(`vite-express/${path.replace(/^app\//, '')}`), path);
});
