import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { checkStop, testOtherOrders, testTour } from '../support/tour.mjs';
import { launchFor, until } from './support.mjs';

test('the tour in the app', async (t) => {
  const app = await launchFor(t);
  await app.resize(1280, 600);
  // The tour heeds none of the window's settings.
  await app.page.locator('#client-key').selectOption('unlisted');
  await app.menu('present');
  await app.page.locator('#tour h2').waitFor();
  await testTour(t, app.page);
  await app.press('Present');
  await testOtherOrders(t, app.page);
  await app.press('Leave');

  await t.test('comes back after its rig has died, and leaves no files', async () => {
    process.kill(await app.utility('rig'), 'SIGKILL');
    await until('its end', () =>
      app.utility('rig').then(
        () => false,
        () => true,
      ),
    );
    await app.press('Present');
    await app.page.keyboard.press('1');
    await checkStop(app.page, 1);
    assert.deepEqual(app.errors, []);
    await app.close();
    assert.ok(!existsSync(join(app.data, 'tour')));
  });
});
