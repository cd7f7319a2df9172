const REDRAW_MS = 100;
const BAR_WIDTH = 24;
const UNITS = ['B', 'kB', 'MB', 'GB', 'TB'];

function inUnits(bytes: number): string {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), UNITS.length - 1);
  return `${(bytes / 1000 ** power).toFixed(power && 1)} ${UNITS[power] ?? ''}`;
}

/** One line on standard error, if that is a terminal. */
export class TransferMeter {
  readonly #startMs = performance.now();
  #drawnMs = -Infinity;
  #received = 0;

  constructor(
    private readonly start: number,
    private readonly size: number,
  ) {
    this.add(0);
  }

  static say(line: string): void {
    const { isTTY, columns } = process.stderr;
    // A line that wraps could not be drawn over.
    if (isTTY) process.stderr.write(`\r\x1b[K${line.slice(0, (columns || 80) - 1)}`);
  }

  add(bytes: number): void {
    this.#received += bytes;
    const [now, done] = [performance.now(), this.start + this.#received];
    if (now - this.#drawnMs < REDRAW_MS && done < this.size) return;
    this.#drawnMs = now;
    const share = this.size > 0 ? done / this.size : 1;
    const bar = '#'.repeat(Math.floor(BAR_WIDTH * share)).padEnd(BAR_WIDTH, '-');
    const rate = (1000 * this.#received) / Math.max(now - this.#startMs, 1);
    TransferMeter.say(
      `${Math.floor(100 * share)}% [${bar}] ${inUnits(done)} of ${inUnits(this.size)}, ${inUnits(rate)}/s`,
    );
  }
}
