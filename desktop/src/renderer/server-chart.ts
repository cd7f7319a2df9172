// The last half minute of the server's memory, above the packets that it answered meanwhile.
import { html, setText, svg } from '../../../web/src/dom.js';
import { formatBytes, formatCount } from '../../../web/src/format.js';
import type { ServerReading } from '../shared/api.js';

const SPAN_MS = 30_000;
/** The axis starts at zero and ends on a multiple of this, so flat means flat. */
const MEMORY_STEP = 2e6;
const MIN_RATE_SCALE = 1000;

interface Sample {
  atMs: number;
  residentBytes: number;
  answered: number;
  perSecond: number;
  /** The first of a new process. */
  first: boolean;
}

function plot(
  name: string,
  title: string,
): {
  element: HTMLElement;
  path: SVGElement;
  scale: HTMLElement;
} {
  const path = svg('path');
  const scale = html('span');
  const frame = { viewBox: `0 0 ${SPAN_MS} 100`, preserveAspectRatio: 'none' };
  const element = html(
    'div',
    { class: `server-plot ${name}` },
    html('p', { class: 'note' }, html('span', {}, title), scale),
    svg('svg', { ...frame, role: 'img', 'aria-label': title }, path),
  );
  return { element, path, scale };
}

export class ServerChart {
  readonly #memory = plot('memory', 'Memory, last 30 s');
  readonly #rate = plot('rate', 'Packets a second');
  #samples: Sample[] = [];
  #interrupted = true;

  constructor(root: HTMLElement) {
    root.replaceChildren(this.#memory.element, this.#rate.element);
  }

  /** Leaves a gap in the line where there was no server. */
  interrupt(): void {
    this.#interrupted = true;
  }

  add({ residentBytes, answered }: ServerReading): void {
    const atMs = performance.now();
    // Over several readings, since a busy window receives them in bunches.
    const start = this.#samples.findLast((each) => each.first || atMs - each.atMs > 350);
    const from = this.#interrupted ? undefined : start;
    const perSecond = from
      ? (1000 * (answered - from.answered)) / Math.max(atMs - from.atMs, 200)
      : 0;
    this.#samples = this.#samples.filter((each) => atMs - each.atMs <= SPAN_MS);
    this.#samples.push({ atMs, residentBytes, answered, perSecond, first: this.#interrupted });
    this.#interrupted = false;
    this.#draw(atMs);
  }

  #draw(nowMs: number): void {
    const samples = this.#samples;
    const mostMemory = Math.max(...samples.map((each) => each.residentBytes));
    const memoryScale = MEMORY_STEP * Math.ceil((1.2 * mostMemory + 1) / MEMORY_STEP);
    const mostRate = Math.max(1, ...samples.map((each) => each.perSecond));
    const rateScale = MIN_RATE_SCALE * Math.ceil(mostRate / MIN_RATE_SCALE);
    const x = (sample: Sample): number => Math.round(SPAN_MS - (nowMs - sample.atMs));
    const y = (share: number): string => (100 * (1 - share)).toFixed(1);

    const line = samples.map(
      (each, at) =>
        `${each.first || at === 0 ? 'M' : 'L'}${x(each)} ${y(each.residentBytes / memoryScale)}`,
    );
    const bars = samples.map((each) => `M${x(each)} 100V${y(each.perSecond / rateScale)}`);
    this.#memory.path.setAttribute('d', line.join(''));
    this.#rate.path.setAttribute('d', bars.join(''));
    setText(this.#memory.scale, `0 to ${formatBytes(memoryScale)}`);
    setText(this.#rate.scale, `0 to ${formatCount(rateScale)}`);
  }
}
