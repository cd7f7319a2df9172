// With `clients` or `onEvent`, each look-up and each read of `files` waits here for the authoriser.
import type { Core } from '../engine/core.js';
import { type IncomingRequest, senderOf } from '../engine/service.js';
import { allocate, wipe } from '../shared/bytes.js';
import type { AuditTrail } from './audit.js';
import { type Authoriser, isDecided } from './authoriser.js';
import type { Admission } from './clients.js';
import type { Report } from './errors.js';
import type { Reply } from './loop.js';

const ADMITTED = allocate(0);

export function fileAuthoriser(
  core: Core,
  authoriser: Authoriser,
  report: Report,
  audit: AuditTrail | undefined,
): (query: IncomingRequest, reply: Reply) => void {
  return ({ caller, state }, reply) => {
    // Silence makes the client ask again.
    const decide = (admission: Admission): void => {
      audit?.request(caller, admission, () => senderOf(core, state), 'download');
      if (admission === 'busy') wipe(state);
      else reply(state, admission === 'refused' ? 'notAuthorized' : ADMITTED);
    };
    const asked = authoriser.admit(caller);
    if (isDecided(asked)) decide(asked);
    else
      asked.then(decide, (error: unknown) => {
        wipe(state);
        report(error);
      });
  };
}
