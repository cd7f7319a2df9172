// The last half minute of both servers' memory, on one scale.
import { html, setText, svg } from '../../../web/src/dom.js';
import { formatBytes } from '../../../web/src/format.js';
import { CAP_BYTES } from '../../../lib/src/demo/terms.js';

const SPAN_MS = 30_000;
/** The axis starts at zero and ends on a multiple of this, so flat means flat. */
const SCALE_STEP = 5e6;

interface Sample {
  atMs: number;
  grownBytes: number;
  /** The first of a new process. */
  first: boolean;
}

/** One server's growth. A process in Node idles far higher than one in C, which is not the point. */
class Series {
  readonly path: SVGElement;
  samples: Sample[] = [];
  #leastBytes = Infinity;
  #readings = 0;

  constructor(name: string) {
    this.path = svg('path', { class: name });
  }

  /** Returns how far the reading is above the least of this process. */
  add(residentBytes: number): number {
    // A process takes its first reading before it has loaded the code that prints one.
    if (this.#readings++ === 0) return 0;
    const atMs = performance.now();
    const first = this.#leastBytes === Infinity;
    this.#leastBytes = Math.min(this.#leastBytes, residentBytes);
    const grownBytes = residentBytes - this.#leastBytes;
    this.samples = this.samples.filter((each) => atMs - each.atMs <= SPAN_MS);
    this.samples.push({ atMs, grownBytes, first });
    return grownBytes;
  }

  /** Leaves a gap in the line where there was no server. */
  interrupt(): void {
    this.#leastBytes = Infinity;
    this.#readings = 0;
  }
}

export class ServerChart {
  readonly mctiny = new Series('mctiny');
  readonly conventional = new Series('conventional');
  readonly #scale = html('span');

  constructor(root: HTMLElement) {
    const title = 'Memory above idle, last 30 s';
    const frame = { viewBox: `0 0 ${SPAN_MS} 100`, preserveAspectRatio: 'none' };
    root.replaceChildren(
      html('figcaption', { class: 'note' }, html('span', {}, title), this.#scale),
      svg(
        'svg',
        { ...frame, role: 'img', 'aria-label': title },
        this.conventional.path,
        this.mctiny.path,
      ),
    );
  }

  draw(): void {
    const nowMs = performance.now();
    const both = [this.mctiny, this.conventional];
    const grown = both.flatMap(({ samples }) => samples.map((each) => each.grownBytes));
    const scale = SCALE_STEP * Math.ceil((1.1 * Math.max(CAP_BYTES, ...grown)) / SCALE_STEP);
    for (const { path, samples } of both) {
      const points = samples.map(({ atMs, grownBytes, first }, at) => {
        const x = Math.max(0, Math.round(SPAN_MS - (nowMs - atMs)));
        return `${first || at === 0 ? 'M' : 'L'}${x} ${(100 * (1 - grownBytes / scale)).toFixed(1)}`;
      });
      path.setAttribute('d', points.join(''));
    }
    setText(this.#scale, `0 to ${formatBytes(scale)}`);
  }
}
