import type { Progress, Step } from 'mctiny';
import { html } from '../dom.js';
import { Visualiser } from '../visualiser/visualiser.js';

/** The visualiser, for those who want a stop's packets. It exists only while it is open. */
export class Packets {
  readonly element = html('div', { class: 'packets', hidden: '' });
  readonly button = html('button', { type: 'button', 'aria-pressed': 'false' }, 'Packets');
  #recorded: { steps: Step[]; reports: Progress[] } | undefined;
  #view: Visualiser | undefined;
  #shown = 0;

  clear(): void {
    this.#recorded = undefined;
    this.button.hidden = true;
    this.#close();
  }

  record(steps: Step[], reports: Progress[]): void {
    this.#recorded = { steps, reports };
    this.button.hidden = false;
    for (const report of this.#view ? reports.slice(this.#shown) : []) {
      this.#shown++;
      this.#view?.update(report);
      if (report.answered === report.total) this.#view?.finish();
    }
  }

  toggle(): void {
    if (this.#view || !this.#recorded) {
      this.#close();
      return;
    }
    const { steps, reports } = this.#recorded;
    this.element.hidden = false;
    this.button.ariaPressed = 'true';
    this.#view = new Visualiser(this.element.appendChild(html('div')));
    this.#view.start(steps);
    this.record(steps, reports);
  }

  #close(): void {
    this.#view = undefined;
    this.#shown = 0;
    this.element.hidden = true;
    this.element.replaceChildren();
    this.button.ariaPressed = 'false';
  }
}
