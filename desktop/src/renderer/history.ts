import { byId, html, setText } from '../../../web/src/dom.js';
import { formatCount, formatDuration } from '../../../web/src/format.js';
import type { Run, Trace, TraceFormat } from '../shared/api.js';
import { button, desktop, ENGINE_NAMES, formatTime, MODE_NAMES, reporting } from './page.js';
import { MARK_NAMES } from './wording.js';

const OUTCOME_NAMES = { done: 'Agreed', error: 'Failed', cancelled: 'Cancelled' };

const statsOf = ({ outcome }: Run) => (outcome.state === 'done' ? outcome.stats : undefined);

function describeOutcome({ outcome }: Run): string {
  if (outcome.state !== 'done' || !outcome.client) return OUTCOME_NAMES[outcome.state];
  return outcome.client.name === undefined ? 'Refused' : 'Admitted';
}

function orDash(value: number | undefined, format: (value: number) => string): string {
  return value === undefined ? '–' : format(value);
}

const COLUMNS: [title: string, describe: (run: Run) => string][] = [
  ['Server', (run) => run.server.name],
  ['Engine', (run) => ENGINE_NAMES[run.engine]],
  ['Mode', (run) => MODE_NAMES[run.mode]],
  ['Delay, loss', (run) => `${formatCount(run.delayMs)} ms, ${formatCount(run.loss * 100)}%`],
  [
    'Midway',
    (run) => [...new Set(run.interventions.map(({ action }) => MARK_NAMES[action]))].join(', '),
  ],
  ['Result', describeOutcome],
  ['Resent', (run) => orDash(statsOf(run)?.retransmissions, formatCount)],
  ['In all', (run) => orDash(statsOf(run)?.totalMs, formatDuration)],
];

/** The table of runs. The selected one is the one on the stage, and the one that is exported. */
export class History {
  readonly #table = byId('history', HTMLTableElement);
  readonly #note = byId('history-note', HTMLElement);
  readonly #exports = (['json', 'csv'] as const).map((format) =>
    button(`export-${format}`, () => this.#export(format)),
  );
  readonly #clear = button('clear-history', () => desktop.clearHistory());
  #runs: Run[] = [];
  #selected: string | undefined;

  /** `open` says whether the stage was free to show the run. */
  constructor(private readonly open: (trace: Trace) => boolean) {
    button('open-trace', async () => {
      const trace = await desktop.openTrace();
      if (!trace) return;
      if (!open(trace))
        throw new Error('An exchange is running. Open the trace once it has ended.');
      this.select(undefined);
      setText(this.#note, `Showing the trace of ${formatTime(trace.run.startedAt)}.`);
    });
  }

  show(runs: Run[]): void {
    this.#runs = runs;
    const titles = ['Started', ...COLUMNS.map(([title]) => title)];
    this.#table.hidden = runs.length === 0;
    this.#table.replaceChildren(
      html('thead', {}, html('tr', {}, ...titles.map((title) => html('th', {}, title)))),
      html('tbody', {}, ...runs.map((run) => this.#row(run))),
    );
    this.#clear.disabled = runs.length === 0;
    this.select(this.#selected);
  }

  select(id: string | undefined): void {
    const index = this.#runs.findIndex((run) => run.id === id);
    this.#selected = this.#runs[index]?.id;
    this.#table.querySelectorAll('tbody tr').forEach((row, at) => {
      row.setAttribute('aria-current', String(at === index));
    });
    for (const each of this.#exports) each.disabled = index < 0;
    const hint = this.#runs.length > 0 ? 'Select a run to see it again.' : 'No runs yet.';
    setText(this.#note, hint);
  }

  #row(run: Run): HTMLElement {
    const when = html('button', { type: 'button' }, formatTime(run.startedAt));
    const cells = COLUMNS.map(([, describe]) => html('td', {}, describe(run)));
    const row = html('tr', { 'data-outcome': run.outcome.state }, html('td', {}, when), ...cells);
    row.addEventListener(
      'click',
      reporting(async () => {
        if (this.open(await desktop.readTrace(run.id))) this.select(run.id);
      }),
    );
    return row;
  }

  async #export(format: TraceFormat): Promise<void> {
    const path = this.#selected && (await desktop.exportTrace(this.#selected, format));
    if (path) setText(this.#note, `Saved ${path}`);
  }
}
