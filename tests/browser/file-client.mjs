import { startTestServer } from 'mctiny/testing';
import { libraryFiles, newPage, serveFiles } from './support.mjs';

/** A page, and in it a client of a server with that store. */
export async function clientInPage(t, browser, store, webTransport, relayTransport) {
  const server = await startTestServer({ files: store, webTransport });
  const site = await serveFiles(libraryFiles());
  t.after(() => Promise.all([server.close(), site.close()]));
  const page = await newPage(t, browser);
  await page.goto(site.url);
  const { relayUrl, serverKeyUrl, fingerprint } = server;
  const client = await page.evaluateHandle(
    async ({ relayUrl, serverKeyUrl, fingerprint, relayTransport }) => {
      const { createClient, loadServerKey } = await import('/mctiny.mjs');
      const serverKey = await loadServerKey(serverKeyUrl, { fingerprint });
      return createClient(relayUrl, { serverKey, relayTransport, timeoutMs: 90_000 });
    },
    { relayUrl, serverKeyUrl, fingerprint, relayTransport },
  );
  return { page, client };
}
