// One stream from its opening to its end, frame by frame. The client's frames follow from its
// session, its seed and the server's frames, so every release must make the same ones.
import {
  consumeChallenge,
  consumeOpening,
  Core,
  createChallenge,
  createRefusal,
  readClientKey,
  SessionState,
  StreamState,
} from '../support/internals.mjs';
import { seedFrom } from '../support/network.mjs';
import { sealSaved } from '../support/saved-session.mjs';
import { fields } from '../support/specification.mjs';

const A_MINUTE_LATER = 60_000_000;

/** Version 1 had the same fields, in clear. */
const VERSION_1 = {
  header: 5,
  started: 8,
  lastAnswer: 8,
  key: 32,
  exporter: 32,
  requestKey: 32,
  ticket: 155,
  requestTicketLength: 1,
  requestTicket: 154,
  check: 32,
};

/** Gives the core's session from the bytes of `save()`. */
export function resume(core, saved, { fingerprint, clientKey }) {
  const serverFingerprint = Buffer.from(fingerprint, 'hex');
  const seed = Buffer.from(clientKey.slice(-72, -8), 'hex');
  const older = saved[4] === 1 && { ...fields(Buffer.from(saved), VERSION_1), replayable: [0] };
  const session = new SessionState(core);
  const bytes = older ? sealSaved(older, serverFingerprint, seed) : saved;
  const dates = session.resume(bytes, serverFingerprint, seedFrom('throwaway session'), {
    clientKey: readClientKey(core, Buffer.from(clientKey)).struct,
    mode: 'hybrid',
    routeCount: 1,
    relayRoutes: 0,
  });
  if (!dates) throw new Error('the saved session is refused');
  return session;
}

/** The records of either end. */
function recordsOf(core, stream) {
  return {
    control: (status, now = 0) => stream.createControlRecord(status, now),
    data(text, now = 0) {
      const frame = Buffer.alloc(core.sizes.recordOverhead + text.length);
      stream.createDataRecord(frame, Buffer.from(text), now);
      return frame;
    },
    read(frame) {
      const content = stream.consumeRecord(frame);
      if (typeof content === 'string') return content;
      stream.take(content.length);
      return Buffer.from(content).toString();
    },
  };
}

/** Plays the client. `ask(turn, frame)` gives the server's frame. Returns what the client understood. */
export function converse({ engine }, session, ask) {
  const core = Object.assign(new Core(engine), { seed: () => seedFrom('throwaway stream') });
  const stream = new StreamState(core);
  const { control, data, read } = recordsOf(core, stream);

  const opening = Object.assign(new SessionState(core), { block: session.block }).createOpening();
  const acceptance = ask('opening', opening.frame);
  const outcome = stream.consumeAcceptance(opening, acceptance, 0);
  if (typeof outcome === 'string') throw new Error(`the acceptance gives ${outcome}`);
  const heard = [
    read(ask('first record', control('OK'))),
    read(ask('rekeying', data('a new key follows', A_MINUTE_LATER))),
  ];
  const asked = ask('reattachment', stream.createReattachment());
  const challenge = consumeChallenge(core, asked);
  const grant = ask('claim', stream.createClaim(challenge));
  return [
    ...heard,
    stream.consumeGrant(challenge, grant),
    read(ask('data', data('on another carrier', A_MINUTE_LATER))),
    read(ask('close', control('CLOSE', A_MINUTE_LATER))),
    read(ask('acknowledgement', control('OK', A_MINUTE_LATER))),
  ];
}

/** Today's server, as the `ask` of `converse`. */
export function answering(core, ring) {
  const stream = new StreamState(core);
  const { control, data, read } = recordsOf(core, stream);
  const { frame: challengeFrame, challenge } = createChallenge(core);
  const turns = {
    opening(frame) {
      const offer = consumeOpening(core, frame, ring);
      return stream.createAcceptance(offer, undefined, 0);
    },
    'first record': (frame) => data(`heard: ${read(frame)}`),
    rekeying: (frame) => data(`heard: ${read(frame)}`, A_MINUTE_LATER),
    reattachment: () => challengeFrame,
    claim(frame) {
      stream.consumeClaim(challenge, frame);
      return stream.createGrant(challenge);
    },
    data: (frame) => (read(frame), control('DRAINING', A_MINUTE_LATER)),
    close: (frame) => (read(frame), control('CLOSE', A_MINUTE_LATER)),
    acknowledgement: (frame) => (read(frame), control('FINISHED', A_MINUTE_LATER)),
  };
  return (turn, frame) => turns[turn](frame);
}

/** The number that stands for a fault, in every kind of frame. */
export const statusOf = (core, reason) => createRefusal(core, reason).at(-1);
