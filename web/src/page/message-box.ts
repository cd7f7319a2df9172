import type { Session } from 'mctiny';
import { byId, html } from '../dom.js';
import { formatCount, formatDuration } from '../format.js';

const MAX_BYTES = 1024;
const TIMEOUT_MS = 15_000;
const SILENCE_MS = 2000;
/** The server is sure to hold the key of a session's ticket for this long after its last reply. */
const IDLE_LIFETIME_MS = 7 * 60_000;

interface Surroundings {
  /** Resolves to a sentence on who is not answering, and what to do. */
  explainSilence(silentMs: number): Promise<string>;
  expired(): void;
}

/** A form that sends one encrypted message at a time, and shows the reply. */
export class MessageBox {
  readonly #input = byId('message-text', HTMLInputElement);
  readonly #button = byId('send', HTMLButtonElement);
  readonly #reply = byId('message-reply', HTMLElement);
  #session: Session | undefined;
  #expiry: ReturnType<typeof setTimeout> | undefined;
  /** Counts messages, replies and sessions, so that late news cannot replace newer. */
  #turn = 0;

  constructor(private readonly surroundings: Surroundings) {
    byId('message', HTMLFormElement).addEventListener('submit', (event) => {
      event.preventDefault();
      if (this.#session) void this.#submit(this.#session, this.#input.value);
    });
  }

  /** Gives the box a session to use, or takes it away. */
  attach(session: Session | undefined): void {
    this.#turn++;
    this.#session = session;
    this.#input.disabled = this.#button.disabled = !session;
    this.#show('hint', session ? 'The server will echo it.' : 'This needs a key first.');
    this.#renew();
  }

  #renew(): void {
    clearTimeout(this.#expiry);
    if (!this.#session) return;
    this.#expiry = setTimeout(() => {
      this.surroundings.expired();
    }, IDLE_LIFETIME_MS);
  }

  async #submit(session: Session, text: string): Promise<void> {
    const turn = ++this.#turn;
    const bytes = new TextEncoder().encode(text);
    if (bytes.length === 0 || bytes.length > MAX_BYTES) {
      const tooLong = `That is ${formatCount(bytes.length)} bytes. Shorten it to ${formatCount(MAX_BYTES)}.`;
      this.#show('error', text ? tooLong : 'Type a message first.');
      return;
    }
    const sentAt = performance.now();
    const explain = async (opening: string): Promise<void> => {
      const sentence = await this.surroundings.explainSilence(performance.now() - sentAt);
      if (turn === this.#turn) this.#show('error', `${opening} ${sentence}`);
    };
    const silence = setTimeout(() => void explain('No reply yet.'), SILENCE_MS);
    this.#show('hint', 'Waiting for the reply…');
    const reply = await session.request(bytes, { timeoutMs: TIMEOUT_MS }).catch(() => undefined);
    clearTimeout(silence);
    if (reply) this.#renew();
    if (turn !== this.#turn) return;
    if (reply) {
      this.#turn++;
      const took = formatDuration(performance.now() - sentAt);
      this.#show(
        'reply',
        `Reply after ${took}: `,
        html('bdi', {}, new TextDecoder().decode(reply)),
      );
    } else {
      await explain('Not answered.');
    }
  }

  #show(kind: 'hint' | 'reply' | 'error', ...content: (Node | string)[]): void {
    this.#reply.dataset.kind = kind;
    this.#reply.replaceChildren(...content);
    if (kind !== 'hint') this.#reply.scrollIntoView({ block: 'nearest' });
  }
}
