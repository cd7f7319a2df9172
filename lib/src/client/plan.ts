import { MODES } from '../engine/core.js';
import {
  choiceArgument,
  flagArgument,
  numberArgument,
  timeoutArgument,
} from '../shared/arguments.js';
import { type Bytes, isBytes, toHex } from '../shared/bytes.js';
import { performance } from '../shared/clock.js';
import { invalidArgument } from '../shared/errors.js';
import type { Impairment, Mode } from '../shared/types.js';
import { parseAddress } from '../transport/address.js';
import { nameOf } from '../transport/route.js';
import type { RememberedPath } from './exchange.js';
import { impairmentOptions } from './option-names.js';
import type { ConnectOptions } from './types.js';

/** The caller's options, checked, as plain data that can go to a worker. */
export interface Plan {
  addresses: string[];
  mode: Mode;
  /** A copy of a `struct mctiny_client_key`, which the exchange wipes. */
  clientKey?: Bytes;
  certificateHashes: string[];
  relayTransport: 'webtransport' | 'websocket' | undefined;
  impairment: Required<Impairment>;
  captureDatagrams: boolean;
  timeoutMs: number;
  /** Whether `timeoutMs` starts again with every reply. */
  timesOutOnlyInSilence?: boolean;
  path?: RememberedPath | undefined;
  /** When `connect` was called, on a clock that threads share. */
  startedAt: number;
}

const MAX_DELAY_MS = 60_000;

export function sharedClock(): number {
  return performance.timeOrigin + performance.now();
}

export function serverNameOf(plan: Plan): string {
  return plan.addresses.map((each) => nameOf(new URL(each))).join(', ');
}

function certificateHashesArgument(value: unknown): string[] {
  const problem = 'certificateHashes must be a list of SHA-256 hashes, as hex or bytes.';
  if (!Array.isArray(value)) throw invalidArgument(problem);
  return value.map((hash: unknown) => {
    const hex = isBytes(hash) ? toHex(hash) : String(hash).replace(/[\s:]/g, '');
    if (!/^[\da-f]{64}$/i.test(hex)) throw invalidArgument(problem);
    return hex;
  });
}

export function makePlan(address: unknown, options: Omit<ConnectOptions, 'serverKey'>): Plan {
  const addresses: unknown[] = Array.isArray(address) ? address : [address];
  if (addresses.length === 0) throw invalidArgument('The list of addresses is empty.');
  impairmentOptions(options.impairment);
  return {
    addresses: [...new Set(addresses.map((each) => parseAddress(each).href))],
    mode: choiceArgument('mode', options.mode, MODES) ?? 'hybrid',
    certificateHashes: certificateHashesArgument(options.certificateHashes ?? []),
    relayTransport: choiceArgument('relayTransport', options.relayTransport, [
      'webtransport',
      'websocket',
    ]),
    impairment: {
      delayMs: numberArgument(
        'impairment.delayMs',
        options.impairment?.delayMs ?? 0,
        0,
        MAX_DELAY_MS,
      ),
      loss: numberArgument('impairment.loss', options.impairment?.loss ?? 0, 0, 1),
    },
    captureDatagrams: flagArgument('captureDatagrams', options.captureDatagrams, false),
    timeoutMs: timeoutArgument('timeoutMs', options.timeoutMs),
    startedAt: sharedClock(),
  };
}
