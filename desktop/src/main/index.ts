// The main process: puts the parts together and ties them to the window's life.
import { join } from 'node:path';
import { app, dialog } from 'electron';
import type { PacketEvent } from 'mctiny';
import type { Emit, Run } from '../shared/api.js';
import { errorMessage } from '../../../web/src/format.js';
import type { Conversation } from '../../../web/src/tour/visits.js';
import { BundledServer } from './bundled-server.js';
import { ConventionalServer } from './conventional-server.js';
import { Courier } from './courier.js';
import { Crowd } from './crowd.js';
import { askForFile, askWhereToExport, confirmed } from './dialogs.js';
import { canWriteIn, writeAtomically } from './files.js';
import { History } from './history.js';
import { answerRequests } from './ipc.js';
import { KeyImport } from './key-import.js';
import { installMenu } from './menu.js';
import { confinePages, PAGE_URL, servePage } from './page.js';
import { Profiles } from './profiles.js';
import { Runner } from './runner.js';
import { stepsOf } from './steps.js';
import { Theft } from './theft.js';
import { Tour } from './tour.js';
import { formatTrace, readExportedTrace } from './trace-formats.js';
import { createWindow } from './window.js';

async function open(): Promise<void> {
  await app.whenReady();
  servePage();
  const folder = app.getPath('userData');
  const window = createWindow(folder);

  // Notices from before the page has loaded wait for its snapshot.
  let earlyNotices: string[] | undefined = [];
  const emit: Emit = (name, payload) => {
    if (name === 'notice' && earlyNotices) earlyNotices.push(payload as string);
    else if (!window.isDestroyed()) window.webContents.send(`event:${name}`, payload);
  };
  const server = new BundledServer(join(folder, 'server'), emit);
  const profiles = new Profiles(folder, emit);
  const history = new History(folder, emit);
  const conventional = new ConventionalServer(emit);
  const theft = new Theft(server, join(folder, 'stolen-keys'), emit);
  const keep = (run: Run, events: PacketEvent[]): void => {
    history.add(run, events);
    theft.follow(run);
  };
  const runner = new Runner(server, conventional, profiles, keep, emit);
  const crowd = new Crowd(server, conventional, emit);
  const courier = new Courier(server, emit);
  const tour = new Tour(join(folder, 'tour'), emit);
  const keys = new KeyImport();

  answerRequests(window, {
    snapshot() {
      const notices = earlyNotices ?? [];
      earlyNotices = undefined;
      return { profiles: profiles.all, runs: history.all, server: server.state, notices };
    },
    steps: stepsOf,
    run: (settings) => runner.run(settings),
    compare: (settings) => runner.compare(settings),
    cancel: () => runner.cancel(),
    restartServer() {
      if (server.state.state !== 'starting') conventional.restart();
      return server.restart();
    },
    replaceIdentity: () => server.replaceIdentity(),
    rotateKeys: () => server.rotate(),
    async reseedKeys() {
      if (runner.busy) throw new Error('A reseed would end the exchange. Let it finish first.');
      await server.reseed();
      theft.noteReseed();
    },
    stealKeys: () => theft.steal(history.all),
    startCrowd: () => crowd.run(),
    stopCrowd: crowd.stop,
    async sendFile(settings) {
      if (settings.source === 'sample') return courier.send(undefined, settings);
      const path = await askForFile(window, 'Choose a file to send');
      return path ? courier.send(path, settings) : { state: 'cancelled' };
    },
    cutConnection: courier.cut,
    stopFile: courier.cancel,
    async chooseKeyFile() {
      const path = await askForFile(window, "Choose the server's public key");
      return path ? keys.fromFile(path) : undefined;
    },
    readKeyFile: (path) => keys.fromFile(path),
    fetchKey: (url) => keys.fromUrl(url.trim()),
    saveProfile: async (draft) =>
      profiles.save(draft, await keys.confirmed(draft, profiles.keyOf(draft))),
    async removeProfile(id) {
      const question = `Remove “${profiles.find(id).name}” and its key?`;
      if (await confirmed(window, question, 'Remove')) profiles.remove(id);
    },
    readTrace: (id) => history.traceOf(id),
    async exportTrace(id, format) {
      const trace = await history.traceOf(id);
      const path = await askWhereToExport(window, trace.run, format);
      if (path) writeAtomically(path, formatTrace(trace, format));
      return path;
    },
    async openTrace() {
      const path = await askForFile(window, 'Open a trace that was exported as JSON');
      return path ? readExportedTrace(path) : undefined;
    },
    async clearHistory() {
      if (await confirmed(window, 'Delete every run and its trace?', 'Delete')) history.clear();
    },
    orderRig: async (order) => (await tour.order(order)).state,
    rigKeyCheck: async (ticket) => (await tour.order('read', ticket)).keyCheck,
    converse: () => tour.visit('conversation') as Promise<Conversation>,
    async downloadPicture() {
      await tour.visit('picture');
    },
    endVisit: tour.endVisit,
  });
  installMenu(emit);

  app.on('second-instance', () => {
    if (window.isMinimized()) window.restore();
    window.focus();
  });
  // On macOS too: a server without a window would be easy to forget.
  app.on('window-all-closed', () => {
    app.quit();
  });
  // Left to die with its process, a run would be recorded as a failure.
  app.on('before-quit', (event) => {
    crowd.stop();
    if (!runner.busy) return;
    event.preventDefault();
    void runner.cancel().then(app.quit.bind(app));
  });
  app.on('will-quit', () => {
    server.stop();
    theft.discard();
    tour.stop();
  });
  window.webContents.on('render-process-gone', (_event, { reason }) => {
    void runner.cancel();
    courier.cancel();
    tour.endVisit();
    crowd.stop();
    if (window.isDestroyed()) return;
    // A page that crashes before its first snapshot would only crash again.
    if (earlyNotices) {
      giveUp(`The window's process stopped (${reason}).`);
    } else if (reason !== 'clean-exit') {
      earlyNotices = [`The window's process stopped (${reason}) and was started again.`];
      window.reload();
    }
  });
  void window.loadURL(PAGE_URL).catch(console.warn);
}

function giveUp(error: unknown): void {
  console.error(errorMessage(error));
  dialog.showErrorBox('McTiny cannot start', errorMessage(error));
  app.exit(1);
}

// Without this check, the lock would fail as if another instance held it.
if (!canWriteIn(app.getPath('userData'))) {
  const problem = `It cannot write to its data folder, ${app.getPath('userData')}. Make that writable, or choose another with --user-data-dir=FOLDER.`;
  void app.whenReady().then(giveUp.bind(undefined, problem));
} else if (app.requestSingleInstanceLock()) {
  confinePages();
  open().catch(giveUp);
} else {
  app.quit();
}
