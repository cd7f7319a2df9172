// What every part of the window needs: the way to the main process, buttons and notices.
import { byId, html, setText } from '../../../web/src/dom.js';
import { errorMessage } from '../../../web/src/format.js';
import type { Desktop } from '../shared/api.js';

export const { desktop } = window as unknown as { desktop: Desktop };

export const ENGINE_NAMES = { native: 'Native', wasm: 'WASM' };
export const MODE_NAMES = { hybrid: 'Hybrid', mceliece: 'McEliece' };

const MAX_NOTICES = 4;
const WHEN = new Intl.DateTimeFormat(undefined, { dateStyle: 'short', timeStyle: 'medium' });

export function formatTime(iso: string): string {
  return WHEN.format(new Date(iso));
}

export function show(id: string, text: string): void {
  setText(byId(id, HTMLElement), text);
}

const TABS = ['history', 'theft', 'file', 'engines'];

export function selectTab(selected: string): void {
  for (const name of TABS) {
    byId(`${name}-tab`, HTMLElement).ariaSelected = String(name === selected);
    byId(`${name}-panel`, HTMLElement).hidden = name !== selected;
  }
}

export function setUpTabs(): void {
  for (const name of TABS) button(`${name}-tab`, selectTab.bind(undefined, name));
  selectTab('history');
}

/** It stays until dismissed. */
export function showNotice(text: string): void {
  const list = byId('notices', HTMLUListElement);
  const dismiss = html('button', { type: 'button' }, 'Dismiss');
  const notice = html('li', {}, html('p', {}, text), dismiss);
  dismiss.addEventListener('click', () => {
    notice.remove();
  });
  const others = [...list.children].filter((each) => each.textContent !== notice.textContent);
  list.replaceChildren(...others.slice(1 - MAX_NOTICES), notice);
  notice.scrollIntoView({ block: 'nearest' });
}

/** Returns a listener that does `action`, and shows the reason if that fails. */
export function reporting(action: () => unknown, onFailure = showNotice): () => void {
  return () => {
    new Promise((resolve) => {
      resolve(action());
    }).catch((error: unknown) => {
      onFailure(errorMessage(error));
    });
  };
}

export function button(
  id: string,
  action: () => unknown,
  onFailure = showNotice,
): HTMLButtonElement {
  const element = byId(id, HTMLButtonElement);
  element.addEventListener('click', reporting(action, onFailure));
  return element;
}
