// A server's cookie keys outside its loop: a view of them, and their hand-over between replicas.
import { type Bytes, toHex, wipe } from '../shared/bytes.js';
import type { Block, Core } from './core.js';

/** Its holder wipes `key` and `peer`. */
export interface TicketContents {
  key: Bytes;
  peer: Bytes;
  caller: string | undefined;
}

class SecretStruct {
  protected constructor(
    protected readonly core: Core,
    readonly bytes: Bytes,
  ) {}

  /** Wipes it after one synchronous call. */
  useOnce<T>(use: (struct: this) => T): T {
    try {
      return use(this);
    } finally {
      wipe(this.bytes);
    }
  }
}

/** A `struct mct_key_view`, at first empty. */
export class KeyView extends SecretStruct {
  constructor(core: Core, bytes = core.buffer('keyView')) {
    super(core, bytes);
  }

  /** What is public about the keys. */
  names(): { generation: string; fingerprints: string[] } {
    const { core } = this;
    const [generation, all] = [core.reusedBuffer('generation'), core.reusedBuffer('fingerprints')];
    const [length] = core.call('view_names', this.bytes, generation, all);
    const { key: size } = core.sizes;
    const fingerprints = Array.from({ length }, (_, i) =>
      toHex(all.subarray(i * size, (i + 1) * size)),
    );
    return { generation: toHex(generation), fingerprints };
  }

  schedule(): Schedule {
    const schedule = new Schedule(this.core);
    this.core.call('view_schedule', this.bytes, schedule.bytes);
    return schedule;
  }

  openTicket(ticket: Uint8Array, requireHybrid: boolean): TicketContents {
    const { core } = this;
    const [key, peer, caller] = [core.buffer('key'), core.buffer('peer'), core.buffer('key')];
    const args = [this.bytes, key, peer, caller, ticket, Number(requireHybrid)];
    const [status, hasKey] = core.call('view_open_ticket', ...args);
    if (status) throw core.error(status, 'Cannot open the ticket');
    return { key, peer, caller: hasKey ? toHex(caller) : undefined };
  }
}

/** A `struct mct_schedule`, at first empty. See native/server/handover.h. */
export class Schedule extends SecretStruct {
  constructor(core: Core) {
    super(core, core.buffer('schedule'));
  }

  /** False if that leaves no key for `minute`. */
  catchUp(minute: number): boolean {
    return this.core.call('catch_up', this.bytes, minute)[0] !== 0;
  }

  /** Adds a fresh key for the next minute. */
  propose(minute: number): void {
    this.core.withSeed((seed) => this.core.call('propose_keys', this.bytes, seed, minute));
  }

  lease(): Bytes {
    const lease = this.core.buffer('keyLease');
    this.core.call('name_keys', lease, this.bytes);
    return lease;
  }

  /** `minute` is that of the lease's key. A schedule that merely lacks the key does not differ. */
  compare(lease: Uint8Array): { holds: boolean; differs: boolean; minute: number } {
    const [holds, differs, minute] = this.core.call('compare_keys', this.bytes, lease);
    return { holds: holds !== 0, differs: differs !== 0, minute };
  }
}

/** A `struct mct_handover`: one replica. Always free it. */
export class Handover {
  readonly #block: Block;

  /** `identities` is an array of `struct mctiny_identity`. */
  constructor(
    private readonly core: Core,
    identities: Uint8Array,
    prefix: Uint8Array,
  ) {
    this.#block = core.engine.allocate(core.sizes.handover);
    core.call('start_handover', this.#block, identities, prefix);
  }

  request(minute: number): Bytes {
    const request = this.core.buffer('keyRequest');
    const [length] = this.core.withSeed((seed) =>
      this.core.call('request_keys', request, this.#block, seed, minute),
    );
    return request.slice(0, length);
  }

  grant(schedule: Schedule, request: Uint8Array, minute: number): Bytes | undefined {
    const grant = this.core.buffer('keyGrant');
    const [granted] = this.core.withSeed((seed) =>
      this.core.call('grant_keys', grant, this.#block, schedule.bytes, request, seed, minute),
    );
    return granted ? grant : undefined;
  }

  /** Nothing unless `grant` answers the latest request with the lease's keys. */
  adopt(grant: Uint8Array, lease: Uint8Array): Schedule | undefined {
    const schedule = new Schedule(this.core);
    const [adopted] = this.core.call('adopt_keys', schedule.bytes, this.#block, grant, lease);
    return adopted ? schedule : undefined;
  }

  free(): void {
    this.#block.free();
  }
}
