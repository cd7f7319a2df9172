import type { Core } from '../engine/core.js';
import { consumeChallenge, type Fault, type StreamState } from '../engine/stream.js';
import type { Bytes } from '../shared/bytes.js';
import { Deadline, withDeadline } from '../shared/waiting.js';
import type { Carrier } from '../transport/route.js';
import { Endpoint, type EndpointOwner } from './endpoint.js';
import { REFUSALS_THAT_END } from './faults.js';
import { converse, type Link } from './link.js';

/** A dial that hangs must leave time for others, within the minute that a stream may roam. */
const ATTEMPT_TIMEOUT_MS = 10_000;
const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 2000;

/** The client's half of reattachment: it finds a new carrier whenever its stream has none. */
export class Roamer implements EndpointOwner {
  readonly endpoint: Endpoint;
  #failures = 0;
  #pause: Deadline | undefined;
  #attempt: AbortController | undefined;

  constructor(
    private readonly core: Core,
    state: StreamState,
    private readonly dial: (signal: AbortSignal) => Promise<Carrier>,
    private readonly onReleased: (endpoint: Endpoint) => void,
  ) {
    this.endpoint = new Endpoint(core, state, this);
  }

  detached(progressed: boolean): void {
    this.#failures = progressed ? 0 : this.#failures + 1;
    const longest = Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * (2 ** this.#failures - 1));
    this.#pause = new Deadline(Math.random() * longest, () => void this.#tryOnce());
    this.hold();
  }

  hold(): void {
    this.#pause?.hold(this.endpoint.held);
  }

  released(): void {
    this.#pause?.cancel();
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
    const greeting = endpoint.state.createReattachment();
    let challenge: Bytes | undefined;
    const answer = (frame: Uint8Array, link: Link): Fault | 'attached' | undefined => {
      if (!challenge) {
        const result = consumeChallenge(core, frame);
        if (typeof result === 'string') return result;
        challenge = result;
        link.carrier.write(endpoint.state.createClaim(challenge));
        return undefined;
      }
      const grant = endpoint.state.consumeGrant(challenge, frame);
      if (typeof grant === 'string') return grant;
      endpoint.attach(link, grant.resendFrom);
      return 'attached';
    };
    return converse(core, await this.dial(signal), greeting, answer, signal);
  }
}
