// The demo page: the controls start a real exchange, and the visualiser draws its events.
import { connect, describeSteps, McTinyError, type Mode, type Session } from 'mctiny';
import { byId, setText } from '../dom.js';
import { errorMessage, formatDuration, formatHex } from '../format.js';
import { blameLoss, SilenceWatch } from '../silence.js';
import { describeProgress, showStatus, type State } from '../status.js';
import { showSummary, TRANSPORT_NAMES } from '../summary.js';
import { Tour } from '../tour/tour.js';
import { Visualiser } from '../visualiser/visualiser.js';
import { Controls, type Settings } from './controls.js';
import { MessageBox } from './message-box.js';
import { setUpServerPanel } from './server-panel.js';
import { explainSilence, loadTarget, Outage } from './target.js';
import { tourHost } from './tour-host.js';

const TIMEOUT_MS = 120_000;
/** A server that is restarting is back well within this. */
const GIVE_UP_AFTER_SILENT_MS = 20_000;

const MODE_SENTENCES: Record<Mode, string> = {
  hybrid: 'Hybrid mode adds ML-KEM-768 and X25519 to Classic McEliece, in 4 more packets.',
  mceliece: 'This is the paper’s exchange, exactly. It relies on Classic McEliece alone.',
};

const visualiser = new Visualiser(byId('visualiser', HTMLElement));
const ticket = byId('ticket', HTMLInputElement);
const messageBox = new MessageBox({
  explainSilence: (silentMs) =>
    explainSilence(held && blameLoss(held.settings.impairment, silentMs)),
  expired() {
    adopt(undefined);
    say('idle', 'The session expired after seven idle minutes. Press Start for a new key.');
  },
});
const controls = new Controls({
  start: () => void start(),
  cancel: () => running?.abort(),
  changeMode: () => void prepare(),
  changePath: showPath,
});
let running: AbortController | undefined;
let held: { session: Session; settings: Settings } | undefined;
/** Counts runs and changes of mode, so that a slow `prepare` cannot undo what followed it. */
let turn = 0;

function say(state: State, text: string): void {
  showStatus(byId('status', HTMLElement), state, text);
}

/** A session keeps the delay and loss that it began with, wherever the sliders go. */
function showPath(): void {
  const { delayMs, loss } = controls.settings.impairment;
  const kept = held?.settings.impairment;
  const text =
    kept && (kept.delayMs !== delayMs || kept.loss !== loss)
      ? `This session keeps its ${kept.delayMs} ms of delay and ${Math.round(kept.loss * 100)}% loss. Press Start to use the new settings.`
      : '';
  setText(byId('path-note', HTMLElement), text);
}

/** Shows a session's results, and wipes the one before it. */
function adopt(next: typeof held): void {
  held?.session.close();
  held = next;
  const session = next?.session;
  const keyCheck = formatHex(session?.exportKey('key check', 8) ?? []);
  showSummary(byId('summary', HTMLElement), session && { stats: session.stats, keyCheck });
  ticket.value = formatHex(session?.ticket ?? []);
  ticket.disabled = !session;
  messageBox.attach(session);
  showPath();
}

async function explain(error: unknown, { impairment }: Settings): Promise<string> {
  const lostContact = ['TIMEOUT', 'RELAY_UNREACHABLE'];
  if (!(error instanceof McTinyError) || !lostContact.includes(error.code)) {
    return errorMessage(error);
  }
  // A run that was silent for long has been given up before this.
  return explainSilence(blameLoss(impairment, 0));
}

async function prepare(): Promise<void> {
  const thisTurn = ++turn;
  const { mode } = controls.settings;
  adopt(undefined);
  try {
    const previewing = describeSteps(mode).then((steps) => {
      if (turn === thisTurn) visualiser.preview(steps);
    });
    await Promise.all([loadTarget(), previewing]);
    if (turn === thisTurn) say('idle', `Ready. ${MODE_SENTENCES[mode]}`);
  } catch (error) {
    if (turn === thisTurn) say('error', errorMessage(error));
  }
}

/** Says who is not answering while that lasts, and in the end gives up. */
function watchSilence(impairment: Settings['impairment'], run: AbortController): SilenceWatch {
  let asking = false;
  const watch = new SilenceWatch(impairment.delayMs, (silentMs) => {
    if (asking) return;
    asking = true;
    const excuse = blameLoss(impairment, silentMs);
    void explainSilence(excuse).then((sentence) => {
      asking = false;
      if (!watch.silent) return;
      if (sentence !== excuse && silentMs > GIVE_UP_AFTER_SILENT_MS)
        run.abort(new Outage(sentence));
      else if (watch.sentAny) say('silent', sentence);
    });
  });
  return watch;
}

async function exchange({ mode, impairment }: Settings, run: AbortController): Promise<Session> {
  const { signal } = run;
  const previewing = describeSteps(mode).then((described) => {
    visualiser.preview(described);
    return described;
  });
  const [steps, { address, serverKey }] = await Promise.all([previewing, loadTarget(signal)]);
  visualiser.start(steps);
  say('running', 'Reaching the relay, and making a one-time McEliece key in WebAssembly…');
  const watch = watchSilence(impairment, run);
  return connect(address, {
    serverKey,
    mode,
    impairment,
    signal,
    timeoutMs: TIMEOUT_MS,
    captureDatagrams: true,
    onProgress(progress) {
      visualiser.update(progress);
      watch.hear(progress);
      if (watch.sentAny && !watch.silent) say('running', describeProgress(progress));
    },
  }).finally(watch.stop.bind(watch));
}

async function start(): Promise<void> {
  turn++;
  const run = (running = new AbortController());
  const { settings } = controls;
  controls.setRunning(true);
  adopt(undefined);
  say('running', 'Fetching the server’s public key…');
  try {
    const session = await exchange(settings, run);
    const { totalMs, transport } = session.stats;
    adopt({ session, settings });
    visualiser.finish(totalMs);
    say(
      'done',
      `Both sides hold the same key, after ${formatDuration(totalMs).replace(' ', '\u00a0')} over ${TRANSPORT_NAMES[transport]}.`,
    );
  } catch (error) {
    visualiser.stop();
    const cause: unknown = run.signal.aborted ? run.signal.reason : error;
    if (!run.signal.aborted || cause instanceof Outage)
      say('error', await explain(cause, settings));
    else say('idle', 'Cancelled. The server has nothing to clean up.');
  } finally {
    running = undefined;
    controls.setRunning(false);
  }
}

ticket.addEventListener('focus', () => {
  ticket.select();
});
new Tour(tourHost, () => running?.abort());
void setUpServerPanel();
void prepare();
