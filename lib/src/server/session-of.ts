// Finds the stream's socket inside whatever a framework hands to its handlers.
import { EndpointSocket } from '../node/stream-socket.js';
import type { SessionInfo } from './types.js';

/**
 * Each wrapper has the next one inward under the first of these names. A request has a `socket`, a
 * gRPC call a `call` and an interceptor a `nextCall`. An HTTP/2 stream has a `session`, whose socket
 * holds ours as its `stream`.
 */
const INWARD = ['socket', 'call', 'nextCall', 'stream', 'session'] as const;
const MAX_WRAPPERS = 32;

/** The caller behind a socket, a request, an HTTP/2 stream or a gRPC call. Undefined if it did not come by McTiny. */
export function sessionOf(requestOrSocket: object): SessionInfo | undefined {
  let outer: object | undefined = requestOrSocket;
  for (let depth = 0; outer && depth < MAX_WRAPPERS; depth++) {
    if (outer instanceof EndpointSocket) return (outer as { session?: SessionInfo }).session;
    outer = innerOf(outer);
  }
  return undefined;
}

function innerOf(outer: Partial<Record<(typeof INWARD)[number], unknown>>): object | undefined {
  for (const name of INWARD) {
    const inner = outer[name];
    if (typeof inner === 'object' && inner !== null) return inner;
  }
  return undefined;
}
