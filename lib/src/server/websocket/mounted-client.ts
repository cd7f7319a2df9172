// One client's WebSocket, in the relay's framing: its datagrams, or a stream's carrier.
import type { WebSocket } from 'ws';
import { concatenate, utf8 } from '../../shared/bytes.js';
import { queueMicrotask } from '../../shared/clock.js';
import { Deadline } from '../../shared/waiting.js';
import {
  CARRIER_HEADER,
  ERROR_FLAG,
  frame,
  HEADER_BYTES,
  headerOf,
  type RelayError,
} from '../../transport/relay-framing.js';
import type { Carrier } from '../../transport/route.js';

/** How long a client has to read its last frames and hang up. */
const LINGER_MS = 1000;
/** A client this far behind with its replies is not read from, and beyond the second loses them. */
const PAUSE_BYTES = 2 ** 15;
const DROP_BYTES = 2 ** 18;

/** What the server behind the mount offers. */
export interface Upstream {
  maxDatagram: number;
  query(channel: number, datagram: Uint8Array): void;
  /** Absent without `onStream`. */
  acceptCarrier: ((carrier: Carrier) => void) | undefined;
}

interface Settings {
  channel: number;
  maxBytes: number;
  idleTimeoutMs: number;
  local: Carrier['local'];
  remote: Carrier['remote'];
  /** Called once, before the client can learn of the end. */
  onEnd(): void;
}

export function hangUp(socket: WebSocket, error?: RelayError): void {
  if (error) {
    const bytes = frame([utf8(JSON.stringify(error))]);
    bytes[0] = (headerOf(bytes) | ERROR_FLAG) >> 8;
    socket.send(bytes);
  }
  socket.resume();
  socket.close(1000);
  const linger = new Deadline(LINGER_MS, socket.terminate.bind(socket)).hold(false);
  socket.once('close', linger.cancel.bind(linger));
}

export class MountedClient {
  #replies: Uint8Array[] = [];
  /** Once this is a carrier, it has no frames. */
  #carrier: { onChunk(chunk: Uint8Array): void; onClose(): void } | undefined;
  #unread: Uint8Array = new Uint8Array();
  #consumed = 0;
  readonly #idleness: Deadline;
  #ended = false;

  constructor(
    private readonly socket: WebSocket,
    private readonly upstream: Upstream,
    private readonly settings: Settings,
  ) {
    socket.on('message', (data: Buffer, isBinary) => {
      this.#idleness.extend(this.settings.idleTimeoutMs);
      if (!isBinary) this.end();
      else if (!this.#ended) this.#receive(data);
    });
    socket.on('ping', (data) => {
      if (socket.bufferedAmount <= DROP_BYTES) socket.pong(data);
    });
    socket.on('close', () => {
      this.end();
    });
    this.#idleness = new Deadline(settings.idleTimeoutMs, () => {
      const message = `nothing moved on the connection for ${settings.idleTimeoutMs / 1000}s; connect again`;
      this.end({ code: 'idle', message });
    }).hold(false);
  }

  end(error?: RelayError): void {
    if (this.#ended) return;
    this.#flush();
    this.#ended = true;
    this.#idleness.cancel();
    this.settings.onEnd();
    if (this.socket.readyState !== this.socket.CLOSED) {
      hangUp(this.socket, this.#carrier ? undefined : error);
    }
    queueMicrotask(() => this.#carrier?.onClose());
  }

  /** Counts bytes against the limit, and ends the connection beyond it. */
  #spend(count: number): boolean {
    const { maxBytes } = this.settings;
    if ((this.#consumed += count) <= maxBytes) return true;
    const message = `the connection has used up the server's limit of ${maxBytes} bytes; connect again`;
    this.end({ code: 'byte-limit', message });
    return false;
  }

  #receive(chunk: Uint8Array): void {
    if (this.#carrier) {
      this.#carrier.onChunk(chunk);
      this.#spend(chunk.length);
      return;
    }
    const { maxDatagram } = this.upstream;
    let unread = this.#unread.length > 0 ? concatenate([this.#unread, chunk]) : chunk;
    while (unread.length >= HEADER_BYTES) {
      const length = headerOf(unread);
      if (length === CARRIER_HEADER && this.#consumed === 0) {
        this.#becomeCarrier(unread.subarray(HEADER_BYTES));
        return;
      }
      if (length > maxDatagram) {
        const message = `a frame has ${length} bytes, and the server accepts at most ${maxDatagram}`;
        this.end({ code: 'frame-too-large', message });
        return;
      }
      const end = HEADER_BYTES + length;
      if (unread.length < end) break;
      if (!this.#spend(end)) return;
      if (length > 0)
        this.upstream.query(this.settings.channel, unread.subarray(HEADER_BYTES, end));
      unread = unread.subarray(end);
    }
    this.#unread = new Uint8Array(unread);
  }

  /** A browser pays for each message far more than for its bytes, so replies go together. */
  reply(datagram: Uint8Array): void {
    if (this.#replies.push(datagram) === 1) queueMicrotask(this.#flush.bind(this));
  }

  #flush(): void {
    const { socket } = this;
    const replies = this.#replies.splice(0);
    if (replies.length === 0 || socket.bufferedAmount > DROP_BYTES) return;
    this.#idleness.extend(this.settings.idleTimeoutMs);
    socket.send(frame(replies), () => {
      if (socket.bufferedAmount <= PAUSE_BYTES) socket.resume();
    });
    if (socket.bufferedAmount > PAUSE_BYTES) socket.pause();
  }

  #becomeCarrier(rest: Uint8Array): void {
    const { socket, upstream } = this;
    if (!upstream.acceptCarrier) {
      const message = 'the server accepts no streams; its operator can allow them with onStream';
      this.end({ code: 'streams-disabled', message });
      return;
    }
    socket.send(new Uint8Array(HEADER_BYTES));
    // The acceptor reads a carrier, or closes it, before it returns.
    this.#carrier = { onChunk: () => undefined, onClose: () => undefined };
    upstream.acceptCarrier({
      local: this.settings.local,
      remote: this.settings.remote,
      read: (onChunk, onClose) => {
        this.#carrier = { onChunk, onClose };
      },
      write: (chunk) => {
        this.#idleness.extend(this.settings.idleTimeoutMs);
        if (!this.#ended) socket.send(chunk);
      },
      backlog: () => socket.bufferedAmount,
      close: () => {
        this.end();
      },
      discard: () => {
        socket.terminate();
      },
    });
    if (rest.length > 0 && !this.#ended) this.#receive(rest);
  }
}
