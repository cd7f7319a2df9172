// What the tour experiments on: a C server of its own, which nothing outside the tour can spoil.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadServerKey, type ServerKey } from '../index.js';
import { createIdentity, openTicket, publish } from '../server/index.js';
import { toHex } from '../shared/bytes.js';
import { messageOf } from '../shared/errors.js';
import { compareUnderCrowd } from './crowd.js';
import { paintPicture } from './picture.js';
import { type SupervisedServer, superviseServer } from './supervised.js';
import { Tap } from './tap.js';
import { type CrowdReading, type Order, PICTURE, PICTURE_BYTES, type RigState } from './terms.js';

/** The picture takes about eight seconds. */
const FILE_BYTES_PER_SECOND = 450_000;
/** Roughly, of all the replies of one exchange. */
const EXCHANGE_REPLY_BYTES = 140_000;

export class Rig {
  #crowd: { reading: CrowdReading; leave: AbortController } | undefined;

  private constructor(
    readonly serverKey: ServerKey,
    readonly publicKeyPath: string,
    private readonly stateDir: string,
    private readonly server: SupervisedServer,
    private readonly tap: Tap,
  ) {}

  /** It replaces whatever is in `folder`. */
  static async start(folder: string): Promise<Rig> {
    const stateDir = join(folder, 'state');
    const [source, store] = [join(folder, 'source'), join(folder, 'store')];
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(source, { recursive: true });
    writeFileSync(join(source, PICTURE.name), paintPicture());
    // Stored keys let an exchange outlive a restart.
    const [{ publicKeyPath }] = await Promise.all([
      createIdentity(stateDir, { cookieKeys: 'directory' }),
      publish(source, store),
    ]);
    const serverKey = await loadServerKey(publicKeyPath);
    const flags = ['--files', store, '--max-file-rate', String(FILE_BYTES_PER_SECOND)];
    const server = await superviseServer(stateDir, flags);
    return new Rig(serverKey, publicKeyPath, stateDir, server, await Tap.open(server.ready.port));
  }

  /** The UDP port, on loopback, for the tour's client. */
  get port(): number {
    return this.tap.port;
  }

  async obey(order: Order): Promise<RigState> {
    const { tap, server } = this;
    switch (order) {
      case 'read':
        break;
      case 'reset':
        this.#dismissCrowd();
        tap.reset();
        break;
      case 'crowd':
        this.#summonCrowd();
        break;
      case 'pause-exchange':
        tap.allowance = EXCHANGE_REPLY_BYTES / 2;
        break;
      case 'pause-download':
        tap.allowance = EXCHANGE_REPLY_BYTES + 0.7 * PICTURE_BYTES;
        break;
      case 'kill':
        await server.kill();
        tap.allowance = Infinity;
    }
    const { overheard, allowance } = tap;
    return {
      server: server.read(),
      overheard,
      paused: allowance <= 0,
      crowd: this.#crowd?.reading,
    };
  }

  /** The server's side of `exportKey('key check', 8)`. Both are in hex. */
  async keyCheckOf(ticket: string): Promise<string> {
    const opened = await openTicket(this.stateDir, Buffer.from(ticket, 'hex'));
    const keyCheck = toHex(opened.exportKey('key check', 8));
    opened.close();
    return keyCheck;
  }

  async stop(): Promise<void> {
    this.#dismissCrowd();
    this.tap.close();
    await this.server.stop();
  }

  #summonCrowd(): void {
    this.#dismissCrowd();
    const reading: CrowdReading = { clients: 0, heldBytes: 0, turnedAway: 0, grownBytes: 0 };
    const leave = new AbortController();
    this.#crowd = { reading, leave };
    const visit = { serverKey: this.serverKey, signal: leave.signal };
    compareUnderCrowd(this.server, visit, reading).catch((error: unknown) => {
      reading.failure = messageOf(error);
      leave.abort();
    });
  }

  #dismissCrowd(): void {
    this.#crowd?.leave.abort();
    this.#crowd = undefined;
  }
}
