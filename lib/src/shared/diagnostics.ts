// What the client does by itself, for operators. Node publishes it, and a page does not.

/** On the channel `mctiny:exchange`. */
export interface ExchangeMessage {
  type: 'started' | 'finished' | 'failed' | 'resumed';
  /** The client's addresses. */
  server: string;
  /** Unless it has only started, or failed. */
  serverFingerprint?: string;
  /** If it has finished or failed. */
  durationMs?: number;
  error?: unknown;
}

/** On `mctiny:failover`. */
export interface FailoverMessage {
  /**
   * Requests are now answered at another address, a session that died was replaced, a new stream
   * was accepted at another address than the last, or a stream has a new connection.
   */
  type: 'route' | 'session' | 'stream' | 'connection';
  server: string;
  /** For a route or a stream. */
  from?: string;
  to?: string;
}

/** On `mctiny:retry`. */
export interface RetryMessage {
  /** An exchange, a call on a new session, the opening of a stream, or a `fetch` on another stream. */
  type: 'exchange' | 'call' | 'stream' | 'fetch';
  server: string;
  /** Why the last attempt failed. */
  error: unknown;
}

export interface Messages {
  exchange: ExchangeMessage;
  failover: FailoverMessage;
  retry: RetryMessage;
}

export type Publish = <Topic extends keyof Messages>(
  topic: Topic,
  message: Messages[Topic],
) => void;

let publisher: Publish | undefined;

export function publishWith(publish: Publish): void {
  publisher = publish;
}

/** A message holds no secret, and nothing of what a call carries. */
export const diagnose: Publish = (topic, message) => publisher?.(topic, message);
