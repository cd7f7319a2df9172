// `onEvent`. Clients decide how often things happen, so each listed client has a limit of its own for
// each type of event, and all the others share one. Then nobody's noise can hide someone else's entry.
import { addressIn } from '../node/ip.js';
import { nextTick } from '../node/surroundings.js';
import { Deadline } from '../shared/waiting.js';
import type { Visitor } from '../stream/pending-connection.js';
import type { Admission } from './clients.js';
import type { Report } from './errors.js';
import type { ClientInfo, EventHandler, ServerEvent } from './types.js';

const PERIOD_MS = 10_000;
const EVENTS_PER_PERIOD = 200;

interface Share {
  readonly client: ClientInfo | undefined;
  events: number;
}

function eventOf(
  head: Pick<ServerEvent, 'type' | 'via'>,
  { client, remote, service }: Visitor,
  reason: string | undefined,
): ServerEvent {
  return {
    ...head,
    ...(client && { client: { ...client } }),
    ...(remote && { address: addressIn(remote.address), port: remote.port }),
    ...(service && { service }),
    ...(reason && { reason }),
  };
}

export class AuditTrail {
  readonly #shares = new Map<string, Share>();
  /** Clients whose requests have been admitted in this period. The first stands for the rest. */
  readonly #requesters = new Set<string>();
  #period: Deadline | undefined;

  constructor(
    private readonly onEvent: EventHandler,
    private readonly report: Report,
  ) {}

  stream(type: ServerEvent['type'], visitor: Visitor, reason?: string): void {
    if (this.#hasRoom(type, visitor.client))
      this.#tell(eventOf({ type, via: 'stream' }, visitor, reason));
  }

  request(
    fingerprint: string | undefined,
    admission: Admission,
    sender: () => Visitor['remote'],
    via: 'request' | 'download' = 'request',
  ): void {
    const isAdmitted = typeof admission === 'object';
    const requester = `${via} ${fingerprint ?? ''}`;
    if (admission === 'busy' || (isAdmitted && this.#requesters.has(requester))) return;
    const unlisted = fingerprint === undefined ? undefined : { fingerprint, name: undefined };
    const client = isAdmitted ? admission.client : unlisted;
    const type = isAdmitted ? 'admitted' : 'refused';
    if (!this.#hasRoom(type, client)) return;
    if (isAdmitted) this.#requesters.add(requester);
    const reason = isAdmitted ? undefined : 'NOT_AUTHORIZED';
    this.#tell(eventOf({ type, via }, { client, remote: sender() }, reason));
  }

  /** Ends the period, and says what was left out of it. */
  flush(): void {
    this.#period?.cancel();
    this.#period = undefined;
    for (const { client, events } of this.#shares.values()) {
      const count = events - EVENTS_PER_PERIOD;
      if (count > 0) this.#tell({ type: 'omitted', ...(client && { client }), count });
    }
    this.#shares.clear();
    this.#requesters.clear();
  }

  #hasRoom(type: ServerEvent['type'], given: ClientInfo | undefined): boolean {
    this.#period ??= new Deadline(PERIOD_MS, this.flush.bind(this)).hold(false);
    const client = given?.name === undefined ? undefined : { ...given };
    const key = `${type} ${client?.fingerprint ?? ''}`;
    const share = this.#shares.get(key) ?? { client, events: 0 };
    this.#shares.set(key, share);
    return ++share.events <= EVENTS_PER_PERIOD;
  }

  /** On a later tick, so that the handler cannot call into a server that is in mid-step. */
  #tell(event: ServerEvent): void {
    const handle = async (): Promise<void> => {
      await this.onEvent(event);
    };
    nextTick(() => void handle().catch(this.report));
  }
}
