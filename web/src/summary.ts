import type { Stats, TransportName } from 'mctiny';
import { fact, html } from './dom.js';
import { formatDuration } from './format.js';

export interface Result {
  stats: Stats;
  /** The hex of `exportKey('key check', 8)`, which tells nothing about the key. */
  keyCheck: string;
}

export const TRANSPORT_NAMES: Record<TransportName, string> = {
  udp: 'UDP',
  webtransport: 'WebTransport',
  websocket: 'WebSocket',
};

const FACTS: [name: string, term: string, describe: (result: Result) => string][] = [
  ['key-check', 'Key check', ({ keyCheck }) => keyCheck],
  ['transport', 'Transport', ({ stats }) => TRANSPORT_NAMES[stats.transport]],
  ['keygen', 'Key generation', ({ stats }) => formatDuration(stats.keygenMs)],
  ['exchange', 'First to last packet', ({ stats }) => formatDuration(stats.exchangeMs)],
  ['total', 'In all', ({ stats }) => formatDuration(stats.totalMs)],
];

/** Shows a finished exchange's key check and timings, or blanks where they will be. */
export function showSummary(root: HTMLElement, result?: Result): void {
  const facts = FACTS.map(([name, term, describe]) =>
    fact(term, html('dd', { 'data-fact': name }, result ? describe(result) : '–')),
  );
  root.replaceChildren(html('dl', { class: 'facts summary' }, ...facts));
}
