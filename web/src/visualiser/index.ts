import type { Progress, Stats, Step } from '../../../lib/src/types.js';
import { html, setText } from '../dom.js';
import { formatCount } from '../format.js';
import { Chart } from './chart.js';
import { Counters } from './counters.js';
import { Grid, gridLegend } from './grid.js';
import { Inspector } from './inspector.js';
import { Phases } from './phases.js';
import { Replay } from './replay.js';
import { Run } from './run.js';

type Stage = 'idle' | 'running' | 'finished' | 'stopped';

/**
 * Draws an exchange from the core's events, at most once per frame. It needs theme.css and
 * visualiser.css, and fills `root`.
 */
export class Visualiser {
  readonly #counters = new Counters();
  readonly #grid = new Grid(() => {
    this.#invalidate();
  });
  readonly #phases = new Phases();
  readonly #chart = new Chart();
  readonly #inspector = new Inspector();
  readonly #replayButton = html('button', { type: 'button' });
  readonly #replayLabel = html('p', { class: 'replay-label', 'aria-live': 'polite' });
  #run = new Run([]);
  #stage: Stage = 'idle';
  #replay: Replay | undefined;
  #frameRequested = false;

  constructor(private readonly root: HTMLElement) {
    this.#replayButton.addEventListener('click', () => {
      this.#replay = this.#replay ? undefined : new Replay(this.#run);
      this.#draw();
      this.#invalidate();
    });
    root.classList.add('visualiser');
    root.replaceChildren(
      html(
        'section',
        { class: 'panel stage', 'aria-label': 'The exchange' },
        html('header', {}, this.#counters.element, this.#replayButton),
        this.#grid.element,
        html('div', { class: 'stage-notes' }, gridLegend(), this.#replayLabel),
        this.#phases.element,
      ),
      this.#chart.element,
      this.#inspector.element,
    );
    this.#draw();
  }

  /** Shows the packets of an exchange that has not begun, all waiting. */
  preview(steps: readonly Step[]): void {
    this.#begin(steps, 'idle');
  }

  start(steps: readonly Step[]): void {
    this.#begin(steps, 'running');
  }

  update({ events, elapsedMs, keyReady }: Progress): void {
    if (this.#stage !== 'running') return;
    for (const event of events) this.#run.record(event);
    if (keyReady) this.#run.keyReadyAtMs ??= elapsedMs;
    this.#run.nowMs = elapsedMs;
    this.#invalidate();
  }

  finish(stats: Stats): void {
    this.#run.nowMs = Math.max(this.#run.nowMs, stats.totalMs);
    this.#stage = 'finished';
    this.#draw();
  }

  /** Freezes the picture of an exchange that was cancelled or has failed. */
  stop(): void {
    if (this.#stage === 'running') this.#stage = 'stopped';
    this.#draw();
  }

  /** Forgets the run, and shows its packets waiting again. */
  reset(): void {
    this.preview(this.#run.steps);
  }

  #begin(steps: readonly Step[], stage: Stage): void {
    this.#run = new Run(steps);
    this.#stage = stage;
    this.#replay = undefined;
    this.#grid.layOut(steps);
    this.#draw();
  }

  #invalidate(): void {
    if (this.#frameRequested) return;
    this.#frameRequested = true;
    requestAnimationFrame((frameMs) => {
      this.#frameRequested = false;
      this.#replay?.advance(frameMs);
      if (this.#replay?.over) this.#replay = undefined;
      this.#draw();
      if (this.#replay) this.#invalidate();
    });
  }

  #draw(): void {
    const replay = this.#replay;
    const shown = replay?.run ?? this.#run;
    this.root.dataset.stage = replay ? 'replay' : this.#stage;
    this.#counters.draw(shown);
    this.#grid.draw(shown);
    this.#phases.draw(shown);
    this.#chart.draw(shown, this.#run);
    this.#inspector.draw(shown.packets[this.#grid.selected]);
    this.#replayButton.disabled = this.#stage !== 'finished';
    setText(this.#replayButton, replay ? 'Stop replay' : 'Slow replay');
    setText(
      this.#replayLabel,
      replay ? `Replay: ${formatCount(replay.slowdown)} times slower, long waits cut short` : '',
    );
  }
}
