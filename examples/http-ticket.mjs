// An HTTP service that shares a state directory with a McTiny server. It accepts a ticket together
// with a proof that the caller holds the ticket's key. That ties calls to one session; it does not
// say who the caller is, since anyone can run an exchange.
import { createHmac, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { connect, loadServerKey } from 'mctiny';
import { createIdentity, McTinyError, openTicket, serve } from 'mctiny/server';

const folder = await mkdtemp(join(tmpdir(), 'mctiny-example-'));
const stateDir = join(folder, 'state');
const { publicKeyPath } = await createIdentity(stateDir);
const keyServer = await serve({ stateDir });

/**
 * Covers the method and the path, so a stolen proof can only repeat the same call.
 * @param {{ exportKey: import('mctiny').ExportKey }} session
 * @param {string} call
 */
function prove(session, call) {
  return createHmac('sha256', session.exportKey('example.org http proof', 32))
    .update(call)
    .digest();
}

/** @param {import('node:http').IncomingMessage} request */
async function isProven({ method, url, headers }) {
  const [ticket, proof] = [headers['mctiny-ticket'], headers['mctiny-proof']].map((value) =>
    Buffer.from(String(value), 'base64url'),
  );
  const session = await openTicket(stateDir, ticket ?? Buffer.alloc(0), { requireHybrid: true });
  const expected = prove(session, `${method} ${url}`);
  session.close();
  return proof?.length === expected.length && timingSafeEqual(proof, expected);
}

const api = createServer(async (request, response) => {
  try {
    if (await isProven(request)) response.end('welcome');
    else response.writeHead(401).end('wrong proof');
  } catch (error) {
    const refused = error instanceof McTinyError && error.code.includes('TICKET');
    response.writeHead(refused ? 401 : 500).end(refused ? 'bad ticket' : 'internal error');
  }
});
await once(api.listen(0, '127.0.0.1'), 'listening');
const { port } = /** @type {import('node:net').AddressInfo} */ (api.address());

// The client.
const serverKey = await loadServerKey(publicKeyPath);
const session = await connect(`udp://127.0.0.1:${keyServer.port}`, { serverKey });
const headers = {
  'mctiny-ticket': Buffer.from(session.ticket).toString('base64url'),
  'mctiny-proof': prove(session, 'GET /account').toString('base64url'),
};
for (const [path, sent] of /** @type {const} */ ([
  ['/account', headers],
  ['/admin', headers],
  ['/account', {}],
])) {
  const response = await fetch(`http://127.0.0.1:${port}${path}`, { headers: sent });
  console.log(path, response.status, await response.text());
}

session.close();
api.close();
await keyServer.close();
await rm(folder, { recursive: true });
