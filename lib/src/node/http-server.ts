// What Node's HTTP server needs beyond a Duplex, when `http.emit('connection', socket)` gives it one.
import { Server } from 'node:http';
import type { Duplex } from 'node:stream';
import { clearInterval } from '../shared/clock.js';

const CHECKING_TIMER = 'http.server.connectionsCheckingInterval';

const socketCounts = new WeakMap<object, number>();

/**
 * Node looks for overdue requests only once a server listens. This runs the listener that starts
 * that, and none of the application's. It stops with the last socket, so the server can be collected.
 */
export function enforceRequestTimeouts(server: unknown, socket: Duplex): void {
  if (!(server instanceof Server)) return;
  const count = (change: number): number => {
    const sockets = (socketCounts.get(server) ?? 0) + change;
    socketCounts.set(server, sockets);
    return sockets;
  };
  if (count(1) === 1 && !server.listening) {
    for (const start of new Server().listeners('listening')) start.call(server);
  }
  socket.once('close', () => {
    if (count(-1) > 0 || server.listening) return;
    for (const key of Object.getOwnPropertySymbols(server)) {
      if (key.description === CHECKING_TIMER) clearInterval(Reflect.get(server, key) as never);
    }
  });
}

interface ServedSocket {
  server?: unknown;
  /** Null after an upgrade. */
  parser?: unknown;
  _httpMessage?: { headersSent: boolean } | null;
}

/**
 * Whether an HTTP server that destroys this socket has said all that it meant to. It hangs up that
 * way on an idle connection, and after its own 400, 408 or 431, whose end only a close can mark.
 */
export function isBetweenResponses(
  socket: ServedSocket,
  error: NodeJS.ErrnoException | null,
): boolean {
  const { server, parser, _httpMessage: response } = socket;
  if (!(server instanceof Server) || !parser) return false;
  const code = error?.code ?? '';
  const isRejection = code === 'ERR_HTTP_REQUEST_TIMEOUT' || code.startsWith('HPE_');
  return isRejection ? !response?.headersSent : !response && !error;
}
