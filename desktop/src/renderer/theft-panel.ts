// What a thief of the server's keys can open, as found by trying.
import { byId, html } from '../../../web/src/dom.js';
import { RING_SLOTS, type Verdict } from '../shared/api.js';
import { button, desktop, formatTime, selectTab, show } from './page.js';

const WHEN: Record<Verdict['when'], string> = {
  before: 'before the theft',
  after: 'after the theft',
  reseeded: 'after the reseed',
};

const SHUT: Record<Verdict['when'], string> = {
  before: 'Stays shut: its cookie key was erased',
  after: 'Stays shut: its cookie key is newer than the copy',
  reseeded: 'Stays shut: the new keys are unrelated',
};

export function setUpTheft(): void {
  button('steal', () => {
    selectTab('theft');
    return desktop.stealKeys();
  });
  const turn = button('turn-ring', async () => {
    turn.disabled = true;
    show('theft-note', 'Rotating…');
    try {
      for (let slot = 0; slot < RING_SLOTS; slot++) await desktop.rotateKeys();
    } finally {
      turn.disabled = false;
      show('theft-note', '');
    }
    show('theft-note', 'The ring has turned once, as it does every eight minutes.');
  });
  button('reseed', async () => {
    await desktop.reseedKeys();
    show(
      'theft-note',
      'The server has new cookie keys. Press Start, and the thief will try that run.',
    );
  });
}

export function showVerdicts(verdicts: Verdict[]): void {
  const opened = verdicts.filter(({ keyCheck }) => keyCheck).length;
  const score =
    verdicts.length > 0
      ? `The stolen copy opens ${opened} of ${verdicts.length} recorded ${verdicts.length > 1 ? 'tickets' : 'ticket'}.`
      : 'The history has no ticket of this server to try.';
  const prospect =
    'The copy holds no key for more than two minutes ahead, but the thief can pose as the server until it has a new identity.';
  show('theft-note', `${score} ${prospect}`);
  const rows = verdicts.map(({ startedAt, when, keyCheck }) =>
    html(
      'tr',
      { 'data-verdict': keyCheck ? 'opened' : 'shut' },
      html('td', {}, `Run of ${formatTime(startedAt)}`),
      html('td', {}, WHEN[when]),
      html(
        'td',
        {},
        ...(keyCheck ? ['Opened: key check ', html('code', {}, keyCheck)] : [SHUT[when]]),
      ),
    ),
  );
  byId('verdicts', HTMLTableElement).replaceChildren(html('tbody', {}, ...rows));
}
