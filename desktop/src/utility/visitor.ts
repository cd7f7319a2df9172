// The process that plays the tour's client.
import { converse, downloadPicture } from '../../../web/src/tour/visits.js';
import { loadPinnedKey } from '../shared/pinned-key.js';
import { serveJobs } from './serve-jobs.js';

serveJobs<'visitor'>(async ({ address, key, wants }, update, signal) => {
  const destination = { address, serverKey: await loadPinnedKey(key) };
  if (wants === 'conversation') return converse(destination, update, signal);
  await downloadPicture(destination, update, signal);
  return undefined;
});
