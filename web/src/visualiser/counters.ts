import { fact, html, setText } from '../dom.js';
import { formatBytes, formatCount, formatDuration } from '../format.js';
import { isHybrid, type Run } from './run.js';

const RECENT_ROUND_TRIPS = 31;

function recentRoundTrip({ roundTrips }: Run): string {
  const recent = roundTrips.slice(-RECENT_ROUND_TRIPS).map(([, ms]) => ms);
  const median = recent.sort((a, b) => a - b)[recent.length >> 1];
  return median === undefined ? '–' : formatDuration(median);
}

const FIGURES: [name: string, term: string, describe: (run: Run) => string][] = [
  ['sent', 'Sent', (run) => formatBytes(run.bytesSent)],
  ['received', 'Received', (run) => formatBytes(run.bytesReceived)],
  ['resent', 'Resent', (run) => formatCount(run.resentAtMs.length)],
  ['round-trip', 'Round trip', recentRoundTrip],
  ['time', 'Time', (run) => formatDuration(run.nowMs)],
];

export class Counters {
  readonly #packets = html('strong');
  readonly #packetsTotal = html('span');
  readonly #hybrid = html('p', { class: 'count-hybrid', 'data-counter': 'hybrid' });
  readonly #figures = FIGURES.map(([name, term, describe]) => ({
    term,
    describe,
    value: html('dd', { 'data-counter': name }),
  }));
  readonly element = html(
    'div',
    { class: 'counters' },
    html('p', { class: 'count', 'data-counter': 'packets' }, this.#packets, this.#packetsTotal),
    this.#hybrid,
    html('dl', { class: 'facts' }, ...this.#figures.map(({ term, value }) => fact(term, value))),
  );

  draw(run: Run): void {
    const paper = run.tally((step) => !isHybrid(step));
    const hybrid = run.tally(isHybrid);
    setText(this.#packets, String(paper.answered));
    setText(this.#packetsTotal, paper.total > 0 ? ` of ${paper.total} packets` : ' packets');
    setText(this.#hybrid, hybrid.total > 0 ? `+ ${hybrid.answered} of ${hybrid.total} hybrid` : '');
    for (const { value, describe } of this.#figures) setText(value, describe(run));
  }
}
