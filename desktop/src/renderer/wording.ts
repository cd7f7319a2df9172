// Sentences on a run, each from what was recorded of it.
import { formatBytes, formatDuration } from '../../../web/src/format.js';
import type { State } from '../../../web/src/status.js';
import {
  INTERVENTIONS,
  type Intervention,
  type Run,
  type Success,
  type Transfer,
} from '../shared/api.js';

export const MARK_NAMES: Record<Intervention, string> = {
  restart: 'restart',
  rotate: 'rotation',
  crowd: 'crowd',
};

function describeInterventions({ interventions }: Run): string {
  const phrases = INTERVENTIONS.flatMap((action) => {
    const [first, ...more] = interventions.filter((each) => each.action === action);
    if (!first) return [];
    if (action === 'crowd') return 'a crowd';
    const name = action === 'rotate' ? 'key rotation' : MARK_NAMES[action];
    return more.length > 0
      ? `${more.length + 1} ${name}s`
      : `a ${name} at ${formatDuration(first.atMs)}`;
  });
  return phrases.length > 0 ? `, despite ${new Intl.ListFormat('en').format(phrases)}` : '';
}

export function describeSuccess(run: Run, outcome: Success): [State, string] {
  const { client, keyCheck, serverKeyCheck } = outcome;
  const who =
    serverKeyCheck === keyCheck
      ? 'Both sides hold the same key'
      : `Key agreed with “${run.server.name}”`;
  const agreed = `${who}${describeInterventions(run)}.`;
  if (serverKeyCheck && serverKeyCheck !== keyCheck)
    return ['error', `${agreed} The server’s copy DIFFERS.`];
  if (!client) return ['done', agreed];
  const caller = `Client ${client.fingerprint.slice(0, 8)}`;
  return client.name === undefined
    ? ['error', `${agreed} ${caller} is refused: it is not on the list.`]
    : ['done', `${agreed} ${caller} is admitted as “${client.name}”.`];
}

export function describeTransfer({ state, sentBytes }: Transfer): [State, string] {
  const sent = formatBytes(sentBytes);
  switch (state) {
    case 'sending':
      return ['running', `The conventional server has been sent ${sent}, at the same pace…`];
    case 'complete':
      return ['done', `The conventional server got its whole ${sent}.`];
    case 'refused':
      return [
        'error',
        `The conventional server was full, and turned this client away after ${sent}.`,
      ];
    case 'lost':
      return [
        'error',
        `The conventional server’s connection broke, and lost all ${sent} sent so far.`,
      ];
  }
}
