import { createHash, randomBytes } from 'node:crypto';
import { connect, type Socket } from 'node:net';
import type { Transfer } from '../shared/api.js';
import { FULL, KEY_BYTES, LOOPBACK } from '../../../lib/src/demo/terms.js';
import type { ConventionalServer } from './conventional-server.js';

/**
 * The honest client's twin. It sends the conventional server a key's worth of bytes at the pace
 * of the real exchange, so that both meet the same crowd and the same restart.
 */
export class ConventionalClient {
  readonly #key = randomBytes(KEY_BYTES);
  #socket: Socket | undefined;
  #ended: Promise<Transfer> | undefined;
  #wantedBytes = 0;
  #sentBytes = 0;
  #over = false;

  constructor(
    private readonly server: ConventionalServer,
    private readonly show: (transfer: Transfer) => void,
  ) {}

  /** It connects only once it has something to send. */
  advanceTo(share: number): void {
    this.#wantedBytes = Math.round(share * KEY_BYTES);
    if (this.#over || this.#wantedBytes === this.#sentBytes) return;
    this.#ended ??= this.#transfer();
    this.#send();
  }

  /** Resolves to its fate, unless that was still open when the real exchange stopped short. */
  async finish(): Promise<Transfer | undefined> {
    if (this.#over || this.#wantedBytes === KEY_BYTES) return this.#ended;
    this.#over = true;
    this.#socket?.destroy();
    return undefined;
  }

  #send(): void {
    if (!this.#socket?.writable) return;
    this.#socket.write(this.#key.subarray(this.#sentBytes, this.#wantedBytes));
    this.#sentBytes = this.#wantedBytes;
    this.show({ state: 'sending', sentBytes: this.#sentBytes });
  }

  async #transfer(): Promise<Transfer> {
    const answer = await this.#converse().catch(() => Buffer.of());
    let state: Transfer['state'] = 'lost';
    if (answer.equals(createHash('sha256').update(this.#key).digest())) state = 'complete';
    else if (answer.toString() === FULL) state = 'refused';
    const transfer = { state, sentBytes: this.#sentBytes };
    if (!this.#over) this.show(transfer);
    this.#over = true;
    return transfer;
  }

  /** Resolves to all that the server said before the connection closed. */
  async #converse(): Promise<Buffer> {
    const { port, lost } = await this.server.endpoint();
    if (this.#over || lost.aborted) return Buffer.of();
    const socket = (this.#socket = connect(port, LOOPBACK));
    const chunks: Buffer[] = [];
    socket.on('data', (chunk: Buffer) => chunks.push(chunk)).on('error', () => undefined);
    this.#send();
    await new Promise((resolve) => socket.on('close', resolve));
    return Buffer.concat(chunks);
  }
}
