// tests/browser/demo-command.test.mjs takes the page's tour forwards.
import { test } from 'node:test';
import { launchChromium, newPage } from '../browser/support.mjs';
import { startDemo } from '../support/demo.mjs';
import { testOtherOrders } from '../support/tour.mjs';

test('the tour in the page', async (t) => {
  const [browser, demo] = await Promise.all([launchChromium(), startDemo(t)]);
  const page = await newPage(t, browser, { viewport: { width: 1280, height: 600 } });
  t.after(() => browser.close());
  await page.goto(demo.url);
  await page.getByRole('button', { name: 'Present' }).click();
  await testOtherOrders(t, page);
});
