// What the visualiser costs. One real exchange's reports are played to it at their own times, so
// that Chromium does nothing else, and then to nobody.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { launchChromium, libraryFiles, serveFiles, startBackend } from '../browser/support.mjs';
import { ROOT } from '../support/programs.mjs';
import { alternate, row } from './statistics.mjs';

/** For the browser to finish painting. */
const SETTLING_MS = 300;

/** Runs in a page. */
async function recordReports({ relay, fingerprint }) {
  const { connect, loadServerKey } = await import('/mctiny.mjs');
  const serverKey = await loadServerKey('/server-key', { fingerprint });
  const reports = [];
  (await connect(relay, { serverKey, onProgress: (report) => reports.push(report) })).close();
  return JSON.stringify(reports);
}

/** Runs in a page, and leaves `play` there. */
async function mount({ script, recording }) {
  const { onProgress } = (await import(script)).mountVisualiser(document.body);
  const reports = JSON.parse(recording);
  globalThis.play = (drawn) =>
    Promise.all(
      reports.map(async (report) => {
        await new Promise((resolve) => setTimeout(resolve, report.elapsedMs));
        if (drawn) onProgress(report);
      }),
    );
}

/** `builds` names the bundles of the visualiser to compare. */
export async function measure({
  rounds = 7,
  builds = { drawing: join(ROOT, 'dist/mctiny-visualiser.mjs') },
} = {}) {
  const [browser, backend] = await Promise.all([launchChromium(), startBackend()]);
  const scripts = Object.entries(builds).map(([name, path]) => [
    `/${name}.mjs`,
    readFileSync(path),
  ]);
  const files = { ...libraryFiles(), ...Object.fromEntries(scripts) };
  const site = await serveFiles({ ...files, '/server-key': backend.serverKey });
  try {
    const session = await browser.newBrowserCDPSession();
    async function cpuMs() {
      const { processInfo } = await session.send('SystemInfo.getProcessInfo');
      return 1000 * processInfo.reduce((sum, { cpuTime }) => sum + cpuTime, 0);
    }
    const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
    await page.goto(site.url);
    const { relay, fingerprint } = backend;
    const recording = await page.evaluate(recordReports, { relay: relay.url, fingerprint });

    async function costOf(drawn) {
      const before = await cpuMs();
      await page.evaluate(`play(${drawn})`);
      await sleep(SETTLING_MS);
      return (await cpuMs()) - before;
    }
    const contenders = scripts.map(([script]) => async () => {
      await page.reload();
      await page.evaluate(mount, { script, recording });
      await page.locator('.grid *').first().waitFor();
      await sleep(SETTLING_MS);
      const undrawn = await costOf(false);
      return (await costOf(true)) - undrawn;
    });
    const samples = await alternate({ rounds }, ...contenders);
    return Object.fromEntries(Object.keys(builds).map((name, at) => [name, row(samples[at])]));
  } finally {
    site.close();
    await Promise.all([browser.close(), backend.stop()]);
  }
}
