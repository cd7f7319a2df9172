// The tour's window and its keys. Arriving at a stop plays it, from a state that it sets up itself.
import { byId, html, setText } from '../dom.js';
import { errorMessage } from '../format.js';
import { showStatus, type State } from '../status.js';
import { Packets } from './packets.js';
import type { Host } from './scene.js';
import { Showing } from './showing.js';
import { STOPS } from './stops.js';

/** Remote controls send the arrows or the page keys. */
const FORWARD_KEYS = ['ArrowRight', 'ArrowDown', 'PageDown', 'Enter', ' '];
const BACK_KEYS = ['ArrowLeft', 'ArrowUp', 'PageUp'];

const button = (text: string): HTMLButtonElement => html('button', { type: 'button' }, text);

function toggleFullScreen(): void {
  const change = document.fullscreenElement
    ? document.exitFullscreen()
    : document.documentElement.requestFullscreen();
  // The tour is as good in a window.
  change.catch(() => undefined);
}

export class Tour {
  readonly #root = byId('tour', HTMLElement);
  readonly #opener = byId('present', HTMLButtonElement);
  readonly #title = html('h2');
  readonly #text = html('p');
  readonly #picture = html('figure');
  readonly #status = html('p', { class: 'status', 'aria-live': 'polite' });
  readonly #place = html('span');
  readonly #back = button('← Back');
  readonly #forward = html('button', { type: 'button', class: 'primary' });
  readonly #packets = new Packets();
  #index = 0;
  #showing: AbortController | undefined;
  /** What the next press does, in place of moving on. */
  #cued: (() => void) | undefined;

  /** `onOpen` should stop whatever the window was doing. */
  constructor(
    private readonly host: Host,
    onOpen: () => void,
  ) {
    const [again, fullScreen, leave] = [button('Again'), button('Full screen'), button('Leave')];
    const packets = this.#packets;
    const extras = [leave, fullScreen, again, packets.button];
    const nav = html('nav', {}, ...extras, this.#place, this.#back, this.#forward);
    const parts = [this.#title, this.#text, this.#picture, packets.element, this.#status, nav];
    this.#root.replaceChildren(...parts);
    this.#root.tabIndex = -1;

    const actions: [HTMLButtonElement, keys: string[], action: () => void][] = [
      [this.#forward, FORWARD_KEYS, this.#advance.bind(this)],
      [this.#back, BACK_KEYS, this.#move.bind(this, -1)],
      [again, ['r'], this.#move.bind(this, 0)],
      [packets.button, ['p'], packets.toggle.bind(packets)],
      // A remote control's "start the show" is F5, which would reload a page.
      [fullScreen, ['f', 'F5'], toggleFullScreen],
      [leave, ['Escape'], this.#close.bind(this)],
    ];
    for (const [control, , action] of actions) {
      control.onclick = () => {
        // Or the next Enter would press this button again.
        this.#root.focus();
        action();
      };
    }
    document.addEventListener('keydown', (event) => {
      if (!this.#wants(event)) return;
      const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
      const action = actions.find(([, keys]) => keys.includes(key))?.[2];
      const numbered = /^[1-9]$/.test(key) && Number(key) <= STOPS.length;
      if (!action && !numbered) return;
      event.preventDefault();
      if (event.repeat) return;
      if (action) action();
      else this.#move(Number(key) - 1 - this.#index);
    });
    this.#opener.onclick = () => {
      if (this.isOpen) return;
      onOpen();
      document.documentElement.classList.add('presenting');
      this.#move(0);
    };
  }

  get isOpen(): boolean {
    return document.documentElement.classList.contains('presenting');
  }

  /** A button or a slider that has the focus keeps its own keys. */
  #wants(event: KeyboardEvent): boolean {
    const { key, defaultPrevented, altKey, ctrlKey, metaKey } = event;
    if (!this.isOpen || defaultPrevented || altKey || ctrlKey || metaKey) return false;
    const [target] = event.composedPath();
    if (target instanceof HTMLButtonElement) return key !== 'Enter' && key !== ' ';
    return !(target instanceof HTMLInputElement && key.startsWith('Arrow'));
  }

  #advance(): void {
    const cued = this.#cued;
    this.#cue(undefined);
    if (cued) cued();
    else this.#move(1);
  }

  #cue(press: (() => void) | undefined, label = 'Next →'): void {
    this.#cued = press;
    setText(this.#forward, label);
    this.#forward.classList.toggle('cued', press !== undefined);
    this.#forward.ariaDisabled = String(!press && this.#index === STOPS.length - 1);
  }

  #move(by: number): void {
    const stop = STOPS[this.#index + by];
    if (!stop) return;
    this.#index += by;
    this.#showing?.abort();
    const showing = (this.#showing = new AbortController());
    setText(this.#title, stop.title);
    setText(this.#text, stop.text);
    setText(this.#place, `${this.#index + 1} of ${STOPS.length}`);
    this.#back.ariaDisabled = String(this.#index === 0);
    this.#picture.replaceChildren();
    this.#packets.clear();
    this.#cue(undefined);
    this.#root.focus();
    const say = showStatus.bind(undefined, this.#status, 'running');
    say('Getting ready…');

    const end = (state: State, text: string): void => {
      if (showing.signal.aborted) return;
      showing.abort();
      this.#cue(undefined);
      showStatus(this.#status, state, text);
    };
    const screen = {
      say,
      show: this.#picture.replaceChildren.bind(this.#picture),
      record: this.#packets.record.bind(this.#packets),
      cue: (label: string, press: () => void): void => {
        this.#cue(press, label);
      },
    };
    new Showing(this.host, screen, showing.signal).play(stop).then(
      (verdict) => {
        const absence = `This page cannot show ${stop.needs ?? ''}, since it has no control of its server. Run “npx mctiny demo” to see it.`;
        end(verdict ? 'done' : 'idle', verdict ?? absence);
      },
      (error: unknown) => {
        end('error', `${errorMessage(error)} To try again, press Again or come back to this stop.`);
      },
    );
  }

  #close(): void {
    this.#showing?.abort();
    this.#packets.clear();
    document.documentElement.classList.remove('presenting');
    if (document.fullscreenElement) toggleFullScreen();
    this.#opener.focus();
  }
}
