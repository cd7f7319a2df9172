import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertOnScreen, smallestText } from '../support/layout.mjs';
import { launchFor } from './support.mjs';

const ESSENTIALS = ['.grid', '#server-chart', '.experiments', '#start', '#status'];

test('the window', async (t) => {
  const app = await launchFor(t);
  const { page } = app;
  await app.exchange();

  await t.test('shows the grid and the servers together, in text of 12 px or more', async () => {
    for (const [width, height, zoom] of [
      [1366, 768, 1],
      [1366, 768, 1.5],
      [1280, 720, 1.25],
      [1280, 720, 1],
    ]) {
      await app.resize(width, height, zoom);
      await assertOnScreen(page, ...ESSENTIALS, ...(zoom === 1 ? ['#server-panel'] : []));
      assert.ok((await smallestText(page)) >= 12);
    }
  });
});
