import type { EngineName, Mode } from 'mctiny';
import { byId, html } from '../../../web/src/dom.js';
import { formatCount } from '../../../web/src/format.js';
import {
  BUNDLED,
  type ClientChoice,
  MAX_DELAY_MS,
  MAX_LOSS,
  type Profile,
  type RunSettings,
} from '../shared/api.js';
import { show } from './page.js';

/** Loopback alone is over in a blink. This leaves about five seconds to press a server button. */
const DEMONSTRATION_DELAY_MS = 600;

/** The settings of the next run. */
export class Toolbar {
  readonly #server = byId('server', HTMLSelectElement);
  readonly #engine = byId('engine', HTMLSelectElement);
  readonly #mode = byId('mode', HTMLSelectElement);
  readonly #clientKey = byId('client-key', HTMLSelectElement);
  readonly #delay = byId('delay', HTMLInputElement);
  readonly #loss = byId('loss', HTMLInputElement);
  #profiles: Profile[] = [];
  /** Kept apart, so that a real server is not slowed unasked, nor hybrid mode left off unasked. */
  readonly #delays = { bundled: DEMONSTRATION_DELAY_MS, remote: 0 };
  #chosenMode = 'hybrid';

  /** `onChange` hears of choices that may call for other packets. */
  constructor(onChange: () => void) {
    this.#delay.max = String(MAX_DELAY_MS);
    this.#loss.max = String(MAX_LOSS * 100);
    this.#loss.value = '0';
    this.#delay.addEventListener('input', () => {
      this.#delays[this.profile ? 'remote' : 'bundled'] = this.#delay.valueAsNumber;
    });
    this.#mode.addEventListener('input', () => (this.#chosenMode = this.#mode.value));
    for (const control of [this.#server, this.#mode, this.#clientKey, this.#delay, this.#loss]) {
      control.addEventListener('input', () => {
        this.#draw();
        if (control instanceof HTMLSelectElement) onChange();
      });
    }
    this.showProfiles([]);
  }

  get profile(): Profile | undefined {
    return this.#profiles.find(({ id }) => id === this.#server.value);
  }

  get settings(): RunSettings {
    return {
      server: this.#server.value,
      engine: this.#engine.value as EngineName,
      mode: this.#mode.value as Mode,
      delayMs: this.#delay.valueAsNumber,
      loss: this.#loss.valueAsNumber / 100,
      clientKey: (this.#clientKey.value || undefined) as ClientChoice | undefined,
    };
  }

  showProfiles(profiles: Profile[]): void {
    const selected = this.#server.value;
    this.#profiles = profiles;
    this.#server.replaceChildren(
      html('option', { value: BUNDLED }, 'Bundled server'),
      ...profiles.map(({ id, name }) => html('option', { value: id }, name)),
    );
    this.select(selected);
  }

  select(id: string): void {
    this.#server.value = this.#profiles.some((profile) => profile.id === id) ? id : BUNDLED;
    this.#draw();
  }

  #draw(): void {
    const { profile } = this;
    byId('edit-server', HTMLButtonElement).disabled = !profile;
    this.#mode.disabled = profile?.hybrid === false;
    this.#mode.value = this.#mode.disabled ? 'mceliece' : this.#chosenMode;
    // The app's throwaway keys are on no other server's list, and need hybrid mode.
    this.#clientKey.disabled = profile !== undefined || this.#mode.value !== 'hybrid';
    if (this.#clientKey.disabled) this.#clientKey.value = '';
    this.#delay.valueAsNumber = this.#delays[profile ? 'remote' : 'bundled'];
    show('delay-value', `${formatCount(this.#delay.valueAsNumber)} ms`);
    show('loss-value', `${this.#loss.value}%`);
  }
}
