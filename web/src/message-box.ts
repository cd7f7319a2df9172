import { html } from './dom.js';
import { errorMessage, formatDuration } from './format.js';

/** Sends text under the session's key, and resolves to the server's reply. */
export type SendMessage = (text: string) => Promise<Uint8Array>;

/** A form that sends one encrypted message at a time, and shows the reply. */
export class MessageBox {
  readonly #input = html('input', {
    type: 'text',
    autocomplete: 'off',
    placeholder: 'Hello, tiny server',
  });
  readonly #button = html('button', { type: 'submit' }, 'Send');
  readonly #reply = html('p', { class: 'message-reply', 'aria-live': 'polite' });
  #send: SendMessage | undefined;
  /** Counts messages and sessions, so that a late reply cannot replace a newer one. */
  #turn = 0;

  constructor(root: HTMLElement) {
    const label = html('label', {}, html('span', {}, 'Encrypted message'), this.#input);
    const form = html('form', { class: 'message-box' }, label, this.#button, this.#reply);
    form.addEventListener('submit', (event) => {
      event.preventDefault();
      if (this.#send) void this.#submit(this.#send);
    });
    root.replaceChildren(form);
    this.attach(undefined);
  }

  /** Gives the box a session to use, or takes it away. */
  attach(send: SendMessage | undefined): void {
    this.#turn++;
    this.#send = send;
    this.#input.disabled = this.#button.disabled = !send;
    this.#show('hint', send ? 'The server will answer in one packet.' : 'This needs a key first.');
  }

  async #submit(send: SendMessage): Promise<void> {
    const turn = ++this.#turn;
    const sentAt = performance.now();
    this.#show('hint', 'Waiting for the reply…');
    try {
      const reply = new TextDecoder().decode(
        await send(this.#input.value || this.#input.placeholder),
      );
      const took = formatDuration(performance.now() - sentAt);
      if (turn === this.#turn) this.#show('reply', `Reply after ${took}: `, html('bdi', {}, reply));
    } catch (error) {
      if (turn === this.#turn) this.#show('error', `Not answered. ${errorMessage(error)}`);
    }
  }

  #show(kind: 'hint' | 'reply' | 'error', ...content: (Node | string)[]): void {
    this.#reply.dataset.kind = kind;
    this.#reply.replaceChildren(...content);
  }
}
