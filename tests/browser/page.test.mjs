// The demo page in Chromium, against the real relay and C server.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { serveDemoPage } from '../support/internals.mjs';
import { closedPort } from '../support/ports.mjs';
import { startRelay, startServer } from '../support/programs.mjs';
import { assertOnScreen, smallestText } from '../support/layout.mjs';
import { openProxy } from '../support/proxy.mjs';
import {
  countPackets,
  forbidOvertaking,
  launchChromium,
  newPage,
  recover,
  startBackend,
} from './support.mjs';

let browser, backend;
before(async () => ([browser, backend] = await Promise.all([launchChromium(), startBackend()])));
after(() => Promise.all([browser?.close(), backend?.stop()]));

async function openDemo(t, { served, context, prepare } = {}) {
  const { relay, serverKey, fingerprint } = backend;
  const options = { port: 0, relay: relay.url, serverKey, fingerprint, ...served };
  const site = await serveDemoPage(options);
  t.after(() => site.close());
  const page = await newPage(t, browser, { viewport: { width: 1440, height: 900 }, ...context });
  await prepare?.(page);
  await page.goto(site.url);
  await page.getByRole('status').filter({ hasNotText: 'Loading' }).waitFor();
  await page.evaluate(forbidOvertaking);
  return Object.assign(page, { site });
}

const button = (page, name) => page.locator('button', { hasText: name });
const text = (page, selector) => page.locator(selector).textContent();
const aBlock = (page, state) => page.locator(`.blocks [data-packet=${state}][d^=M]`).first();

/** Blocks are shapes in a picture, 7 across and 8 down. */
async function clickBlock(page, column, row) {
  const blocks = page.locator('.blocks').first();
  const { width, height } = await blocks.boundingBox();
  await blocks.click({
    position: { x: ((column + 0.5) * width) / 7, y: ((row + 0.5) * height) / 8 },
  });
}

/** Checks at every frame, and can click `target` in that same frame, before the run moves on. */
async function whenABlockIs(page, state, target) {
  const counter = await page.waitForFunction(
    ([state, target]) => {
      const { shadowRoot } = document.querySelector('#visualiser');
      if (!shadowRoot.querySelector(`.blocks [data-packet=${state}][d^=M]`)) return false;
      const counter = shadowRoot.querySelector('[data-counter=packets]').textContent;
      if (target) (document.querySelector(target) ?? shadowRoot.querySelector(target)).click();
      return counter;
    },
    [state, target],
  );
  return parseInt(await counter.jsonValue());
}

const says = (page, state, hasText) =>
  page.locator(`#status[data-state=${state}]`, { hasText }).waitFor();

async function outcome(page) {
  const status = page.locator('[role=status]:is([data-state=done], [data-state=error])');
  return { state: await status.getAttribute('data-state'), message: await status.textContent() };
}

/** After failed handshakes Chromium delays a page's WebTransport, at last beyond its head start. */
const EITHER_TRANSPORT = /^(WebTransport|WebSocket)$/;

/** Waits for the end, and checks the page's key against the one in its ticket. */
async function assertSuccess(page, transport = /^WebTransport$/) {
  const { state, message } = await outcome(page);
  assert.equal(state, 'done', message);
  assert.equal(await text(page, '[data-counter=packets]'), '971 of 971 packets');
  assert.match(await text(page, '[data-fact=transport]'), transport);
  const { key, keyCheck } = await recover(
    backend.stateDir,
    await page.locator('#ticket').inputValue(),
  );
  assert.equal(await text(page, '[data-fact=key-check]'), keyCheck);
  const picture = await page.locator('.visualiser').innerHTML();
  assert.ok(!((await page.content()) + picture).includes(key), 'the page shows the key');
  return keyCheck;
}

async function sendMessage(page, message) {
  await page.getByLabel('Encrypted message').fill(message);
  await page.keyboard.press('Enter');
  return page.locator('#message-reply:not([data-kind=hint])');
}

test('the page, over WebTransport', async (t) => {
  const [origins, complaints] = [new Set(), []];
  const page = await openDemo(t, {
    prepare(page) {
      page.context().on('request', (request) => origins.add(new URL(request.url()).origin));
      page.on('console', (entry) => entry.type() === 'error' && complaints.push(entry.text()));
    },
  });

  await t.test('starts idle, with every packet waiting', async () => {
    assert.equal(await page.getByRole('status').getAttribute('data-state'), 'idle');
    assert.equal(await countPackets(page, 'waiting'), 975);
    assert.equal(await page.locator('.blocks').count(), 17);
    assert.equal(await page.locator('[data-kind=piece]').count(), 17);
  });

  await t.test('agrees on a key in hybrid mode', async () => {
    await page.getByRole('button', { name: 'Start' }).click();
    await assertSuccess(page);
    assert.equal(await text(page, '[data-counter=hybrid]'), '+ 4 of 4 hybrid');
    assert.equal(await countPackets(page, 'answered', 'recovered'), 975);
    assert.match(await page.locator('.series-answered').getAttribute('d'), /(H\d+V\d+){3}/);
  });

  await t.test('fits on one screen', async () => {
    for (const [width, height] of [
      [1920, 1080],
      [1440, 900],
    ]) {
      await page.setViewportSize({ width, height });
      const last = await page.locator('.result').boundingBox();
      assert.ok(last.y + last.height <= height, `it ends at ${last.y + last.height} of ${height}`);
    }
  });

  await t.test('shows the fields of a selected packet', async () => {
    await clickBlock(page, 2, 5);
    await page.locator('.inspector h2', { hasText: 'Block 2, 5' }).waitFor();
    const shown = await text(page, '.inspector');
    assert.match(shown, /Query: 1,226 bytes.*nonce tag 4, 69.*public key block1,105/);
    assert.match(shown, /Reply: 140 bytes.*nonce tag 5, 69/);
  });

  await t.test("shows that packet's real bytes", async () => {
    await button(page, 'Real bytes').click();
    await page.locator('.hex').first().waitFor();
    const [query, reply] = await page.locator('.hex').allTextContents();
    assert.match(query, /^[\da-f]{2448}0445$/);
    assert.match(reply, /^[\da-f]{276}0545$/);
    await button(page, 'Real bytes').click();
  });

  await t.test('shows the reply to a message as text', async () => {
    const message = '<img src=x onerror=alert(1)>    <b>é</b> &amp;';
    const reply = await sendMessage(page, message);
    assert.equal(await reply.locator('bdi').innerText(), message);
    assert.equal(await reply.locator('img, b').count(), 0);
  });

  await t.test('says why an empty or a long message is not sent', async () => {
    assert.equal(await (await sendMessage(page, '')).textContent(), 'Type a message first.');
    assert.match(await (await sendMessage(page, 'x'.repeat(1025))).textContent(), /1,?024/);
  });

  await t.test('replays the run slowly, pauses, steps and scrubs', async () => {
    const remark = (hasText) => page.locator('.remark', { hasText }).waitFor();
    const counter = (hasText) => page.locator('[data-counter=packets]', { hasText }).waitFor();
    await Promise.all([whenABlockIs(page, 'sent', '.play'), button(page, 'Replay').click()]);
    await remark(/^Replay paused at/);
    assert.ok(parseInt(await text(page, '[data-counter=packets]')) < 971);
    await page.getByLabel('Moment of the replay').fill('0');
    await remark('nothing sent yet');
    await page.getByLabel('Step forward').click();
    await remark('Hello sent');
    assert.equal(await countPackets(page, 'waiting'), 974);
    await page.getByLabel('Moment of the replay').fill('1000');
    await counter(/^971/);
    await page.getByLabel('Step back').click();
    await counter(/^970/);
    await button(page, 'Resume').click();
    await page.locator('[data-stage=finished]').waitFor();
    await assertSuccess(page);
  });

  await t.test('keeps its text at 12 px or more, in a size that zooming can enlarge', async () => {
    const sizes = new Set();
    for (const width of [1920, 1280, 853]) {
      await page.setViewportSize({ width, height: Math.round((width * 9) / 16) });
      sizes.add(await smallestText(page));
    }
    assert.equal(sizes.size, 1, 'text that shrinks with the viewport undoes a zoom');
    assert.ok(Math.min(...sizes) >= 12);
  });

  await t.test('brings a reply into view at 1280×720', async () => {
    await page.setViewportSize({ width: 1280, height: 720 });
    await (await sendMessage(page, 'down here')).waitFor();
    await assertOnScreen(page, '#message-reply bdi');
  });

  await t.test('says what its tour cannot show without the controls', async () => {
    assert.ok(await button(page, 'Kill the server').isHidden());
    await button(page, 'Present').click();
    await page.locator('#tour [data-state=done]', { hasText: 'so it has the key too' }).waitFor();
    for (const stop of '3456') {
      await page.keyboard.press(stop);
      await page.locator('#tour [data-state=idle]', { hasText: 'cannot show' }).waitFor();
    }
    await page.keyboard.press('Escape');
  });

  await t.test("runs the paper's exchange", async () => {
    await page.getByLabel('Mode').selectOption('mceliece');
    await button(page, 'Start').click();
    await assertSuccess(page);
    assert.equal(await countPackets(page), 971);
    assert.equal(await text(page, '[data-counter=hybrid]'), '');
  });

  await t.test('has used only its own origin and the relay, within its policy', () => {
    const allowed = [page.url(), backend.relay.url].map((url) => new URL(url).origin);
    assert.deepEqual([...origins].sort(), allowed.sort());
    assert.deepEqual(complaints, []);
  });
});

test('the page, on a bad path', async (t) => {
  // Packets pass through this process, so that no exchange ends while the test stalls midway.
  const path = await openProxy(t, backend.server.port, { keepQueries: false });
  let relay = await startRelay(path.port);
  t.after(() => relay.stop('SIGKILL'));
  const page = await openDemo(t, { served: { relay: relay.url } });

  await t.test('survives 10% loss, and shows the resent packets', async () => {
    await page.getByLabel('Loss').fill('10');
    await button(page, 'Start').click();
    await assertSuccess(page);
    assert.ok(Number((await text(page, '[data-counter=resent]')).replace(',', '')) > 100);
    assert.ok((await countPackets(page, 'recovered')) > 100);
    await page.getByLabel('Loss').fill('0');
  });

  await t.test('blames nobody while the chosen loss can explain a silence', async () => {
    await page.getByLabel('Loss').fill('30');
    await page.getByLabel('Added delay').fill('300');
    await backend.server.stop('SIGKILL');
    try {
      await button(page, 'Start').click();
      await says(page, 'silent', '30% of packets lost each way, as you chose');
    } finally {
      backend.server = await startServer(backend.stateDir, { port: backend.server.port });
    }
    await button(page, 'Cancel').click();
    await says(page, 'idle', 'Cancelled');
    await page.getByLabel('Loss').fill('0');
  });

  await t.test('names a silent server, and carries on once it is back', async () => {
    await page.getByLabel('Added delay').fill('500');
    await button(page, 'Start').click();
    await whenABlockIs(page, 'answered');
    await backend.server.stop('SIGKILL');
    try {
      await says(page, 'silent', 'The relay is up, but the server is not answering');
      await aBlock(page, 'resent').waitFor({ state: 'attached' });
    } finally {
      backend.server = await startServer(backend.stateDir, { port: backend.server.port });
    }
    await assertSuccess(page);
  });

  await t.test('says that a session keeps the delay that it began with', async () => {
    await page.getByLabel('Added delay').fill('0');
    assert.match(await text(page, '#path-note'), /keeps its 500 ms of delay and 0% loss/);
    await page.getByLabel('Added delay').fill('500');
    assert.equal(await text(page, '#path-note'), '');
  });

  await t.test('explains a hello that was resent with no loss', async () => {
    assert.match(await text(page, '.remark'), /^The hello was resent after [\d.]+ m?s: /);
  });

  await t.test('names a relay that stops midway', async () => {
    await page.evaluate('allowOvertaking()');
    await button(page, 'Start').click();
    await whenABlockIs(page, 'answered');
    await relay.stop('SIGKILL');
    try {
      await page.locator('#status', { hasText: /^The relay, .* is not answering/ }).waitFor();
      await page.keyboard.press('Escape');
      await page.locator('#start[aria-disabled=false]').waitFor();
    } finally {
      relay = await startRelay(path.port, { port: relay.port });
    }
  });

  await t.test('can be cancelled, and started again', async () => {
    await Promise.all([whenABlockIs(page, 'sent', '#cancel'), button(page, 'Start').click()]);
    assert.match(await text(page, '[role=status][data-state=idle]'), /^Cancelled/);
    assert.equal(await text(page, '[data-fact=key-check]'), '–');
    assert.equal(await countPackets(page, 'sent', 'resent'), 0);
    assert.ok((await countPackets(page, 'abandoned')) > 0);
    await page.getByLabel('Added delay').fill('0');
    await button(page, 'Start').click();
    await assertSuccess(page, EITHER_TRANSPORT);
  });

  await t.test('names the relay while it is down, and works once it is back', async () => {
    await relay.stop();
    try {
      await button(page, 'Start').click();
      const { state, message } = await outcome(page);
      assert.equal(state, 'error');
      assert.match(message, /^The relay.* is not answering\.$/);
    } finally {
      relay = await startRelay(path.port, { port: relay.port });
    }
    await button(page, 'Start').click();
    await assertSuccess(page, EITHER_TRANSPORT);
  });
});

test('the page, as time passes and the demo changes', async (t) => {
  const page = await openDemo(t, {
    served: { port: await closedPort() },
    prepare: (each) => each.clock.install(),
  });

  await t.test('lets an idle session go, and says so', async () => {
    await button(page, 'Start').click();
    await assertSuccess(page);
    await page.clock.fastForward('06:00');
    await (await sendMessage(page, 'still here')).waitFor();
    await page.clock.fastForward('06:00');
    assert.ok(await button(page, 'Send').isEnabled());
    await page.clock.fastForward('02:00');
    await says(page, 'idle', 'The session expired');
    assert.ok(await button(page, 'Send').isDisabled());
  });

  await t.test('asks for a reload if the next demo’s relay is elsewhere', async (t) => {
    page.site.close();
    await button(page, 'Start').click();
    await says(page, 'error', 'The demo has stopped');
    const relay = await startRelay(backend.server.port);
    const port = Number(new URL(page.url()).port);
    const site = await serveDemoPage({ ...backend, port, relay: relay.url });
    t.after(() => Promise.all([site.close(), relay.stop('SIGKILL')]));
    await button(page, 'Start').click();
    await says(page, 'error', 'Reload the page');
    await page.reload();
    await says(page, 'idle', 'Ready');
  });
});

test("a run can be cancelled while the server's key downloads", async (t) => {
  const site = await serveDemoPage({ ...backend, port: 0, relay: backend.relay.url });
  t.after(() => site.close());
  const page = await newPage(t, browser);
  await page.route('**/server-key', () => undefined);
  await page.goto(site.url);
  await button(page, 'Start').click();
  await says(page, 'running', 'Fetching');
  await button(page, 'Cancel').click();
  await says(page, 'idle', 'Cancelled');
});

test('a wrong fingerprint is named, and nothing is sent', async (t) => {
  const fingerprint = '0'.repeat(64);
  const page = await openDemo(t, { served: { fingerprint } });
  await button(page, 'Start').click();
  const { state, message } = await outcome(page);
  assert.equal(state, 'error');
  assert.match(message, new RegExp(`fingerprint .* ${backend.fingerprint}, but ${fingerprint}`));
  assert.equal(await text(page, '[data-counter=sent]'), '0 B');
});

test('the page, on a phone without WebTransport', async (t) => {
  const page = await openDemo(t, {
    context: { viewport: { width: 360, height: 740 }, colorScheme: 'dark' },
    prepare: (page) => page.addInitScript(() => delete globalThis.WebTransport),
  });
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  const selected = (name) =>
    page.locator('.inspector h2').getByText(name, { exact: true }).waitFor();

  await t.test('falls back to WebSocket, driven by the keyboard alone', async () => {
    await press('Tab', 'Tab', 'ArrowRight', 'Tab', 'Tab', 'Enter');
    await assertSuccess(page, /^WebSocket$/);
    assert.equal(await text(page, '#delay-value'), '10 ms');
    await press('Tab', 'Tab', 'Tab', 'ArrowRight', 'ArrowRight', 'ArrowDown');
    await selected('Block 2, 1');
    await press(...Array(7).fill('ArrowDown'));
    await selected('Piece 0');
    await press('ArrowRight', 'ArrowUp');
    await selected('Block 7, 7');
    await press('End', 'ArrowLeft');
    await selected('Piece 16');
    await press('Home');
    await selected('Hello');
    const ticket = page.locator('#ticket');
    while (!(await ticket.evaluate((input) => input.matches(':focus')))) await press('Tab');
    assert.equal(await page.evaluate(() => String(getSelection())), await ticket.inputValue());
    await press('Tab');
    await page.keyboard.type('by keyboard\n');
    assert.equal(await text(page, '#message-reply bdi'), 'by keyboard');
  });

  await t.test("brings a tapped packet's details into view", async () => {
    await clickBlock(page, 1, 1);
    await selected('Block 1, 1');
    const { y, height } = await page.locator('.fields').first().boundingBox();
    assert.ok(y > 0 && y + height <= 740, `they are at ${y}`);
    assert.ok((await smallestText(page)) >= 12);
  });

  await t.test('does not scroll sideways, even for a long reply', async () => {
    await (await sendMessage(page, 'x'.repeat(1024))).waitFor();
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  });
});
