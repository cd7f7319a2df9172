// npm run desktop [-- ELECTRON_FLAG...]: builds what it needs, then opens the app.
import { APP, buildDesktop } from './desktop-build.mjs';
import { findElectron, installElectronLibraries } from './desktop-electron.mjs';
import { fail, run } from './lib/shell.mjs';

await buildDesktop();
const electron = findElectron();
installElectronLibraries(electron);
if (process.platform === 'linux' && !process.env.DISPLAY && !process.env.WAYLAND_DISPLAY) {
  fail('there is no display. On a machine without one, try "xvfb-run npm run desktop".');
}
// Chromium refuses to start as root with its sandbox on.
const flags = process.getuid?.() === 0 ? ['--no-sandbox'] : [];
// An editor built on Electron may have set this for its terminal.
const env = { ELECTRON_RUN_AS_NODE: undefined };
run(electron.executable, [APP, ...flags, ...process.argv.slice(2)], { show: true, env });
