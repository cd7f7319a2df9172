// The core's responder under the key policy. It does no networking and reads no clock.
import type { Core } from '../engine/core.js';
import type { Block } from '../engine/engine.js';
import type {
  Answer,
  IncomingRequest,
  KeySettings,
  KeyStatus,
  Warn,
} from '../engine/operations/responder.js';
import { type Bytes, copyOf, wipe } from '../shared/bytes.js';
import * as operations from '../engine/operations/responder.js';

export interface ResponderSettings extends Partial<KeySettings> {
  warn?: Warn;
  /** Hears what became of each datagram. */
  count?: (counter: number) => void;
}

export class Responder {
  readonly #server: Block;
  readonly #reply: Bytes;
  readonly #request: Bytes;
  readonly #warn: Warn;

  /** Reads the identities. Nothing is answered before `refresh`. */
  constructor(
    private readonly core: Core,
    private readonly settings: ResponderSettings,
  ) {
    const { stateDir, isSupplied = false, runsOnce = false, requireHybrid = false } = settings;
    this.#server = core.engine.allocate(core.sizes.server);
    this.#reply = core.buffer('datagram');
    this.#request = core.buffer('request');
    this.#warn = settings.warn ?? (() => undefined);
    try {
      const keys = { stateDir, isSupplied, runsOnce, requireHybrid };
      operations.serverOpen(core, this.#server, this.#warn, keys);
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /** Rereads the keys and rotates them when due. `steadyMs` is a clock that never jumps. */
  refresh(wallMs: number, steadyMs: number): KeyStatus {
    const { core } = this;
    return core.withSeed((ringSeed) =>
      core.withSeed((seed) => {
        const options = { ringSeed, seed, wallMs, steadyMs };
        return operations.serverRefresh(core, this.#server, this.#warn, options);
      }),
    );
  }

  supplyIdentities(identities: Uint8Array): void {
    operations.supplyIdentities(this.core, this.#server, this.#warn, identities);
  }

  /** It is used from the next `refresh` on. */
  supplySchedule(schedule: Uint8Array, nowMs: number, steadyMs: number): void {
    operations.supplySchedule(this.core, this.#server, schedule, { nowMs, steadyMs });
  }

  /** Throws unless each secret key belongs to its public file. */
  check(): void {
    operations.serverCheck(this.core, this.#server, this.#warn);
  }

  /** A copy, which the caller wipes. */
  view(): Bytes {
    return operations.serverView(this.core, this.#server);
  }

  /** Gives the reply, or a request to answer, or nothing. */
  respond(datagram: Uint8Array): Bytes | IncomingRequest | undefined {
    const { length, isRequest, counter } = operations.serverRespond(
      this.core,
      this.#reply,
      this.#request,
      this.#server,
      datagram,
    );
    this.settings.count?.(counter);
    if (!isRequest) return length > 0 ? this.#reply.slice(0, length) : undefined;
    try {
      return operations.describeRequest(this.core, copyOf(this.#request));
    } finally {
      wipe(this.#request);
    }
  }

  /** Wipes `state`. */
  answer(state: Uint8Array, answer: Answer = 'failed'): Bytes {
    const { length } = operations.answerRequest(this.core, this.#reply, state, answer);
    return this.#reply.slice(0, length);
  }

  close(): void {
    this.#server.free();
  }
}
