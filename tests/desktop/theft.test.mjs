import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { openTicket } from 'mctiny/server';
import { storedKeys } from '../support/state-directory.mjs';
import { launchFor } from './support.mjs';

test("a thief of the server's keys", async (t) => {
  const app = await launchFor(t);
  const copy = join(app.data, 'stolen-keys');
  const verdicts = () => app.page.locator('#verdicts td:last-child').allTextContents();
  const opened = () => `Opened: key check ${app.newestRun().outcome.keyCheck}`;
  async function turnRing() {
    await app.press('Rotate eight times');
    await app.shows('#theft-note', 'has turned once');
  }
  await app.page.evaluate(() => {
    globalThis.heard = [];
    globalThis.desktop.on('theft', (each) => globalThis.heard.push(each));
  });
  await app.tab('Stolen keys');

  await t.test('opens a recent ticket, and not one from eight rotations before', async () => {
    await app.exchange();
    await turnRing();
    await app.exchange();
    await app.press('Steal the server’s keys');
    await app.shows('#theft-note', /opens 1 of 2 .* two minutes ahead/);
    assert.deepEqual(await verdicts(), [opened(), 'Stays shut: its cookie key was erased']);
  });

  await t.test('passes no secret to the window', async () => {
    const ticket = Buffer.from(app.newestRun().outcome.ticket, 'hex');
    const { key } = await openTicket(join(app.data, 'server'), ticket);
    const cookieKeys = storedKeys(copy).map((stored) => stored.key);
    assert.equal(cookieKeys.length, 9);
    const seen = await app.page.evaluate(async () =>
      JSON.stringify([
        globalThis.heard,
        await globalThis.desktop.snapshot(),
        document.body.innerHTML,
      ]),
    );
    for (const secret of [key, ...cookieKeys]) {
      const start = Buffer.from(secret.subarray(0, 12));
      for (const form of [start.toString('hex'), start.toString('base64'), start.join()]) {
        assert.ok(!seen.includes(form));
      }
    }
  });

  await t.test('opens the next run, and none once the keys have moved on', async () => {
    await app.exchange();
    await app.shows('#theft-note', 'opens 2 of 3');
    assert.equal((await verdicts())[0], opened());
    await turnRing();
    await app.exchange();
    await app.shows('#theft-note', 'opens 2 of 4');
    assert.match((await verdicts())[0], /newer than the copy/);
  });

  await t.test('opens nothing after a reseed', async () => {
    const minute = () => Math.floor(Date.now() / 60_000);
    const before = minute();
    // A key that is a moment old must not pass for the reseed's.
    await app.page.evaluate(() => globalThis.desktop.rotateKeys());
    await app.press('Reseed');
    await app.shows('#theft-note', 'new cookie keys');
    const kept = await app.page.locator('[data-key=kept]').count();
    assert.ok(kept <= minute() - before, `it spoke too soon, with ${kept} older keys`);
    await app.exchange();
    await app.shows('#theft-note', /opens 2 of 5 .* pose as the server/);
    assert.match((await verdicts())[0], /^Stays shut/);
  });

  await t.test('keeps no copy once the app has quit', async () => {
    assert.deepEqual(app.errors, []);
    await app.close();
    assert.ok(!existsSync(copy));
  });
});
