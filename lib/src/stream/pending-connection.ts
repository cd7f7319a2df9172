// A new carrier on the server, from its first byte until it has a stream or is turned away.
import type { Core } from '../engine/core.js';
import {
  consumeOpening,
  consumeReattachment,
  createChallenge,
  createRefusal,
  type Fault,
  type FrameType,
  type Offer,
  StreamState,
} from '../engine/stream.js';
import { wipe } from '../shared/bytes.js';
import { microseconds } from '../shared/clock.js';
import type { Carrier } from '../transport/route.js';
import type { Endpoint } from './endpoint.js';
import { Link, type LinkListener } from './link.js';

/** What is known so far of who is at the other end. */
export interface Visitor {
  readonly remote: Carrier['remote'];
  client?: { readonly fingerprint: string; readonly name: string | undefined } | undefined;
  service?: string | undefined;
}

/** What a connection asks of the acceptor. */
export interface Reception {
  readonly host: {
    /** Lends the current `struct mctiny_ring`. */
    withRing<T>(use: (ring: Uint8Array) => T): T;
    report(error: unknown): void;
  };
  /** Gives why not, or else a function that takes over the stream's state and the offer's `peer`. */
  admit(offer: Offer, visitor: Visitor): Promise<Fault | ((state: StreamState) => Endpoint)>;
  find(id: string): Endpoint | Fault;
  reattached(id: string): void;
  left(connection: PendingConnection, fault?: Fault): void;
}

export class PendingConnection implements LinkListener {
  readonly visitor: Visitor;
  readonly #link: Link;
  #next: ((frame: Uint8Array, type?: FrameType) => void) | undefined;
  #offer: Offer | undefined;
  #gone = false;

  constructor(
    private readonly core: Core,
    carrier: Carrier,
    private readonly reception: Reception,
  ) {
    this.visitor = { remote: carrier.remote };
    this.#link = new Link(core, carrier, this);
    this.#next = (frame, type) => {
      if (type === 'reattachment') this.#challenge(frame);
      else if (type === 'opening') this.#open(frame).catch(this.#break);
      else this.turnAway('DAMAGED');
    };
  }

  start(): void {
    this.#link.start();
  }

  /** The client must wait for each answer, so a frame out of turn is an error. */
  frame(frame: Uint8Array, type?: FrameType): void {
    const next = this.#next;
    this.#next = undefined;
    try {
      if (next) next(frame, type);
      else this.turnAway('DAMAGED');
    } catch (error) {
      this.#break(error);
    }
  }

  closed(): void {
    this.#leave();
  }

  turnAway(fault: Fault): void {
    this.#link.carrier.write(createRefusal(this.core, fault));
    this.#leave(fault);
  }

  readonly #break = (error: unknown): void => {
    this.reception.host.report(error);
    this.#leave();
  };

  #leave(fault?: Fault): void {
    if (this.#gone) return;
    this.#gone = true;
    if (this.#offer) wipe(this.#offer.secrets, this.#offer.peer);
    if (this.#link.listener === this) this.#link.close();
    this.reception.left(this, fault);
  }

  async #open(frame: Uint8Array): Promise<void> {
    const offer = this.reception.host.withRing((ring) => consumeOpening(this.core, frame, ring));
    if (typeof offer === 'string') {
      this.turnAway(offer);
      return;
    }
    this.#offer = offer;
    const verdict = await this.reception.admit(offer, this.visitor);
    if (!this.#gone) this.#accept(offer, verdict);
  }

  #accept(offer: Offer, verdict: Fault | ((state: StreamState) => Endpoint)): void {
    const { core } = this;
    const fault = typeof verdict === 'string' ? verdict : undefined;
    const state = new StreamState(core);
    this.#link.carrier.write(state.createAcceptance(offer, fault, microseconds()));
    if (typeof verdict === 'string') {
      state.free();
    } else {
      this.#offer = undefined;
      verdict(state).attach(this.#link, 0);
    }
    this.#leave(fault);
  }

  #challenge(greeting: Uint8Array): void {
    const { core, reception } = this;
    const named = consumeReattachment(core, greeting);
    const held = typeof named === 'string' ? named : reception.find(named.id);
    if (typeof named === 'string' || typeof held === 'string') {
      this.turnAway(held as Fault);
      return;
    }
    const { frame, challenge } = createChallenge(core);
    this.#next = (claimFrame) => {
      // The stream may have ended since.
      const endpoint = reception.find(named.id);
      const claim =
        typeof endpoint === 'string' ? endpoint : held.state.consumeClaim(challenge, claimFrame);
      if (typeof claim === 'string') {
        this.turnAway(claim);
        return;
      }
      this.#link.carrier.write(held.state.createGrant(challenge));
      reception.reattached(named.id);
      held.attach(this.#link, claim.resendFrom);
      this.#leave();
    };
    this.#link.carrier.write(frame);
  }
}
