// The conventional server, in a process of its own so that its memory can be measured.
import { setInterval } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { ConventionalServer } from 'mctiny/demo/conventional';
import { IDLE_SECONDS, READING_MS } from '../../../lib/src/demo/terms.js';
import { serveJobs } from './serve-jobs.js';

// Waking the optimising compiler would cost it megabytes that have nothing to do with keys.
setFlagsFromString('--no-opt');
setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc') as () => void;

serveJobs<'conventional'>(async (_input, update) => {
  let garbage = true;
  const server = new ConventionalServer(IDLE_SECONDS).on('release', () => (garbage = true));
  const port = await server.listen();
  for await (const reading of setInterval(READING_MS, server.counts)) {
    // It is not charged for what it has let go.
    if (garbage) collectGarbage();
    garbage = false;
    update({ ...reading, port, pid: process.pid, residentBytes: process.memoryUsage.rss() });
  }
  return undefined;
});
