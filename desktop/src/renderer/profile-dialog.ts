// Adding or changing a remote server. A new key is saved only once its fingerprint is confirmed.
import { byId, html } from '../../../web/src/dom.js';
import { defaultName, type KeySummary, type Profile } from '../shared/api.js';
import { button, desktop, reporting, show } from './page.js';

const input = (id: string): HTMLInputElement => byId(id, HTMLInputElement);

function showError(text: string): void {
  show('profile-error', text);
}

export class ProfileDialog {
  readonly #dialog = byId('profile', HTMLDialogElement);
  readonly #form = byId('profile-form', HTMLFormElement);
  readonly #confirmed = input('key-confirmed');
  readonly #remove = button('remove-profile', () => this.#removeProfile(), showError);
  readonly #fetch = button('fetch-key', () => this.#fetchKey(), showError);
  #profile: Profile | undefined;
  #key: KeySummary | undefined;
  /** Counts attempts, so that a slow download cannot replace a key that was chosen after it. */
  #attempt = 0;

  constructor(private readonly onSaved: (profile: Profile) => void) {
    button('choose-key', () => this.#takeKey(desktop.chooseKeyFile()), showError);
    button('close-profile', () => {
      this.#dialog.close();
    });
    this.#confirmed.addEventListener('change', () => {
      this.#draw();
    });
    input('key-url').addEventListener('keydown', (event) => {
      if (event.key !== 'Enter') return;
      event.preventDefault();
      this.#fetch.click();
    });
    this.#form.addEventListener('submit', (event) => {
      event.preventDefault();
      reporting(() => this.#save(), showError)();
    });
    document.addEventListener('dragover', (event) => {
      if (event.dataTransfer?.types.includes('Files')) event.preventDefault();
    });
    document.addEventListener('drop', (event) => {
      const file = event.dataTransfer?.files[0];
      if (!file) return;
      event.preventDefault();
      if (!this.#dialog.open) this.open();
      reporting(() => this.#takeKey(desktop.readDroppedKey(file)), showError)();
    });
  }

  get isOpen(): boolean {
    return this.#dialog.open;
  }

  open(profile?: Profile): void {
    this.#attempt++;
    this.#profile = this.#key = profile;
    this.#form.reset();
    show('profile-title', profile ? 'Edit server' : 'Add a server');
    const named = profile && profile.name !== defaultName(profile.address);
    input('profile-name').value = named ? profile.name : '';
    input('profile-address').value = profile?.address ?? '';
    this.#confirmed.checked = profile !== undefined;
    this.#remove.hidden = !profile;
    showError('');
    this.#draw();
    this.#dialog.showModal();
  }

  /** The main process announced a new list. */
  closeIfRemoved(profiles: Profile[]): void {
    if (this.#profile && !profiles.some(({ id }) => id === this.#profile?.id)) this.#dialog.close();
  }

  async #fetchKey(): Promise<void> {
    this.#fetch.disabled = true;
    try {
      await this.#takeKey(desktop.fetchKey(input('key-url').value));
    } finally {
      this.#fetch.disabled = false;
    }
  }

  async #takeKey(loading: Promise<KeySummary | undefined>): Promise<void> {
    const attempt = ++this.#attempt;
    showError('');
    const key = await loading;
    if (!key || attempt !== this.#attempt) return;
    this.#key = key;
    this.#confirmed.checked = false;
    this.#draw();
  }

  async #save(): Promise<void> {
    if (!this.#key || !this.#confirmed.checked) return;
    const saved = await desktop.saveProfile({
      id: this.#profile?.id,
      name: input('profile-name').value,
      address: input('profile-address').value,
      fingerprint: this.#key.fingerprint,
      expectedFingerprint: input('key-expected').value,
    });
    this.#dialog.close();
    this.onSaved(saved);
  }

  async #removeProfile(): Promise<void> {
    if (this.#profile) await desktop.removeProfile(this.#profile.id);
  }

  #draw(): void {
    const key = this.#key;
    const groups = key?.fingerprint.match(/.{8}/g) ?? [];
    byId('key-review', HTMLElement).hidden = !key;
    byId('key-warning', HTMLElement).hidden = key?.hybrid ?? true;
    byId('key-fingerprint', HTMLElement).replaceChildren(
      ...groups.map((group) => html('span', {}, group)),
    );
    byId('save-profile', HTMLButtonElement).disabled = !key || !this.#confirmed.checked;
  }
}
