// The process that holds the tour's rig, from its first order until the app quits.
import { Rig } from 'mctiny/demo/rig';
import { LOOPBACK } from '../../../lib/src/demo/terms.js';
import { serveJobs } from './serve-jobs.js';

let rig: Rig | undefined;

serveJobs<'rig'>(async ({ folder, order, ticket }) => {
  rig ??= await Rig.start(folder);
  return {
    state: await rig.obey(order),
    keyCheck: ticket ? await rig.keyCheckOf(ticket) : '',
    address: `udp://${LOOPBACK}:${rig.port}`,
    key: { path: rig.publicKeyPath, fingerprint: rig.serverKey.fingerprint },
  };
});
