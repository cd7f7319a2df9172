import type { Progress, Step } from 'mctiny';
import { html, setText } from '../dom.js';
import { Chart, type Mark } from './chart.js';
import { Counters } from './counters.js';
import { Grid, Legend } from './grid.js';
import { Inspector } from './inspector.js';
import { Phases } from './phases.js';
import { Player } from './player.js';
import { Run } from './run.js';
import styles from './visualiser.css';
import { explainHello } from './wording.js';

const HINT = 'Each cell is a packet. Select one to look inside.';

type Stage = 'idle' | 'running' | 'finished' | 'stopped';

/** Between the pictures of a live exchange, which needs the processor more than they do. */
const LIVE_FRAME_MS = 200;

/** Draws an exchange from the core's events, at most once per frame, in the shadow tree of `host`. */
export class Visualiser {
  readonly #counters = new Counters();
  readonly #grid = new Grid((byPointer) => {
    this.#draw();
    if (byPointer) this.#inspector.reveal();
  });
  readonly #legend = new Legend();
  readonly #remark = html('p', { class: 'note remark', part: 'remark' });
  readonly #player = new Player(this.#invalidate.bind(this));
  readonly #phases = new Phases();
  readonly #chart = new Chart();
  readonly #inspector = new Inspector(this.#invalidate.bind(this));
  #run = new Run([]);
  #marks: Mark[] = [];
  #stage: Stage = 'idle';
  #frameRequested = false;
  #liveFrame: ReturnType<typeof setTimeout> | undefined;

  constructor(private readonly host: HTMLElement) {
    // A constructed sheet is neither inline nor fetched, so no Content Security Policy objects.
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(styles);
    const shadow = host.attachShadow({ mode: 'open' });
    shadow.adoptedStyleSheets = [sheet];
    const stage = html(
      'section',
      { class: 'panel stage', part: 'stage', 'aria-label': 'The exchange' },
      this.#counters.element,
      this.#grid.element,
      html('div', { class: 'stage-notes' }, this.#legend.element, this.#player.element),
      this.#remark,
    );
    const panels = [stage, this.#phases.element, this.#chart.element, this.#inspector.element];
    shadow.append(html('div', { class: 'visualiser', part: 'panels' }, ...panels));
    this.#draw();
  }

  /** Shows the packets of an exchange that has not begun, all waiting. */
  preview(steps: readonly Step[]): void {
    this.#begin(steps, 'idle');
  }

  start(steps: readonly Step[]): void {
    this.#begin(steps, 'running');
  }

  /** Whether the report belongs to the exchange on show, whose first query is sent only once. */
  isContinuedBy({ events, elapsedMs, total }: Progress): boolean {
    const { steps, nowMs, packets } = this.#run;
    const begunAgain = events.some(({ type, step }) => type === 'sent' && packets[step]?.sends);
    return this.#stage === 'running' && total === steps.length && elapsedMs >= nowMs && !begunAgain;
  }

  update({ events, elapsedMs, keyReady }: Progress): void {
    if (this.#stage !== 'running') return;
    for (const event of events) this.#run.record(event);
    if (keyReady) this.#run.keyReadyAtMs ??= elapsedMs;
    this.#run.nowMs = elapsedMs;
    this.#liveFrame ??= setTimeout(this.#invalidate.bind(this), LIVE_FRAME_MS);
  }

  /** Flags a moment on the chart. */
  mark(mark: Mark): void {
    this.#marks.push(mark);
    this.#invalidate();
  }

  finish(totalMs = 0): void {
    this.#run.nowMs = Math.max(this.#run.nowMs, totalMs);
    this.#end('finished');
  }

  /** Ends the picture of an exchange that was cancelled or has failed. */
  stop(): void {
    if (this.#stage !== 'running') return;
    this.#run.abandon();
    this.#end('stopped');
  }

  #begin(steps: readonly Step[], stage: Stage): void {
    this.#run = new Run(steps);
    this.#marks = [];
    this.#stage = stage;
    this.#player.load(undefined);
    this.#grid.layOut(steps);
    this.#draw();
  }

  #end(stage: Stage): void {
    this.#stage = stage;
    this.#run.nowMs = Math.max(this.#run.nowMs, ...this.#marks.map(({ atMs }) => atMs));
    if (this.#run.events.length > 0) this.#player.load(this.#run);
    this.#draw();
  }

  #invalidate(): void {
    if (this.#frameRequested) return;
    this.#frameRequested = true;
    requestAnimationFrame(this.#drawFrame);
  }

  readonly #drawFrame = (frameMs: number): void => {
    this.#frameRequested = false;
    this.#player.advance(frameMs);
    this.#draw();
    if (this.#player.playing && this.host.isConnected) this.#invalidate();
  };

  #draw(): void {
    clearTimeout(this.#liveFrame);
    this.#liveFrame = undefined;
    const replayed = this.#player.run;
    const shown = replayed ?? this.#run;
    this.host.dataset.stage = replayed ? 'replay' : this.#stage;
    this.#counters.draw(shown);
    this.#grid.draw(shown);
    this.#legend.draw(this.host.dataset.stage === 'stopped');
    this.#player.draw();
    this.#phases.draw(shown);
    this.#chart.draw(shown, this.#run, this.#marks);
    this.#inspector.draw(shown.packets[this.#grid.selected]);
    setText(this.#remark, this.#player.caption ?? (explainHello(shown) || HINT));
  }
}
