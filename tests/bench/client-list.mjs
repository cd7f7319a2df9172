// The longest that a change to a list of 100,000 clients holds the event loop. The aim is under 50 ms.
import { randomBytes } from 'node:crypto';
import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { Authoriser } from '../support/internals.mjs';
import { temporaryFolder } from '../support/programs.mjs';

const CLIENTS = 100_000;
const CHANGES = 3;

const newFingerprint = () => randomBytes(32).toString('hex');

async function longestPauseMs(clients, add) {
  const authoriser = await Authoriser.open(clients, console.error);
  authoriser.start(console.error);
  const delays = monitorEventLoopDelay({ resolution: 1 });
  delays.enable();
  for (let i = 0; i < CHANGES; i++) {
    const fingerprint = newFingerprint();
    add(fingerprint, `newcomer ${i}`);
    while ((await authoriser.admit(fingerprint)) === 'refused') await sleep(50);
  }
  delays.disable();
  authoriser.stop();
  return delays.max / 1e6;
}

export async function measure() {
  const entries = Array.from({ length: CLIENTS }, (_, i) => [`client ${i}`, newFingerprint()]);
  const object = Object.fromEntries(entries);
  const path = join(temporaryFolder(), 'clients');
  writeFileSync(path, entries.map(([name, fingerprint]) => `${fingerprint} ${name}\n`).join(''));
  return {
    clientListPauseMs: {
      file: await longestPauseMs(path, (fingerprint, name) =>
        appendFileSync(path, `${fingerprint} ${name}\n`),
      ),
      object: await longestPauseMs(object, (fingerprint, name) => (object[name] = fingerprint)),
    },
  };
}
