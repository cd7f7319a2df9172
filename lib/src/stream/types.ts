// eslint-disable-next-line @typescript-eslint/ban-ts-comment -- only this form reaches the .d.ts
/** @ts-ignore A page's project may lack Node's types. */
import type { Duplex } from 'node:stream'; // eslint-disable-line no-restricted-imports -- a type alone

export interface StreamOptions {
  /** Cancels the opening. It has no effect on an open stream. */
  signal?: AbortSignal;
  /** For the opening. Default 30,000. */
  timeoutMs?: number;
  /** The server's `socket.service`: 1 to 64 visible ASCII characters. It travels encrypted. */
  service?: string;
}

export interface SocketOptions extends StreamOptions {
  /** As for `net.connect`: by default, the socket ends its writing when the server ends its own. */
  allowHalfOpen?: boolean;
}

/** A reliable pipe of bytes in both directions. It survives a lost connection or a new address. */
export interface Stream {
  /** Ends only when the server closes its direction. Cancelling it sooner aborts the stream. */
  readonly readable: ReadableStream<Uint8Array>;
  /** Closing it leaves `readable` open, and resolves when the server has every byte. */
  readonly writable: WritableStream<Uint8Array>;
  /** Resolves when both directions have ended cleanly, and otherwise rejects. */
  readonly closed: Promise<void>;
  /** Resolves if the server begins to shut down. Finish up, and start nothing new here. */
  readonly draining: Promise<void>;
  /** Ends both directions at once. The server sees `STREAM_RESET`. */
  abort(): void;
  /** In Node: whether the stream keeps the process alive, as it does at first. */
  ref(): void;
  unref(): void;
}

/**
 * A stream as a Node socket, for `http`, `pg`, `ssh2` and the like. `'finish'` means that the other
 * end has every byte. After `destroy`, the other end reads what was written and then gets an error,
 * unless `end` came first. A client's socket emits `'draining'` if the server begins to shut down.
 */
export interface StreamSocket extends Duplex {
  /** The name that the client asked for, if any. */
  readonly service: string | undefined;
  /** Of the latest connection. Behind a relay, it is the relay's. */
  readonly remoteAddress: string | undefined;
  readonly remotePort: number | undefined;
  readonly remoteFamily: string | undefined;
  /** Of the latest connection, where that is TCP. */
  readonly localAddress: string | undefined;
  readonly localPort: number | undefined;
  readonly localFamily: string | undefined;
  readonly readyState: 'open' | 'readOnly' | 'writeOnly' | 'closed';
  readonly bytesRead: number;
  readonly bytesWritten: number;
  /** Empty where `localAddress` is unknown. */
  address(): { address?: string; family?: string; port?: number };
  /** Ends the writing, and destroys the socket when the other end has every byte. */
  destroySoon(): void;
  /** Aborts at once, without waiting for what was written to arrive. */
  resetAndDestroy(): this;
  /** Emits `'timeout'` after that long without progress, as `net.Socket` does. */
  setTimeout(timeoutMs: number, listener?: () => void): this;
  ref(): this;
  unref(): this;
}

/** A client is its key, or else its session. Each stream may buffer 2 MiB in each direction. */
export interface StreamLimits {
  /** Default 10,000. */
  maxStreams: number;
  /** Default 1,000. A stream that has lost its connection gives way to a new one. */
  maxStreamsPerClient: number;
  /** Connections that have not yet proved themselves. The oldest makes room. Default 1,024. */
  maxPendingStreams: number;
  /**
   * Held by all streams together. Beyond it, the caller that holds most loses the stream that
   * progresses least. Default 256 MiB.
   */
  maxBufferedBytes: number;
}

export interface StreamStats {
  /** Including the detached. */
  open: number;
  detached: number;
  /** What counts against `maxBufferedBytes`. */
  bufferedBytes: number;
  pending: number;
  /** This and the rest count from the server's start. */
  opened: number;
  reattached: number;
  /** Connections turned away and streams ended by the server, by the error's `reason`. */
  refused: Partial<Record<string, number>>;
}
