// One look-up, or one stretch of an object, as pieces that any replica may bring and that its
// consumer takes in order. A piece is a record or a chunk.
import type { Bytes } from '../shared/bytes.js';
import { performance } from '../shared/clock.js';
import { hasCode } from '../shared/errors.js';

/** Begun and not yet taken. It bounds a download's memory, and its bytes in one round trip. */
const MAX_PIECES = 64;
/** With this many ready for the consumer, no more are begun. */
const MAX_READY = 4;
/** A replica that failed may have recovered, or caught up with the others. */
const RETRY_MS = 2000;

/** Whatever is fetching a piece. */
export interface Holder {
  readonly silent: boolean;
  drop(piece: Piece): void;
}

export interface Piece {
  readonly transfer: Transfer;
  readonly offset: number;
  /** 0 for a record. */
  readonly length: number;
  readonly holders: Set<Holder>;
  isBeingChecked: boolean;
  bytes: Bytes | undefined;
}

export interface Order {
  /** The hash of the object, or of the path. */
  name: Bytes;
  /** For messages: "Cannot download PATH". */
  context: string;
  /** Whole chunks, but for the object's last. A look-up has none. */
  stretch?: { start: number; end: number; chunk: number };
  /** Whether it is worth an exchange with each of the other replicas. */
  isLarge?: boolean;
  /** Rejects if the bytes at that offset are wrong. */
  check?: (bytes: Bytes, offset: number) => Promise<void>;
}

interface Supervisor<Replica> {
  /** Those that may work on it now. */
  replicasFor(transfer: Transfer): readonly Replica[];
  /** There may be work for an idle replica, or none left for a busy one. */
  review(): void;
}

const isOpen = (piece: Piece): boolean => !piece.bytes && !piece.isBeingChecked;

export class Transfer {
  /** Whether it asks every replica, and not only the one that the client is talking to. */
  isWide: boolean;
  readonly #pieces: Piece[] = [];
  /** Since each replica last brought a piece. */
  readonly #failures = new Map<object, { error: unknown; retryAt: number }>();
  #nextOffset: number | undefined;
  #ending: { error: unknown } | undefined;
  #wakeConsumer: (() => void) | undefined;

  constructor(
    readonly order: Order,
    private readonly supervisor: Supervisor<object>,
  ) {
    this.isWide = order.isLarge ?? false;
    this.#nextOffset = order.stretch?.start ?? 0;
  }

  get hasEnded(): boolean {
    return this.#ending !== undefined || (this.#nextOffset === undefined && !this.#pieces[0]);
  }

  get hasWork(): boolean {
    return this.#mayBegin() || this.#pieces.some(isOpen);
  }

  admits(replica: object): boolean {
    return (
      !this.hasEnded &&
      performance.now() >= (this.#failures.get(replica)?.retryAt ?? 0) &&
      this.supervisor.replicasFor(this).includes(replica)
    );
  }

  /** A holder that would otherwise be idle doubles up with another, which may be slow. */
  pieceFor(holder: Holder, isIdle: boolean): Piece | undefined {
    const open = this.#pieces.filter((piece) => isOpen(piece) && !piece.holders.has(holder));
    return (
      open.find(({ holders }) => [...holders].every(({ silent }) => silent)) ??
      (this.#mayBegin() ? this.#begin() : isIdle ? open[0] : undefined)
    );
  }

  deliver(piece: Piece, bytes: Bytes, replica: object): void {
    piece.isBeingChecked = true;
    for (const holder of piece.holders) holder.drop(piece);
    const accept = (): void => {
      piece.bytes = bytes;
      this.#failures.delete(replica);
      if (piece === this.#pieces[0]) this.#wakeConsumer?.();
    };
    const refuse = (error: unknown): void => {
      piece.isBeingChecked = false;
      this.failAt(replica, error);
    };
    void (this.order.check?.(bytes, piece.offset) ?? Promise.resolve()).then(accept, refuse);
  }

  /** It ends once every replica has failed it. The one that the client is talking to says why. */
  failAt(replica: object, error: unknown): void {
    this.#failures.set(replica, { error, retryAt: performance.now() + RETRY_MS });
    // The first replica is reached at any of the addresses, so its silence speaks for all.
    this.isWide ||= hasCode(error, 'FILE_UNAVAILABLE', 'NOT_AUTHORIZED');
    const failures = this.supervisor.replicasFor(this).map((each) => this.#failures.get(each));
    if (failures.every(Boolean)) this.end(failures[0]?.error);
    else this.supervisor.review();
  }

  /** Gives the next piece, or nothing after the last. */
  async take(): Promise<Bytes | undefined> {
    while (!this.hasEnded && !this.#pieces[0]?.bytes)
      await new Promise<void>((resolve) => (this.#wakeConsumer = resolve));
    if (this.#ending) throw this.#ending.error;
    const bytes = this.#pieces.shift()?.bytes;
    this.supervisor.review();
    return bytes;
  }

  end(error: unknown): void {
    this.#ending ??= { error };
    for (const piece of this.#pieces.splice(0))
      for (const holder of piece.holders) holder.drop(piece);
    this.#nextOffset = undefined;
    this.#wakeConsumer?.();
    this.supervisor.review();
  }

  #mayBegin(): boolean {
    const pieces = this.#pieces;
    const isAhead = pieces.length >= MAX_READY && pieces.slice(0, MAX_READY).every((p) => p.bytes);
    return this.#nextOffset !== undefined && pieces.length < MAX_PIECES && !isAhead;
  }

  #begin(): Piece {
    const { end = 0, chunk = 0 } = this.order.stretch ?? {};
    const offset = this.#nextOffset ?? 0;
    const length = Math.min(chunk, end - offset);
    this.#nextOffset = offset + length < end ? offset + length : undefined;
    const piece: Piece = {
      ...{ transfer: this, offset, length, holders: new Set() },
      ...{ isBeingChecked: false, bytes: undefined },
    };
    this.#pieces.push(piece);
    return piece;
  }
}
