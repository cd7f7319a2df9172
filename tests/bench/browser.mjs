// The exchange from Chromium through a loopback relay, against the cost of only moving its bytes.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { launchChromium, libraryFiles, serveFiles, startBackend } from '../browser/support.mjs';
import { column, row } from './statistics.mjs';

const WARM_UP_ROUNDS = 3;

/** Runs in the page. Both times run from the first byte written to the last byte read. */
async function alternate({ relay, fingerprint, rounds }) {
  const { connect, describeSteps, KeyPool, loadServerKey } = await import('/mctiny.mjs');
  const { timeEcho } = await import('/echo.mjs');
  const serverKey = await loadServerKey('/server-key', { fingerprint });

  async function exchange() {
    const keyPool = new KeyPool({ size: 1 });
    await keyPool.ready();
    const options = { serverKey, keyPool, mode: 'mceliece', relayTransport: 'webtransport' };
    const session = await connect(relay.url, options);
    // The pool has been making its next key meanwhile. The echo gets an idle machine.
    await keyPool.ready();
    keyPool.close();
    session.close();
    return session.stats.exchangeMs;
  }

  const steps = await describeSteps('mceliece');
  const times = [];
  while (times.length < rounds)
    times.push({ ours: await exchange(), baseline: (await timeEcho(relay, steps)).movingMs });
  return times;
}

/** Lends Chromium, a blank site with the library, and a relay to a server and to a UDP echo. */
export async function withEchoingRelay(use) {
  const echo = createSocket({ type: 'udp4', recvBufferSize: 2 ** 22 }).bind(0, '127.0.0.1');
  echo.on('message', (datagram, { port, address }) => echo.send(datagram, port, address));
  await once(echo, 'listening');
  let backend, browser, site;
  try {
    const relayFlags = ['--upstream', `echo=127.0.0.1:${echo.address().port}`];
    backend = await startBackend({ relayFlags });
    const { serverKey, fingerprint } = backend;
    const { url, port, certificateHashes } = backend.relay;
    site = await serveFiles({
      ...libraryFiles(),
      '/echo.mjs': readFileSync(new URL('echo.mjs', import.meta.url)),
      '/server-key': serverKey,
    });
    browser = await launchChromium();
    return await use({
      browser,
      site,
      relay: { url, port, certificateHashes },
      serverKey,
      fingerprint,
    });
  } finally {
    echo.close();
    site?.close();
    await Promise.all([browser?.close(), backend?.stop()]);
  }
}

export const measure = ({ rounds = 15 } = {}) =>
  withEchoingRelay(async ({ browser, site, relay, fingerprint }) => {
    const page = await browser.newPage();
    await page.goto(site.url);
    const settings = { relay, fingerprint, rounds: WARM_UP_ROUNDS + rounds };
    const times = (await page.evaluate(alternate, settings)).slice(WARM_UP_ROUNDS);
    return { relayChromium: row(column(times, 'ours'), column(times, 'baseline')) };
  });
