// Why an exchange or a request timed out, in words.
import { type Cause, McTinyError } from '../shared/errors.js';
import type { Mode } from '../shared/types.js';
import type { Silence } from './silence.js';

/** A deadline is advised with this much to spare. */
const MARGIN = 1.25;
/** Replies were still coming if the last was within this share of the time since the key was ready. */
const RECENT_SHARE = 0.25;
/** All that a server of the paper's exchange answers in hybrid mode, with a client key or without. */
const PAPER_STEPS_BEFORE_FINAL = 970;
/** The hello and the requests for an ML-KEM key, which are the only small queries at the start. */
const SMALL_STEPS = 3;

const OTHER_KEYS =
  'it has other cookie keys than the server that began the session. Replicas must share their cookie keys. Otherwise these have expired, a restart or a reseed has replaced them, or the identity was retired.';

export interface ExchangeState {
  mode: Mode;
  /** Whether the hello can have reached a server, which might then have ignored it. */
  mayHaveArrived: boolean;
  answered: number;
  steps: number;
  /** The rest are since `connect` was called. */
  nowMs: number;
  /** When both the hello's reply and the one-time key were there, if they were. */
  uploadFromMs: number | undefined;
  lastProgressMs: number;
}

function slowLink(
  server: string,
  { answered, steps, nowMs }: ExchangeState,
  uploadMs: number,
): Cause {
  const perSecond = (1000 * answered) / uploadMs;
  const seconds = Math.ceil(MARGIN * (nowMs / 1000 + (steps - answered) / perSecond));
  return {
    reason: 'SLOW_LINK',
    text:
      `The link to ${server} is too slow for this deadline: it carried ${answered} of ${steps} packets, ` +
      `${perSecond.toFixed(0)} a second. A timeoutMs of ${1000 * seconds} would do.`,
  };
}

export function exchangeCause(silence: Silence, state: ExchangeState): Cause {
  const server = silence.serverName;
  const { mode, answered, steps, nowMs, uploadFromMs } = state;
  const progress = `${server} answered ${answered} of ${steps} packets`;
  if (answered === 0) {
    const otherKey = state.mayHaveArrived ? ', or it has another key than the one given' : '';
    return { text: `No reply from ${server}: it is unreachable${otherKey}.` };
  }
  if (uploadFromMs === undefined) {
    return {
      text: `${server} answered, but the one-time key was not made in time. Use a KeyPool, or allow longer.`,
    };
  }
  if (mode === 'mceliece' && answered === steps - 1) {
    return { text: `${server} answered every packet but the last: it may require hybrid mode.` };
  }
  if (mode === 'hybrid' && answered === PAPER_STEPS_BEFORE_FINAL) {
    return { text: `${progress}. A server that knows only the paper's exchange stops here.` };
  }
  const uploadMs = nowMs - uploadFromMs;
  if (!silence.stalled && nowMs - state.lastProgressMs < RECENT_SHARE * uploadMs) {
    return slowLink(server, state, uploadMs);
  }
  if (silence.answersOnlyHello) {
    // The large steps come after these, so a path that drops them stops the exchange here.
    if (answered > 1 && answered <= SMALL_STEPS) {
      const text = `${progress}, and only the small ones: the path drops large datagrams. It must carry 1232 bytes, an MTU of 1280. A restart of the server just then looks the same.`;
      return { reason: 'LARGE_DATAGRAMS_LOST', text };
    }
    const mtu =
      mode === 'mceliece' && answered === 1
        ? ' A path that drops 1232-byte datagrams looks the same.'
        : '';
    return {
      reason: 'OTHER_COOKIE_KEYS',
      text: `${progress}, and now answers only the first: ${OTHER_KEYS}${mtu}`,
    };
  }
  return { text: `${progress}, and then fell silent.` };
}

export function otherKeysCause(server: string): Cause {
  return {
    reason: 'OTHER_COOKIE_KEYS',
    text: `${server} answers hellos, but not this session: ${OTHER_KEYS}`,
  };
}

export function expiredError(): McTinyError {
  return new McTinyError(
    'TIMEOUT',
    'The session has expired: it lasts for about 70 minutes, and for eight idle ones at most. Connect again, or use createClient(), which does so by itself.',
    { reason: 'SESSION_EXPIRED' },
  );
}

export function sessionLostError(server: string): McTinyError {
  const message = `Its session with ${server} has ended, as it does when the server restarts, or a replica has other cookie keys.`;
  return new McTinyError('TIMEOUT', message, { reason: 'SESSION_EXPIRED' });
}

/** `isQueued` says that the session had more requests than it can send at once. */
export function requestCause(silence: Silence, isQueued: boolean): Cause {
  const { serverName: server, silent } = silence;
  if (silence.answersOnlyHello) return otherKeysCause(server);
  if (isQueued && !silent) {
    const text = `It waited behind other requests to ${server}. Start fewer at once, or raise timeoutMs.`;
    return { reason: 'QUEUED', text };
  }
  const why = silent ? 'it is unreachable' : 'it is busy, or its handler or the link is slow';
  return { text: `No reply from ${server}: ${why}.` };
}
