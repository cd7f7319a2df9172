// What the main process and its utility processes say to each other.
import type { Progress } from 'mctiny';
import type { Order as RigOrder, RigState } from '../../../lib/src/demo/terms.js';
import type { Conversation } from '../../../web/src/tour/visits.js';
import type {
  ConventionalReading,
  CrowdState,
  Delivery,
  DeliverySettings,
  RunSettings,
  Success,
} from './api.js';
import type { PinnedKey } from './pinned-key.js';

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
    input: { address: string; key: PinnedKey; conventionalPort: number };
    update: CrowdState;
    result: undefined;
  };
  conventional: { input: undefined; update: ConventionalReading; result: undefined };
  delivery: {
    input: Omit<DeliverySettings, 'source'> & {
      address: string;
      port: number;
      key: PinnedKey;
      stateDir: string;
      /** Without it, a sample is sent. */
      path: string | undefined;
    };
    update: Delivery;
    result: Delivery & { intact: boolean };
  };
  rig: {
    input: { folder: string; order: RigOrder; ticket?: string };
    update: never;
    result: { state: RigState; keyCheck: string; address: string; key: PinnedKey };
  };
  visitor: {
    input: { address: string; key: PinnedKey; wants: 'conversation' | 'picture' };
    update: Progress | Uint8Array;
    result: Conversation | undefined;
  };
  thief: {
    input: {
      /** Present to take a new copy of it. */
      stateDir: string | undefined;
      copy: string;
      tickets: string[];
      stolenAt: number;
    };
    update: never;
    /** For each ticket that opened, its key check. */
    result: (string | undefined)[];
  };
}

export type JobName = keyof Jobs;

/** What a nudge does is up to the process. */
export type Order<Name extends JobName> = { input: Jobs[Name]['input'] } | 'cancel' | 'nudge';

export type Report<Name extends JobName> =
  | { update: Jobs[Name]['update'] }
  | { result: Jobs[Name]['result'] }
  | { failure: string; code?: unknown };
