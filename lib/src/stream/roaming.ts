// The client's half of reattachment: it finds a new carrier whenever its stream has none.
import type { Core } from '../engine/core.js';
import type { Block } from '../engine/engine.js';
import {
  consumeChallenge,
  consumeGrant,
  createClaim,
  createReattachment,
  type Fault,
} from '../engine/operations/stream.js';
import type { Bytes } from '../shared/bytes.js';
import { clearTimeout, holdTimer, setTimeout } from '../shared/clock.js';
import { withDeadline } from '../shared/waiting.js';
import type { Carrier } from '../transport/route.js';
import { Endpoint, type EndpointOwner } from './endpoint.js';
import { REFUSALS_THAT_END } from './faults.js';
import { converse, type Link } from './link.js';

/** A dial that hangs must leave time for others, within the minute that a stream may roam. */
const ATTEMPT_TIMEOUT_MS = 10_000;
const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 2000;

export class Roamer implements EndpointOwner {
  readonly endpoint: Endpoint;
  #failures = 0;
  #pause: ReturnType<typeof setTimeout> | undefined;
  #attempt: AbortController | undefined;

  constructor(
    private readonly core: Core,
    state: Block,
    private readonly dial: (signal: AbortSignal) => Promise<Carrier>,
    private readonly onReleased: (endpoint: Endpoint) => void,
  ) {
    this.endpoint = new Endpoint(core, state, this);
  }

  detached(progressed: boolean): void {
    this.#failures = progressed ? 0 : this.#failures + 1;
    const longest = Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * (2 ** this.#failures - 1));
    this.#pause = setTimeout(() => void this.#tryOnce(), Math.random() * longest);
    this.hold();
  }

  hold(): void {
    if (this.#pause !== undefined) holdTimer(this.#pause, this.endpoint.held);
  }

  released(): void {
    clearTimeout(this.#pause);
    this.#attempt?.abort();
    this.onReleased(this.endpoint);
  }

  async #tryOnce(): Promise<void> {
    this.#attempt = new AbortController();
    const outcome = await withDeadline(ATTEMPT_TIMEOUT_MS, [this.#attempt.signal], (signal) =>
      this.#reattach(signal),
    ).catch(() => undefined);
    if (outcome === 'attached' || !this.endpoint.live) return;
    if (outcome && REFUSALS_THAT_END.includes(outcome)) this.endpoint.drop(outcome);
    else this.detached(false);
  }

  async #reattach(signal: AbortSignal): Promise<Fault | 'attached' | undefined> {
    const { core, endpoint } = this;
    const greeting = createReattachment(core, endpoint.state);
    let challenge: Bytes | undefined;
    const answer = (frame: Uint8Array, link: Link): Fault | 'attached' | undefined => {
      if (!challenge) {
        const result = consumeChallenge(core, frame);
        if (typeof result === 'string') return result;
        challenge = result;
        link.carrier.write(createClaim(core, endpoint.state, challenge));
        return undefined;
      }
      const grant = consumeGrant(core, endpoint.state, challenge, frame);
      if (typeof grant === 'string') return grant;
      endpoint.attach(link, grant.resendFrom);
      return 'attached';
    };
    return converse(core, await this.dial(signal), greeting, answer, signal);
  }
}
