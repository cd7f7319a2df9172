// A conventional server, as lean as its job allows. The usual interface of a KEM takes the public
// key whole, so it holds what each client has sent over TCP until the rest arrives.
import { createHash } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { CAP_BYTES, FULL, KEY_BYTES, LOOPBACK } from './terms.js';

/** Emits `data` when it has dealt with some bytes, and `release` when it has let go of some. */
export class ConventionalServer extends EventEmitter {
  readonly counts = { heldBytes: 0, clients: 0, turnedAway: 0 };
  /** Including those that it turned away. */
  receivedBytes = 0;
  readonly #server = createServer(this.#receiveKey.bind(this));

  /** It drops a client that is silent for so long, or none if that is 0. */
  constructor(private readonly idleSeconds: number) {
    super();
  }

  /** Resolves to its port. */
  async listen(): Promise<number> {
    await once(this.#server.listen(0, LOOPBACK), 'listening');
    return (this.#server.address() as AddressInfo).port;
  }

  close(): void {
    this.#server.close();
  }

  #receiveKey(socket: Socket): void {
    const { counts } = this;
    let chunks: Buffer[] = [];
    let length = 0;
    const release = (): void => {
      if (length > 0) counts.clients--;
      counts.heldBytes -= length;
      chunks = [];
      length = 0;
      this.emit('release');
    };
    const take = (chunk: Buffer): void => {
      if (counts.heldBytes + chunk.length > CAP_BYTES) {
        counts.turnedAway++;
        socket.end(FULL);
        release();
        return;
      }
      if (length === 0) counts.clients++;
      chunks.push(chunk);
      length += chunk.length;
      counts.heldBytes += chunk.length;
      if (length < KEY_BYTES) return;
      // Where a real one would encapsulate.
      socket.end(createHash('sha256').update(Buffer.concat(chunks)).digest());
      release();
    };
    socket.on('data', (chunk: Buffer) => {
      if (!socket.writableEnded) take(chunk);
      this.receivedBytes += chunk.length;
      this.emit('data');
    });
    socket.setTimeout(this.idleSeconds * 1000, () => socket.destroy());
    socket.on('error', () => undefined).on('close', release);
  }
}
