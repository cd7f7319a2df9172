import { readdirSync } from 'node:fs';
import { expect } from '@playwright/test';
import { addIdentity, currentIdentity, retireIdentity } from 'mctiny/server';
import { test } from './fixtures.js';

const status = (page) => page.locator('.result').getByRole('status');

async function submit(page, name) {
  await page.getByLabel('Your name').fill(name);
  await page.locator('form').getByRole('button').click();
}

/** Resolves to the fingerprint by which the server knows the page. */
async function greet(page, name) {
  await submit(page, name);
  await expect(status(page)).toHaveText(`Hello, ${name}!`);
  return page.getByTestId('caller').textContent();
}

test('two first tabs are one caller, after a reload too', async ({ page, context }) => {
  const tabs = [page, await context.newPage()];
  await Promise.all(tabs.map((tab) => tab.goto('/')));
  const [caller, second] = await Promise.all(tabs.map((tab) => greet(tab, 'Zoë')));
  expect(caller).toMatch(/^[\da-f]{64}$/);
  expect(second).toBe(caller);
  await page.reload();
  expect(await greet(page, 'again')).toBe(caller);
});

test('on a phone, with a damaged stored key', async ({ page }, testInfo) => {
  await page.setViewportSize({ width: 320, height: 640 });
  await page.goto('/');
  await page.evaluate(async () => {
    const request = indexedDB.open('mctiny');
    request.onupgradeneeded = () =>
      request.result.createObjectStore('client-keys').put('damaged', 'greeter');
    await new Promise((resolve) => (request.onsuccess = resolve));
  });

  await test.step('a refusal is shown as one', async () => {
    await submit(page, '   ');
    await expect(status(page)).toHaveText('Type a name first.');
    await expect(page.getByRole('button', { name: 'Try again' })).toBeVisible();
    await expect(page.getByRole('region', { name: 'The exchange' })).toContainText('971 of 971');
  });

  await test.step('a long name stays text, and nothing overflows', async () => {
    await greet(page, `<b>${'Zoë'.repeat(12)}</b>`);
    const overflow = await page.locator('html').evaluate((it) => it.scrollWidth - it.clientWidth);
    expect(overflow).toBe(0);
    await page.screenshot({ path: testInfo.outputPath('phone.png'), fullPage: true });
  });
});

test('an open page follows a change of identity', async ({ page, server }) => {
  const old = await currentIdentity(server.stateDir);
  await page.goto('/');
  const caller = await greet(page, 'before');
  await expect(page.getByTestId('server')).toHaveText(old.fingerprint);

  const added = await addIdentity(server.stateDir);
  await retireIdentity(server.stateDir, old.fingerprint);
  // The server takes up to a second to drop the old identity, and ends any call that is under way.
  await expect(async () => {
    await submit(page, 'after');
    await expect(status(page)).not.toContainText('Waiting');
    expect(await page.getByTestId('server').allTextContents()).toEqual([added.fingerprint]);
  }).toPass();
  expect(await greet(page, 'still me')).toBe(caller);
});

// A development server reloads its pages when it returns.
test('the page outlives its server', { tag: '@built' }, async ({ page, server }) => {
  await page.goto('/');
  await expect(page.getByLabel('Your name')).toBeEnabled();

  await test.step('a first greeting fails plainly, and can be tried again', async () => {
    await server.kill();
    await submit(page, 'early');
    await expect(status(page)).toHaveText('The server cannot be reached. Check your connection.');
    await server.start();
    await page.getByRole('button', { name: 'Try again' }).click();
    await expect(status(page)).toHaveText('Hello, early!');
  });

  await test.step('later ones wait for it, and only the last is shown', async () => {
    const caller = await page.getByTestId('caller').textContent();
    await server.kill();
    for (const name of ['one', 'two', 'three', 'four']) await submit(page, name);
    await expect(status(page)).toHaveText('Waiting for the server…');
    await status(page).evaluate((element) => {
      window.shown = new Set();
      const observer = new MutationObserver(() => window.shown.add(element.textContent));
      observer.observe(element, { subtree: true, childList: true, characterData: true });
    });
    await server.start();
    await expect(status(page)).toHaveText('Hello, four!');
    expect(await greet(page, 'five')).toBe(caller);
    const shown = await page.evaluate(() => [...window.shown]);
    expect(shown.filter((text) => text.startsWith('Hello'))).toEqual([
      'Hello, four!',
      'Hello, five!',
    ]);
  });
});

test('plain HTTP reaches neither the API nor the secret keys', async ({ request, server }) => {
  expect((await request.post('/greetings', { data: { name: 'Zoë' } })).status()).toBe(404);
  const folder = `${server.stateDir}/secret/long-term-keys`;
  await expect(await request.get(`/@fs${folder}/${readdirSync(folder)[0]}?raw`)).not.toBeOK();
});
