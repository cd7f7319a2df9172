// The window: connects its parts to the main process's events.
import { byId } from '../../../web/src/dom.js';
import { errorMessage } from '../../../web/src/format.js';
import { Tour } from '../../../web/src/tour/tour.js';
import type { Run } from '../shared/api.js';
import { showComparison } from './comparison.js';
import { FilePanel } from './file-panel.js';
import { History } from './history.js';
import { button, desktop, reporting, selectTab, setUpTabs, showNotice } from './page.js';
import { ProfileDialog } from './profile-dialog.js';
import { ServerPanel } from './server-panel.js';
import { Stage } from './stage.js';
import { setUpTheft, showVerdicts } from './theft-panel.js';
import { Toolbar } from './toolbar.js';
import { tourHost } from './tour-host.js';

let running = false;
const stage = new Stage();
const toolbar = new Toolbar(reporting(preview));
const serverPanel = new ServerPanel();
const filePanel = new FilePanel(() => toolbar.settings.clientKey);
const profileDialog = new ProfileDialog(({ id }) => {
  toolbar.select(id);
});
const history = new History((trace) => {
  if (!running) stage.showPast(trace);
  return !running;
});

const tour = new Tour(
  tourHost,
  reporting(() => Promise.all([desktop.cancel(), desktop.stopCrowd(), desktop.stopFile()])),
);

const cancel = button('cancel', () => desktop.cancel());
const start = button('start', () => perform(async () => [await desktop.run(toolbar.settings)]));
const compare = button('compare', async () => {
  const { server, mode } = toolbar.settings;
  selectTab('engines');
  showComparison([]);
  showComparison(await perform(() => desktop.compare({ server, mode })));
});
button('add-server', () => {
  profileDialog.open();
});
button('edit-server', () => {
  profileDialog.open(toolbar.profile);
});

/** Shows the packets that the settings call for, unless a run is on the stage. */
async function preview(): Promise<void> {
  const { mode, clientKey } = toolbar.settings;
  const steps = await desktop.steps({ mode, clientKey });
  if (stage.idle) stage.preview(steps);
}

function setRunning(value: boolean): void {
  const hadFocus = [start, cancel].some((each) => each === document.activeElement);
  running = start.disabled = compare.disabled = value;
  cancel.disabled = !value;
  if (hadFocus) (value ? cancel : start).focus();
}

async function perform(request: () => Promise<Run[]>): Promise<Run[]> {
  setRunning(true);
  try {
    const runs = await request();
    const last = runs.at(-1);
    if (last) stage.finish(last);
    history.select(last?.id);
    return runs;
  } catch (error) {
    stage.fail(errorMessage(error));
    return [];
  } finally {
    setRunning(false);
  }
}

async function load(): Promise<void> {
  desktop.on('notice', showNotice);
  desktop.on('server', serverPanel.showState.bind(serverPanel));
  desktop.on('reading', serverPanel.showReading.bind(serverPanel));
  desktop.on('crowd', serverPanel.showCrowd.bind(serverPanel));
  desktop.on('conventional', serverPanel.showConventional.bind(serverPanel));
  desktop.on('delivery', filePanel.showDelivery.bind(filePanel));
  desktop.on('theft', showVerdicts);
  desktop.on('silence', stage.showSilence.bind(stage));
  desktop.on('intervention', stage.mark.bind(stage));
  desktop.on('transfer', stage.showTransfer.bind(stage));
  desktop.on('runs', history.show.bind(history));
  desktop.on('progress', stage.update.bind(stage));
  desktop.on('profiles', (profiles) => {
    toolbar.showProfiles(profiles);
    profileDialog.closeIfRemoved(profiles);
  });
  desktop.on('command', (id) => {
    if (!profileDialog.isOpen && !tour.isOpen) byId(id, HTMLButtonElement).click();
  });

  const { profiles, runs, server, notices } = await desktop.snapshot();
  desktop.on('started', (packets) => {
    history.select(undefined);
    stage.start(packets);
  });
  toolbar.showProfiles(profiles);
  history.show(runs);
  serverPanel.showState(server);
  await preview();
  showComparison([]);
  for (const notice of notices) showNotice(notice);
  setRunning(false);
  start.focus();
}

setUpTabs();
setUpTheft();
reporting(load)();
