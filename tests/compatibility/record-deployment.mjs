// What a service without files and its client leave behind. deployment.test.mjs reads it.
import { createClient } from 'mctiny';
import { loadCore } from '../support/internals.mjs';
import { Responder } from '../support/responder.mjs';
import { exportIdentity, serve } from 'mctiny/server';
import { answering, converse, resume, statusOf } from './conversation.mjs';
import { base64 } from './releases.mjs';

const FAULTS = `ABORTED NOT_AUTHORIZED NOT_HYBRID CLOSING HANDLER_FAILED MAX_STREAMS
  MAX_STREAMS_PER_CLIENT LOOKUPS_BUSY DAMAGED UNKNOWN_VERSION UNKNOWN_TICKET UNKNOWN_STREAM
  MAX_PENDING_STREAMS MAX_BUFFERED_BYTES OPENING_TIMEOUT DISPLACED KEYS_REPLACED UNKNOWN_SERVICE
  SERVICE_FORBIDDEN SERVICE_UNAVAILABLE`.split(/\s+/);

function recordStream(core, session, stateDir) {
  const responder = new Responder(core, { stateDir });
  responder.refresh(Date.now(), 0);
  const [server, turns] = [answering(core, responder.view()), {}];
  const heard = converse(core, session, (turn, frame) => {
    const answer = server(turn, frame);
    turns[turn] = { client: base64(frame), server: base64(answer) };
    return answer;
  });
  const statuses = Object.fromEntries(FAULTS.map((reason) => [reason, statusOf(core, reason)]));
  return { turns, heard, statuses };
}

export async function recordDeployment(stateDir, serverKey, clientKey) {
  const server = await serve({ stateDir });
  const client = createClient(`udp://127.0.0.1:${server.port}`, { serverKey, clientKey });
  const session = { key: base64((await client.session()).key) };
  const saved = await client.save();
  client.close();
  await server.close();

  const core = await loadCore();
  const ends = { fingerprint: serverKey.fingerprint, clientKey: clientKey.toText() };
  return {
    ...ends,
    client: clientKey.fingerprint,
    identity: await exportIdentity(stateDir),
    clientsFile: `# Who may call\n${clientKey.fingerprint} the caller # since today\n`,
    session,
    saved: base64(saved),
    stream: recordStream(core, resume(core, saved, ends), stateDir),
  };
}
