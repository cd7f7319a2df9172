// What a service without files and its client leave behind. deployment.test.mjs reads it.
import { createClient } from '../../dist/node/index.js';
import { sessionPing } from '../../dist/node/engine/operations/session.js';
import { loadCore } from '../../dist/node/node/engines.js';
import { Calendar } from '../../dist/node/server/calendar.js';
import { exportIdentity, serve } from '../../dist/node/server/index.js';
import { CARRIER_HEADER } from '../../dist/node/transport/framing.js';
import { VirtualSession } from '../support/virtual-session.mjs';
import { answering, converse, resume, statusOf } from './conversation.mjs';
import { frozenRedis } from './frozen-redis.mjs';
import { base64 } from './releases.mjs';

/** Ten seconds into a minute, when replicas seal under its key. */
const REDIS_MS = Date.UTC(2027, 0, 1, 0, 0, 10);
const FAULTS = `ABORTED NOT_AUTHORIZED NOT_HYBRID CLOSING HANDLER_FAILED MAX_STREAMS
  MAX_STREAMS_PER_CLIENT LOOKUPS_BUSY DAMAGED UNKNOWN_VERSION UNKNOWN_TICKET UNKNOWN_STREAM
  MAX_PENDING_STREAMS MAX_DETACHED_BYTES OPENING_TIMEOUT`.split(/\s+/);

async function ringOf(core, identity, cookieKeys) {
  const calendar = new Calendar(core, identity, cookieKeys);
  let copy;
  await calendar.load();
  await calendar.start({ supply: async (_, ring) => void (copy = ring.slice()) });
  calendar.close();
  return copy;
}

function recordStream(core, session, ring) {
  const [server, turns] = [answering(core, ring), {}];
  const heard = converse(core, session, (turn, frame) => {
    const answer = server(turn, frame);
    turns[turn] = { client: base64(frame), server: base64(answer) };
    return answer;
  });
  const statuses = Object.fromEntries(FAULTS.map((reason) => [reason, statusOf(core, reason)]));
  return { carrierHeader: CARRIER_HEADER.toString(16), turns, heard, statuses };
}

export async function recordDeployment(stateDir, serverKey, clientKey) {
  const identity = await exportIdentity(stateDir);
  const { cookieKeys, written } = frozenRedis(REDIS_MS);
  const server = await serve({ identity, cookieKeys });
  const client = createClient(`udp://127.0.0.1:${server.port}`, { serverKey, clientKey });
  const { ticket, key } = await client.session();
  const session = { ticket: base64(ticket), key: base64(key) };
  const saved = await client.save();
  client.close();
  await server.close();

  const core = await loadCore();
  const names = { fingerprint: serverKey.fingerprint, client: clientKey.fingerprint };
  const pinging = resume(core, saved, names);
  sessionPing(core, pinging);
  const ring = await ringOf(core, identity, cookieKeys);
  return {
    ...names,
    atMs: Date.now(),
    identity,
    clientKey: clientKey.toText(),
    clientsFile: `# Who may call\n${clientKey.fingerprint} the caller # since today\n`,
    redis: { nowMs: REDIS_MS, written },
    session,
    saved: base64(saved),
    ping: base64(new VirtualSession(core, pinging).next(0).packet),
    stream: recordStream(core, resume(core, saved, names), ring),
  };
}
