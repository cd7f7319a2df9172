// The tour, as both the page and the app must show it. Each stop's verdict is checked from outside.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { MESSAGE, paintPicture } from './internals.mjs';
import { assertOnScreen, smallestText } from './layout.mjs';

const STOPS = 6;
const texts = (page, selector) => page.locator(`#tour ${selector}`).allTextContents();
const squares = async (page, when) =>
  (await page.locator(`.squares .${when}`).getAttribute('d')).split('M').length - 1;

async function verdict(page) {
  const status = page.locator('#tour > .status:not([data-state=running])');
  const [state, text] = [await status.getAttribute('data-state'), await status.textContent()];
  assert.equal(state, 'done', text);
  return text;
}

/** Waits for the pause, presses `key`, and checks that a real server died and another took over. */
async function killServer(page, key) {
  await page.locator('#tour > .status', { hasText: 'We have paused' }).waitFor();
  const running = async () =>
    /\d+/.exec(await page.locator('[data-life=running]').textContent())[0];
  const victim = await running();
  assert.match(readFileSync(`/proc/${victim}/cmdline`, 'utf8'), /mctiny-server/);
  await page.keyboard.press(key);
  const text = await verdict(page);
  assert.ok(!existsSync(`/proc/${victim}`));
  assert.match(readFileSync(`/proc/${await running()}/cmdline`, 'utf8'), /mctiny-server/);
  return text;
}

const CHECKS = [
  async function sameKey(page) {
    assert.match(await verdict(page), /^Both sides hold the same secret key/);
    const [yours, theirs] = await texts(page, '.key-check');
    assert.match(yours, /^Key check [\da-f]{16}$/);
    assert.equal(theirs, yours);
  },
  async function megabyte(page) {
    assert.match(await verdict(page), /confirmed 952 parts/);
    assert.equal(await squares(page, 'before'), 952);
  },
  async function crowd(page) {
    assert.match(await verdict(page), /^Of 32 visitors, the ordinary server had no room for [1-9]/);
    const gauges = page.locator('#tour progress');
    const [ordinary, tiny] = await gauges.evaluateAll((bars) => bars.map(({ value }) => value));
    assert.ok(ordinary > 10e6 && tiny < 1e6, `they grew by ${ordinary} and ${tiny}`);
    assert.match((await texts(page, '.verdict')).join(), /turned away.*served/);
  },
  async function crash(page, key) {
    const before = Number(/killed after (\d+) of 952/.exec(await killServer(page, key))[1]);
    assert.ok(before < 952);
    assert.equal(await squares(page, 'after'), 952 - before);
  },
  async function eavesdropper(page) {
    const [, packets] = /all ([\d,]+) packets .* in none/.exec(await verdict(page));
    assert.ok(packets.replace(',', '') >= 2 * (975 + 1));
    assert.deepEqual(await texts(page, '.words'), [MESSAGE, MESSAGE]);
    assert.match((await texts(page, '.noise'))[0], /^[\da-f]{192}$/);
  },
  async function picture(page, key) {
    assert.match(await killServer(page, key), /^All 3.32 MB arrived.* killed at \d\d?%\.$/);
    const shown = await page.locator('#tour canvas').evaluate(async (canvas) => {
      const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
      const colours = new Uint8Array((data.length / 4) * 3);
      for (let at = 0; at < colours.length; at++) colours[at] = data[at + Math.floor(at / 3)];
      return [...new Uint8Array(await crypto.subtle.digest('SHA-256', colours))];
    });
    assert.deepEqual(Buffer.from(shown), createHash('sha256').update(paintPicture()).digest());
  },
];

/** `key` is the one that kills the server, at the stops that wait for that. */
export async function checkStop(page, number, key = 'PageDown') {
  assert.deepEqual(await texts(page, 'nav span'), [`${number} of ${STOPS}`]);
  await CHECKS[number - 1](page, key);
}

/** The window must be 1280×600, with the tour just opened. It is closed afterwards. */
export async function testTour(t, page) {
  const press = (key) => page.keyboard.press(key);

  await t.test('goes forwards by one key, with each stop whole and in large text', async () => {
    for (let stop = 1; stop <= STOPS; stop++) {
      await checkStop(page, stop, 'Enter');
      await assertOnScreen(page, '#tour h2', '#tour figure', '#tour > .status', '#tour nav');
      assert.ok((await smallestText(page)) >= 19);
      const { TOUR_SCREENSHOTS } = process.env;
      if (TOUR_SCREENSHOTS) await page.screenshot({ path: `${TOUR_SCREENSHOTS}-${stop}.png` });
      await press('Enter');
    }
  });

  await t.test('has the packets one key away, and goes full screen', async () => {
    await press('2');
    await verdict(page);
    await press('p');
    await page.locator('#tour [data-counter=packets]', { hasText: '971 of 971' }).waitFor();
    const { TOUR_SCREENSHOTS } = process.env;
    if (TOUR_SCREENSHOTS) await page.screenshot({ path: `${TOUR_SCREENSHOTS}-packets.png` });
    await press('f');
    await page.waitForFunction(() => document.fullscreenElement);
    await page.getByRole('button', { name: 'Leave' }).click();
    await page.waitForFunction(() => !document.fullscreenElement);
    await page.locator('#start').waitFor();
  });
}

/** The tour must be open. */
export async function testOtherOrders(t, page) {
  const press = (key) => page.keyboard.press(key);

  await t.test('goes backwards', async () => {
    await press(String(STOPS));
    for (let stop = STOPS - 1; stop >= 1; stop--) {
      await press('PageUp');
      await checkStop(page, stop);
    }
  });

  await t.test('goes in a random order, from stops that were left midway', async (t) => {
    const order = CHECKS.map((_, at) => [Math.random(), at + 1]).sort(([a], [b]) => a - b);
    t.diagnostic(`the order is ${order.map(([, stop]) => stop).join(', ')}`);
    for (const [, stop] of order) {
      // It begins a crowd or a pause, or cues a kill, for the next stop to undo.
      await press(String([3, 4, 6][stop % 3]));
      await page.locator('#tour figure > *').waitFor();
      await press(String(stop));
      await checkStop(page, stop);
    }
  });
}
