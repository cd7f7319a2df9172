// One service that `offer` publishes: it keeps streams parked at the hub, through any outage.
import type { Client } from '../client/types.js';
import type { AuditTrail } from '../server/audit.js';
import { ignore, onAbort, sleep } from '../shared/waiting.js';
import type { StreamSocket } from '../stream/types.js';
import { ANSWERS, OFFER_PREFIX, readMessage } from './parking.js';
import { dial, type Target } from './places.js';
import { callerIn, headerLength } from './proxy-protocol.js';
import type { Splicer } from './splice.js';

/** A browser's first connections come six at once. */
const PARKED = 6;
const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 5000;

export interface OfferHost {
  client: Client;
  splicer: Splicer;
  audit: AuditTrail;
  /** The hub can reach the service: at first, and again after it could not. */
  offering(service: string): void;
}

export class Offer {
  readonly #withdrawn = new AbortController();
  #parked = 0;
  #opening = 0;
  /** In a row. While there are any, it tries one stream at a time. */
  #failures = 0;
  #isAnnounced = false;

  constructor(
    private readonly host: OfferHost,
    private readonly service: string,
    /** A new one applies to the next caller. */
    public target: Target,
  ) {
    this.#fill();
  }

  withdraw(): void {
    this.#withdrawn.abort();
  }

  #fill(): void {
    const isWorking = this.#isAnnounced && this.#failures === 0;
    const wantsMore = (): boolean =>
      this.#parked + this.#opening < PARKED && (this.#opening === 0 || isWorking);
    while (!this.#withdrawn.signal.aborted && wantsMore()) void this.#park();
  }

  async #park(): Promise<void> {
    this.#opening++;
    const socket = await this.#open();
    this.#opening--;
    if (socket) {
      this.#failures = 0;
      if (!this.#isAnnounced) this.host.offering(this.service);
      this.#isAnnounced = true;
    }
    const header = socket && (await this.#awaitCaller(socket));
    if (!header) {
      // All parked streams are lost together, and that is one failure.
      this.#failures = socket ? Math.max(1, this.#failures) : this.#failures + 1;
      this.#isAnnounced &&= this.#parked > 0;
    }
    this.#fill();
    if (header) await this.#answer(socket, header);
  }

  async #open(): Promise<StreamSocket | undefined> {
    const { signal } = this.#withdrawn;
    if (this.#failures > 0) {
      const longest = Math.min(FIRST_PAUSE_MS * 2 ** this.#failures, LONGEST_PAUSE_MS);
      await sleep(Math.random() * longest, signal);
    }
    try {
      const options = { service: OFFER_PREFIX + this.service, allowHalfOpen: true, signal };
      return (await this.host.client.openSocket(options)).on('error', ignore);
    } catch (error) {
      if (!signal.aborted) this.host.splicer.log(error, this.service);
      return undefined;
    }
  }

  async #awaitCaller(socket: StreamSocket): Promise<Buffer | undefined> {
    const forget = onAbort(this.#withdrawn.signal, () => socket.resetAndDestroy());
    this.#parked++;
    this.#fill();
    const header = await readMessage(socket, headerLength);
    this.#parked--;
    forget();
    return header;
  }

  async #answer(socket: StreamSocket, header: Buffer): Promise<void> {
    const { host, service, target } = this;
    try {
      const caller = { ...callerIn(header), service };
      const tcp = await dial(target.place).catch((error: unknown) => {
        host.audit.stream('refused', caller, 'SERVICE_UNAVAILABLE');
        throw error;
      });
      if (this.#withdrawn.signal.aborted) socket.resetAndDestroy();
      else host.audit.stream('admitted', caller);
      socket.write(Buffer.of(ANSWERS.connected));
      if (target.tellsCaller) tcp.write(header);
      host.splicer.splice(tcp, socket, service);
    } catch (error) {
      host.splicer.log(error, service);
      socket.write(Buffer.of(ANSWERS.targetIsDown), () => socket.destroy());
    }
  }
}
