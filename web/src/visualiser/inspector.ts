import type { PacketLayout, Step } from '../../../lib/src/types.js';
import { html, setText } from '../dom.js';
import { formatCount, formatDuration } from '../format.js';
import type { Packet } from './run.js';
import { PACKET_NOTES, STATE_NAMES, stepName } from './wording.js';

function history({ state, sends, roundTripMs }: Packet): string {
  if (sends > 1) return `${STATE_NAMES[state]}, sent ${sends} times`;
  if (roundTripMs === undefined) return STATE_NAMES[state];
  return `${STATE_NAMES[state]} in ${formatDuration(roundTripMs)}`;
}

/** A bar to the scale of `fullBytes`, above the list of fields. */
function describe(title: string, { bytes, tag, fields }: PacketLayout, fullBytes: number): Node {
  const bar = html('div', { class: 'field-bar', 'aria-hidden': 'true' });
  bar.style.width = `${(bytes / fullBytes) * 100}%`;
  const list = html('ul', { class: 'fields' });
  for (const field of fields) {
    const look = field.encrypted ? 'field-encrypted' : 'field-clear';
    const segment = html('span', { class: look });
    segment.style.flexGrow = String(field.bytes);
    bar.append(segment);
    const label = field.encrypted ? 'encrypted' : 'in clear';
    const swatch = html('span', { class: `swatch ${look}`, role: 'img', 'aria-label': label });
    list.append(html('li', {}, swatch, field.name, html('b', {}, formatCount(field.bytes))));
  }
  const heading = html('h3', {}, `${title}: ${formatCount(bytes)} bytes`);
  const nonce = html('span', {}, `nonce tag ${tag.join(', ')}`);
  return html('div', {}, html('header', {}, heading, nonce), bar, list);
}

/** The selected packet: its fate so far, and the fields of its query and reply. */
export class Inspector {
  readonly #name = html('h2', {}, 'Packet');
  readonly #history = html('span', { class: 'packet-history' });
  readonly #layouts = html('div', { class: 'layouts' });
  readonly #note = html('p', { class: 'packet-note' });
  readonly element = html(
    'section',
    { class: 'panel inspector', 'aria-label': 'Selected packet' },
    html(
      'header',
      {},
      this.#name,
      this.#history,
      html(
        'ul',
        { class: 'legend', 'aria-hidden': 'true' },
        html('li', {}, html('span', { class: 'swatch field-encrypted' }), 'encrypted'),
        html('li', {}, html('span', { class: 'swatch field-clear' }), 'in clear'),
      ),
    ),
    this.#layouts,
    this.#note,
  );
  #shown: Step | undefined;

  draw(packet: Packet | undefined): void {
    if (!packet) return;
    setText(this.#history, history(packet));
    if (packet.step === this.#shown) return;
    const { query, reply } = (this.#shown = packet.step);
    setText(this.#name, stepName(packet.step));
    setText(this.#note, PACKET_NOTES[packet.step.kind]);
    this.#layouts.replaceChildren(
      describe('Query', query, query.bytes),
      describe('Reply', reply, query.bytes),
    );
  }
}
