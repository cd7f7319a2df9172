import { html, svg } from '../dom.js';
import type { PacketState } from './run.js';
import { BLOCKS_PER_ROW } from './wording.js';

const SOLID = 'h1v1h-1z';

/** Each state has a shape as well as a colour, drawn from the corner of a cell of 1 by 1. */
const LAYERS: [state: PacketState, attributes: Record<string, string>, shape: string][] = [
  ['waiting', { 'data-packet': 'waiting' }, SOLID],
  ['sent', { 'data-packet': 'sent' }, `${SOLID}m.3 .2v.6h.4v-.6z`],
  ['resent', { 'data-packet': 'resent' }, 'h1v.26h-1zm0 .42h1v.16h-1zm0 .32h1v.26h-1z'],
  ['answered', { 'data-packet': 'answered' }, SOLID],
  ['recovered', { 'data-packet': 'recovered' }, 'm0 .48h1v.52h-1z'],
  ['recovered', { class: 'scar' }, 'h1v.34h-1z'],
  ['abandoned', { 'data-packet': 'abandoned' }, `${SOLID}m.2 .14v.72h.6v-.72z`],
];

/** The blocks of one piece, as a path for each state: an element for each is slow to paint. */
export class Blocks {
  readonly element: HTMLElement;
  readonly #layers = LAYERS.map(([state, attributes, shape]) => ({
    state,
    shape,
    path: svg('path', attributes),
  }));
  readonly #columns: number;
  #drawn = '';

  constructor(count: number) {
    const columns = (this.#columns = count / BLOCKS_PER_ROW);
    const gaps = [
      ...Array.from({ length: columns + 1 }, (_, x) => `M${x} 0v${BLOCKS_PER_ROW}`),
      ...Array.from({ length: BLOCKS_PER_ROW + 1 }, (_, y) => `M0 ${y}h${columns}`),
    ];
    const viewBox = `0 0 ${columns} ${BLOCKS_PER_ROW}`;
    this.element = html(
      'div',
      { class: 'blocks' },
      svg(
        'svg',
        { viewBox, preserveAspectRatio: 'none', 'aria-hidden': 'true' },
        ...this.#layers.map(({ path }) => path),
        svg('path', { class: 'gaps', d: gaps.join('') }),
      ),
    );
  }

  draw(states: readonly (PacketState | undefined)[]): void {
    const wanted = states.join();
    if (wanted === this.#drawn) return;
    this.#drawn = wanted;
    for (const { state, shape, path } of this.#layers) {
      let outline = '';
      states.forEach((each, at) => {
        if (each === state) outline += `M${cornerOf(at).join(' ')}${shape}`;
      });
      if (outline !== (path.getAttribute('d') ?? '')) path.setAttribute('d', outline);
    }
  }

  /** Which block is under the pointer. */
  placeOf({ clientX, clientY }: MouseEvent): number {
    const { left, top, width, height } = this.element.getBoundingClientRect();
    const part = (share: number, parts: number): number =>
      Math.max(0, Math.min(Math.floor(share * parts), parts - 1));
    const column = part((clientX - left) / width, this.#columns);
    return column * BLOCKS_PER_ROW + part((clientY - top) / height, BLOCKS_PER_ROW);
  }

  /** Lays `cursor` over a block. */
  cover(place: number, cursor: HTMLElement): void {
    const [x, y] = cornerOf(place);
    const [width, height] = [100 / this.#columns, 100 / BLOCKS_PER_ROW];
    Object.assign(cursor.style, {
      left: `${x * width}%`,
      top: `${y * height}%`,
      width: `${width}%`,
      height: `${height}%`,
    });
    this.element.append(cursor);
  }
}

function cornerOf(place: number): [x: number, y: number] {
  return [Math.floor(place / BLOCKS_PER_ROW), place % BLOCKS_PER_ROW];
}
