// `keepClientKey`, in Chromium.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { generateClientKey, keepClientKey } from 'mctiny';
import { FULL_RELEASES } from '../compatibility/releases.mjs';
import { launchChromium, libraryFiles, newPage, serveFiles } from './support.mjs';

/** The key's fingerprint, or the error. */
const keep = (page, name) =>
  page.evaluate(async (name) => {
    const { keepClientKey } = await import('/mctiny.mjs');
    return keepClientKey(name).then(
      ({ fingerprint }) => fingerprint,
      ({ code, reason, message }) => ({ code, reason, message }),
    );
  }, name);

/** Calls a method of the store, and resolves to its result. */
const inStore = (page, ...call) =>
  page.evaluate(async ([method, ...args]) => {
    const resultOf = (request) =>
      new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
    const database = await resultOf(indexedDB.open('mctiny'));
    const store = database.transaction('client-keys', 'readwrite').objectStore('client-keys');
    return resultOf(store[method](...args)).finally(() => database.close());
  }, call);

test('keepClientKey', async (t) => {
  const [browser, site] = await Promise.all([launchChromium(), serveFiles(libraryFiles())]);
  const page = await newPage(t, browser);
  t.after(() => browser.close());
  t.after(site.close);
  const other = await page.context().newPage();
  await Promise.all([page.goto(site.url), other.goto(site.url)]);
  const key = await generateClientKey();
  const text = key.toText();

  await t.test("opens each release's key, in a database as 2.0.0 makes it", async () => {
    await page.evaluate(async () => {
      const request = indexedDB.open('mctiny', 1);
      request.onupgradeneeded = () => request.result.createObjectStore('client-keys');
      await new Promise((resolve) => (request.onsuccess = resolve));
      request.result.close();
    });
    for (const { version, path } of FULL_RELEASES) {
      const { clientKey, client } = JSON.parse(readFileSync(path('throwaway-deployment.json')));
      await inStore(page, 'put', clientKey, version);
      assert.equal(await keep(page, version), client);
    }
  });

  await t.test(
    'gives one key for a name, to tabs that ask at once and after a reload',
    async () => {
      const names = Array.from({ length: 10 }, (_, i) => `app ${i}`);
      const keepAll = (tab) => Promise.all(names.map((name) => keep(tab, name)));
      const [first, ...others] = await Promise.all([page, other, page].map(keepAll));
      for (const fingerprint of first) assert.match(fingerprint, /^[\da-f]{64}$/);
      assert.equal(new Set(first).size, names.length);
      await page.reload();
      for (const each of [...others, await keepAll(page)]) assert.deepEqual(each, first);
    },
  );

  await t.test('replaces a damaged key, once for all tabs', async () => {
    const mistyped = text.slice(0, -1) + (text.endsWith('0') ? '1' : '0');
    for (const damaged of ['', 'undefined', text.slice(0, 50), mistyped, null, { text }]) {
      await inStore(page, 'put', damaged, 'damaged');
      const [one, two] = await Promise.all([keep(page, 'damaged'), keep(other, 'damaged')]);
      assert.match(one, /^[\da-f]{64}$/);
      assert.notEqual(one, key.fingerprint);
      assert.equal(two, one);
    }
  });

  await t.test("leaves a later release's key alone", async () => {
    const later = text.replace('-1-', '-2-');
    await inStore(page, 'put', later, 'later');
    assert.equal((await keep(page, 'later')).reason, 'UNKNOWN_VERSION');
    assert.equal(await inStore(page, 'get', 'later'), later);
  });

  await t.test('makes a new key once the database is deleted', async () => {
    const before = await keep(page, 'app');
    await page.evaluate(() => void indexedDB.deleteDatabase('mctiny'));
    const after = await keep(page, 'app');
    assert.match(after, /^[\da-f]{64}$/);
    assert.notEqual(after, before);
  });

  await t.test('gives no key that it could not store', async () => {
    await other.evaluate(() => {
      IDBObjectStore.prototype.put = function () {
        this.transaction.abort();
      };
    });
    const { code, message } = await keep(other, 'unwritten');
    assert.equal(code, 'KEY_UNREADABLE');
    assert.match(message, /does not let the page keep a key/);
  });

  await t.test('needs a name, and a browser', async () => {
    assert.equal((await keep(page, undefined)).code, 'INVALID_ARGUMENT');
    await assert.rejects(keepClientKey('app'), { code: 'INVALID_ARGUMENT', message: /browser/ });
  });
});
