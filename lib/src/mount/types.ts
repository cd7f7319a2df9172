import type { Server as HttpServer } from 'node:http';
import type { ServerKey, ServerKeySource } from '../client/types.js';

/** The relay's limits, with the same defaults. */
export interface WebSocketLimits {
  /** Default 1024. Each stream takes one, and so does each session that is not idle. */
  maxConnections?: number;
  /** From one IPv4 address or IPv6 /64. Default 256. */
  maxConnectionsPerAddress?: number;
  /** From one connection, after which its client makes another. Default 2 ** 30. */
  maxBytes?: number;
  /** Default 600,000. */
  idleTimeoutMs?: number;
}

export interface MountOptions {
  /** Also answer over WebSocket on this `http` or `https` server, which is how browsers connect. */
  httpServer?: HttpServer;
  /** Where on `httpServer`. Default `'/mctiny'`. */
  path?: string;
  /** Whose pages may connect, or `'*'`. Default: the server's own host, and loopback origins. */
  origins?: readonly string[];
  /** Addresses or CIDR ranges whose `X-Forwarded-For` names the client. */
  trustedProxies?: readonly string[];
  /** Served at `path/FINGERPRINT`. Default: those in `stateDir`. */
  publicKeys?: readonly (ServerKey | ServerKeySource)[];
  webSocketLimits?: WebSocketLimits;
}
