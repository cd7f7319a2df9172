import type { Step } from 'mctiny';
import { html } from '../dom.js';
import { Blocks } from './blocks.js';
import { familyOf, type Run } from './run.js';
import { BLOCKS_PER_ROW, STATE_NAMES, stepName } from './wording.js';

/**
 * One cell per packet. The key lies on its side, so each of its 119 rows of blocks is a column
 * here, and each piece sits under the blocks that it sums.
 */
export class Grid {
  readonly element = html('div', {
    class: 'grid',
    role: 'listbox',
    tabindex: '0',
    'aria-label': 'Packets. Select one with the arrow keys.',
  });
  selected = 0;
  #steps: readonly Step[] = [];
  /** By step number. The blocks have none, and share the cursor. */
  #cells: (HTMLElement | undefined)[] = [];
  readonly #cursor = html('div', { class: 'cursor', role: 'option' });
  /** Step numbers in the order in which the arrow keys visit them. */
  #order: number[] = [];
  /** Each piece's blocks, and then the piece. */
  #bands: { numbers: number[]; blocks: Blocks }[] = [];

  constructor(private readonly onSelect: (byPointer: boolean) => void) {
    this.element.addEventListener('click', (event) => {
      const target = event.target as HTMLElement;
      const band = this.#bands.find(({ blocks }) => blocks.element.contains(target));
      this.#select(band?.numbers[band.blocks.placeOf(event)] ?? this.#cells.indexOf(target), true);
    });
    this.element.addEventListener('keydown', (event) => {
      const position = this.#positionAfter(event.key);
      if (position === undefined || event.altKey || event.metaKey) return;
      event.preventDefault();
      this.#select(this.#order[Math.max(0, Math.min(position, this.#order.length - 1))] ?? -1);
      this.#selectedCell.scrollIntoView({ block: 'nearest' });
    });
  }

  layOut(steps: readonly Step[]): void {
    const sameSteps = steps.length === this.#steps.length;
    this.#steps = steps;
    if (sameSteps) return;
    this.#cells = steps.map(({ kind }) =>
      kind === 'block'
        ? undefined
        : html('div', { class: 'cell', role: 'option', 'data-kind': kind }),
    );
    const numbersOf = (wanted: (step: Step) => boolean): number[] =>
      steps.flatMap((step, number) => (wanted(step) ? [number] : []));
    const [hello = [], blocks = [], pieces = [], final = []] = (
      ['hello', 'block', 'piece', 'final'] as const
    ).map((kind) => numbersOf((step) => step.kind === kind));
    const hybrid = numbersOf((step) => familyOf(step) === 'hybrid');
    const client = numbersOf((step) => familyOf(step) === 'client');
    this.#order = [...hello, ...hybrid, ...client, ...blocks, ...pieces, ...final];

    const perPiece = blocks.length / pieces.length;
    this.#bands = pieces.map((piece, i) => ({
      numbers: [...blocks.slice(i * perPiece, (i + 1) * perPiece), piece],
      blocks: new Blocks(perPiece),
    }));
    const bands = this.#bands.map((band) =>
      html('div', {}, band.blocks.element, this.#cells[band.numbers.at(-1) ?? -1] ?? ''),
    );
    const caption = `The 1 MB one-time key in ${blocks.length} blocks, above the ciphertext in ${pieces.length} pieces`;
    this.element.replaceChildren(
      html(
        'div',
        { class: 'grid-start' },
        captioned('Hello', this.#group('single', hello)),
        hybrid.length > 0 ? captioned('Hybrid', this.#group('hybrid', hybrid)) : '',
        client.length > 0 ? captioned('Client', this.#group('client', client)) : '',
      ),
      captioned(caption, html('div', { class: 'bands' }, ...bands)),
      captioned('Finish', this.#group('single', final)),
    );
    this.#select(blocks[0] ?? 0);
  }

  draw({ packets }: Run): void {
    for (const { numbers, blocks } of this.#bands)
      blocks.draw(numbers.slice(0, -1).map((number) => packets[number]?.state));
    packets.forEach(({ step, state }, number) => {
      const cell = number === this.selected ? this.#selectedCell : this.#cells[number];
      if (!cell) return;
      const label = `${stepName(step)}: ${STATE_NAMES[state]}`;
      if (cell.ariaLabel === label) return;
      cell.ariaLabel = label;
      if (cell !== this.#cursor) cell.dataset.packet = state;
    });
  }

  get #selectedCell(): HTMLElement {
    return this.#cells[this.selected] ?? this.#cursor;
  }

  #group(name: string, numbers: number[]): HTMLElement {
    return html('div', { class: name }, ...numbers.map((number) => this.#cells[number] ?? ''));
  }

  #positionAfter(key: string): number | undefined {
    const here = this.#order.indexOf(this.selected);
    const isBlock = (position: number): boolean =>
      this.#steps[this.#order[position] ?? -1]?.kind === 'block';
    const sideways = (direction: number): number => {
      let position = here + direction;
      const farthest = here + direction * BLOCKS_PER_ROW;
      while (isBlock(here) && isBlock(position) && position !== farthest) position += direction;
      return position;
    };
    const band = this.#bands.find(({ numbers }) => numbers.includes(this.selected))?.numbers ?? [];
    const place = band.indexOf(this.selected);
    const inBand = (at: number): number => this.#order.indexOf(band.at(at) ?? -1);
    const onPiece = band.at(-1) === this.selected;
    const onLastRow = place % BLOCKS_PER_ROW === BLOCKS_PER_ROW - 1;
    const moves: Record<string, number> = {
      ArrowUp: onPiece ? inBand(BLOCKS_PER_ROW - 1) : here - 1,
      ArrowDown: onPiece || onLastRow ? inBand(-1) : here + 1,
      ArrowLeft: sideways(-1),
      ArrowRight: sideways(1),
      Home: 0,
      End: Infinity,
    };
    return moves[key];
  }

  #select(number: number, byPointer = false): void {
    if (!this.#steps[number]) return;
    this.#selectedCell.removeAttribute('aria-selected');
    this.#selectedCell.removeAttribute('id');
    this.selected = number;
    const cell = this.#selectedCell;
    const band = this.#bands.find(({ numbers }) => numbers.includes(number));
    if (cell === this.#cursor) band?.blocks.cover(band.numbers.indexOf(number), cell);
    else this.#cursor.remove();
    cell.id = `packet-${number}`;
    cell.setAttribute('aria-selected', 'true');
    this.element.setAttribute('aria-activedescendant', cell.id);
    this.onSelect(byPointer);
  }
}

function captioned(caption: string, content: HTMLElement): HTMLElement {
  return html(
    'div',
    { class: 'captioned', role: 'group', 'aria-label': caption },
    html('span', { 'aria-hidden': 'true' }, caption),
    content,
  );
}

export class Legend {
  readonly #entries = Object.entries(STATE_NAMES).map(([state, name]) => ({
    state,
    item: html('li', {}, html('span', { class: 'swatch', 'data-packet': state }), name),
  }));
  readonly element = html(
    'ul',
    { class: 'legend', 'aria-label': 'Legend' },
    ...this.#entries.map(({ item }) => item),
  );

  /** Once an exchange has stopped, nothing is in flight. */
  draw(stopped: boolean): void {
    const absent = stopped ? ['sent', 'resent'] : ['abandoned'];
    for (const { state, item } of this.#entries) item.hidden = absent.includes(state);
  }
}
