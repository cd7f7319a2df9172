// The demo page: the controls start a real exchange, and the visualiser draws its events.
import { connect, describeSteps, type Mode, type Session } from 'mctiny';
import { byId, setText } from '../dom.js';
import { errorMessage, formatDuration, formatHex } from '../format.js';
import { MessageBox } from '../message-box.js';
import { showSummary, TRANSPORT_NAMES } from '../summary.js';
import { Visualiser } from '../visualiser/index.js';
import { Controls, type Settings } from './controls.js';
import { loadTarget } from './target.js';

const TIMEOUT_MS = 20_000;
const IMPAIRED_TIMEOUT_MS = 120_000;
const MESSAGE_TIMEOUT_MS = 15_000;

const MODE_SENTENCES: Record<Mode, string> = {
  hybrid: 'Hybrid mode adds ML-KEM-768 and X25519 to Classic McEliece, in 4 more packets.',
  mceliece: 'This is the paper’s exchange, exactly. It relies on Classic McEliece alone.',
};

const visualiser = new Visualiser(byId('visualiser', HTMLElement));
const messageBox = new MessageBox(byId('message', HTMLElement));
const controls = new Controls({
  start: () => void start(),
  cancel: () => running?.abort(),
  changeMode: () => void prepare(),
});
let running: AbortController | undefined;
let session: Session | undefined;
/** Counts runs and changes of mode, so that a slow `prepare` cannot undo what followed it. */
let turn = 0;

function showStatus(state: 'idle' | 'running' | 'done' | 'error', text: string): void {
  const status = byId('status', HTMLElement);
  status.dataset.state = state;
  setText(status, text);
}

/** Shows a session's results, and wipes the one before it. */
function adopt(next: Session | undefined): void {
  session?.close();
  session = next;
  showSummary(
    byId('summary', HTMLElement),
    next && {
      mode: next.mode,
      stats: next.stats,
      keyCheck: formatHex(next.exportKey('key check', 8)),
    },
  );
  setText(byId('ticket', HTMLElement), next ? formatHex(next.ticket) : '–');
  messageBox.attach(next && ((text) => next.request(text, { timeoutMs: MESSAGE_TIMEOUT_MS })));
}

async function prepare(): Promise<void> {
  const thisTurn = ++turn;
  const { mode } = controls.settings;
  adopt(undefined);
  try {
    const target = loadTarget();
    const previewing = describeSteps(mode).then((steps) => {
      if (turn === thisTurn) visualiser.preview(steps);
    });
    await Promise.all([target, previewing]);
    if (turn === thisTurn) showStatus('idle', `Ready. ${MODE_SENTENCES[mode]}`);
  } catch (error) {
    if (turn === thisTurn) showStatus('error', errorMessage(error));
  }
}

async function exchange({ mode, impairment }: Settings, signal: AbortSignal): Promise<Session> {
  const [{ relay, serverKey }, steps] = await Promise.all([loadTarget(), describeSteps(mode)]);
  visualiser.start(steps);
  return connect(relay, {
    serverKey,
    mode,
    impairment,
    signal,
    timeoutMs: impairment.delayMs + impairment.loss > 0 ? IMPAIRED_TIMEOUT_MS : TIMEOUT_MS,
    onProgress(progress) {
      visualiser.update(progress);
      if (progress.keyReady) showStatus('running', 'Sending the key, one block to a packet…');
    },
  });
}

async function start(): Promise<void> {
  turn++;
  const { signal } = (running = new AbortController());
  controls.setRunning(true);
  adopt(undefined);
  showStatus('running', 'Making a one-time McEliece key in WebAssembly…');
  try {
    const established = await exchange(controls.settings, signal);
    const { totalMs, transport } = established.stats;
    adopt(established);
    visualiser.finish(established.stats);
    showStatus(
      'done',
      `Both sides hold the same key, after ${formatDuration(totalMs)} over ${TRANSPORT_NAMES[transport]}. Select any packet to look inside.`,
    );
  } catch (error) {
    visualiser.stop();
    if (signal.aborted) showStatus('idle', 'Cancelled. The server has nothing to clean up.');
    else showStatus('error', errorMessage(error));
  } finally {
    running = undefined;
    controls.setRunning(false);
  }
}

void prepare();
