// What the demo's page may ask of the processes behind it.
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Rig } from '../demo/rig.js';
import type { SupervisedServer } from '../demo/supervised.js';
import { LOOPBACK, ORDERS } from '../demo/terms.js';
import { messageOf } from '../shared/errors.js';

export const CONTROL_PATH = '/control/';

export interface Controls {
  server: SupervisedServer;
  rig: Rig;
}

/** No other site can send this origin: not even one whose name resolves to this machine. */
function isFromOwnPage({ headers, socket }: IncomingMessage): boolean {
  const origins = [LOOPBACK, 'localhost'].map(
    (host) => new URL(`http://${host}:${socket.localPort ?? 0}`).origin,
  );
  return origins.includes(headers.origin ?? '');
}

async function perform({ server, rig }: Controls, path: string): Promise<unknown> {
  const [, ticket] = /^tour\/key-check\/([\da-f]+)$/.exec(path) ?? [];
  if (ticket) return rig.keyCheckOf(ticket);
  if (path === 'kill') await server.kill();
  if (path === 'kill' || path === 'read') return server.read();
  const order = ORDERS.find((each) => path === `tour/${each}`);
  return order && rig.obey(order);
}

export function answerControl(
  controls: Controls,
  request: IncomingMessage,
  response: ServerResponse,
): void {
  const answer = (status: number, value: unknown): void => {
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(value));
  };
  if (request.method !== 'POST' || !isFromOwnPage(request)) {
    answer(403, `Only the demo’s own page, opened at ${LOOPBACK}, may control it.`);
    return;
  }
  perform(controls, (request.url ?? '').slice(CONTROL_PATH.length)).then(
    (value) => {
      answer(value === undefined ? 404 : 200, value ?? 'There is no such control.');
    },
    (error: unknown) => {
      answer(500, messageOf(error));
    },
  );
}
