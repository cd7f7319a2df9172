// The tour's pictures.
import {
  CAP_BYTES,
  PICTURE,
  PICTURE_BYTES,
  type ServerReading,
} from '../../../lib/src/demo/terms.js';
import { html, setText, svg } from '../dom.js';
import { formatBytes } from '../format.js';

const [COLUMNS, ROWS] = [68, 14];
/** The parts of a McEliece public key. */
export const BLOCKS = COLUMNS * ROWS;

export function card(title: string, ...content: (Node | string)[]): HTMLElement {
  return html('div', { class: 'panel card' }, html('h3', {}, title), ...content);
}

export const row = (...children: Node[]): HTMLElement => html('div', { class: 'row' }, ...children);

export const column = (...children: Node[]): HTMLElement =>
  html('div', { class: 'column' }, ...children);

/** A patch of colour for each byte of a key check. */
export class KeyColours {
  readonly #patches = Array.from({ length: 8 }, () => html('span'));
  readonly #caption = html('p', { class: 'key-check' }, 'No key yet');
  readonly element = column(html('div', { class: 'patches' }, ...this.#patches), this.#caption);

  show(keyCheck: string): void {
    this.#patches.forEach((patch, at) => {
      const byte = parseInt(keyCheck.slice(2 * at, 2 * at + 2), 16);
      patch.style.background = `hsl(${byte / 256}turn 70% 55%)`;
    });
    this.say(`Key check ${keyCheck}`);
  }

  say(text: string): void {
    setText(this.#caption, text);
  }
}

/** A square for each part of the public key. */
export class Squares {
  readonly #paths = {
    before: svg('path', { class: 'before' }),
    after: svg('path', { class: 'after' }),
  };
  readonly #outlines = { before: '', after: '' };
  readonly element = svg(
    'svg',
    { class: 'squares', viewBox: `0 0 ${COLUMNS} ${ROWS}`, 'aria-hidden': 'true' },
    svg('path', { d: Array.from({ length: BLOCKS }, (_, index) => square(index)).join('') }),
    ...Object.values(this.#paths),
  );
  filled = 0;

  fill(index: number, when: 'before' | 'after' = 'before'): void {
    this.filled++;
    this.#outlines[when] += square(index);
    // Hundreds come at once, and need only one change.
    queueMicrotask(() => {
      const [path, outline] = [this.#paths[when], this.#outlines[when]];
      if (path.getAttribute('d')?.length !== outline.length) path.setAttribute('d', outline);
    });
  }
}

const square = (index: number): string =>
  `M${Math.floor(index / ROWS)} ${index % ROWS}h.85v.85h-.85z`;

export function keyEntry(look: string, text: string): HTMLElement {
  return html('p', {}, html('span', { class: `sample ${look}` }), text);
}

/** How much a server holds, against the conventional server's limit. */
export class Gauge {
  readonly #figure = html('strong');
  readonly #bar = html('progress', { max: String(CAP_BYTES), value: '0', 'aria-hidden': 'true' });
  readonly #verdict = html('p', { class: 'verdict' });
  readonly element: HTMLElement;

  constructor(title: string, measure: string) {
    const note = html('p', { class: 'aside' }, measure);
    this.element = card(title, this.#figure, this.#bar, note, this.#verdict);
    this.show(0, undefined);
  }

  show(bytes: number, served: boolean | undefined): void {
    setText(this.#figure, `+${formatBytes(bytes)}`);
    this.#bar.value = bytes;
    if (served === undefined) return;
    this.#verdict.dataset.served = String(served);
    setText(this.#verdict, `An honest visitor is ${served ? 'served' : 'turned away'}.`);
  }
}

/** The server's processes, dead and alive. */
export class Lives {
  readonly element = html('ol', { class: 'lives', 'aria-label': 'The server' });
  readonly #pids: number[] = [];

  show({ pid }: ServerReading): void {
    if (pid !== undefined && !this.#pids.includes(pid)) this.#pids.push(pid);
    const lives = this.#pids.slice(-3).map((each) => {
      const state = each === pid ? 'running' : 'dead';
      return html('li', { 'data-life': state }, `Server ${each}: ${state}`);
    });
    if (lives.map((life) => life.textContent).join('') !== this.element.textContent)
      this.element.replaceChildren(...lives);
  }
}

/** The finale's picture, as far as it has come. */
export class Canvas {
  readonly element = html('canvas', {
    width: String(PICTURE.width),
    height: String(PICTURE.height),
    role: 'img',
    'aria-label': 'Mountains at sunset',
  });
  readonly #image = new ImageData(PICTURE.width, PICTURE.height);
  bytes = 0;

  get percent(): number {
    return Math.floor((100 * this.bytes) / PICTURE_BYTES);
  }

  add(chunk: Uint8Array): void {
    const { data } = this.#image;
    for (const value of chunk) {
      const pixel = 4 * Math.floor(this.bytes / 3);
      data[pixel + (this.bytes++ % 3)] = value;
      data[pixel + 3] = 255;
    }
    this.element.getContext('2d')?.putImageData(this.#image, 0, 0);
  }
}
