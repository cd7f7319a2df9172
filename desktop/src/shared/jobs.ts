// What the main process and its utility processes say to each other.
import type { Progress } from 'mctiny';
import type { CrowdState, RunSettings, Success } from './api.js';

export interface PinnedKey {
  path: string;
  fingerprint: string;
}

export interface Jobs {
  exchange: {
    input: Omit<RunSettings, 'server'> & {
      address: string;
      key: PinnedKey;
      /** The bundled server's, to open the ticket with. */
      stateDir: string | undefined;
      /** Run once unrecorded first, so that loading and compiling are not timed. */
      warmUp: boolean;
    };
    update: Progress;
    result: Success;
  };
  crowd: {
    input: { port: number; key: PinnedKey };
    update: CrowdState;
    result: undefined;
  };
}

export type JobName = keyof Jobs;

export type Order<Name extends JobName> = { input: Jobs[Name]['input'] } | 'cancel';

export type Report<Name extends JobName> =
  { update: Jobs[Name]['update'] } | { result: Jobs[Name]['result'] } | { failure: string };
