import { byId, html } from '../../../web/src/dom.js';
import { formatDuration } from '../../../web/src/format.js';
import type { Run } from '../shared/api.js';
import { ENGINE_NAMES } from './page.js';

const ROWS = [
  ['Key generation', 'keygenMs'],
  ['First to last packet', 'exchangeMs'],
  ['In all', 'totalMs'],
] as const;

/** Shows a native run beside a WASM one, or blanks where either did not finish. */
export function showComparison(runs: Run[]): void {
  const [native, wasm] = runs.map(({ outcome }) =>
    outcome.state === 'done' ? outcome.stats : undefined,
  );
  const rows = ROWS.map(([title, field]) => {
    const times = [native, wasm].map((stats) => (stats ? formatDuration(stats[field]) : '–'));
    const ratio = native && wasm ? `${(wasm[field] / native[field]).toFixed(1)}×` : '–';
    const cells = [...times, ratio].map((text) => html('td', {}, text));
    return html('tr', {}, html('th', { scope: 'row' }, title), ...cells);
  });
  const titles = ['', ENGINE_NAMES.native, ENGINE_NAMES.wasm, 'Ratio'];
  byId('comparison', HTMLTableElement).replaceChildren(
    html('thead', {}, html('tr', {}, ...titles.map((title) => html('th', {}, title)))),
    html('tbody', {}, ...rows),
  );
}
