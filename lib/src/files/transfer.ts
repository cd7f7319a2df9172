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

/** Not yet checked. */
interface Delivery {
  bytes: Bytes;
  replica: object;
}

export interface Piece {
  readonly transfer: Transfer;
  readonly offset: number;
  /** 0 for a record. */
  readonly length: number;
  readonly holders: Set<Holder>;
  delivery: Delivery | undefined;
}

/** Rejects if the bytes at that offset are wrong. It sees a piece only once all before have passed. */
export type Check = (bytes: Bytes, offset: number) => Promise<void>;

export interface Order {
  /** The hash of the object, or of the path. */
  name: Bytes;
  /** For messages: "Cannot download PATH". */
  context: string;
  /** Whole chunks, but for the object's last. A look-up has none. */
  stretch?: { start: number; end: number; chunk: number };
  /** Whether it is worth an exchange with each of the other replicas. */
  isLarge?: boolean;
  check?: Check;
}

interface Failure {
  error: unknown;
  retryAt: number;
  /** If the replica's fault was to bring that piece damaged. */
  wrongPiece: Piece | undefined;
}

interface Supervisor<Replica> {
  /** Those that may work on it now. */
  replicasFor(transfer: Transfer): readonly Replica[];
  /** There may be work for an idle replica, or none left for a busy one. */
  review(): void;
}

const isOpen = (piece: Piece): boolean => !piece.delivery;

export class Transfer {
  /** Whether it asks every replica, and not only the one that the client is talking to. */
  isWide: boolean;
  readonly #pieces: Piece[] = [];
  /** Since each replica last brought a piece that was right. */
  readonly #failures = new Map<object, Failure>();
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
    piece.delivery = { bytes, replica };
    for (const holder of piece.holders) holder.drop(piece);
    if (piece === this.#pieces[0]) this.#wakeConsumer?.();
  }

  /** It ends once every replica has failed it. The one that the client is talking to says why. */
  failAt(replica: object, error: unknown, wrongPiece?: Piece): void {
    this.#failures.set(replica, { error, retryAt: performance.now() + RETRY_MS, wrongPiece });
    // The first replica is reached at any of the addresses, so its silence speaks for all.
    this.isWide ||= hasCode(error, 'FILE_UNAVAILABLE', 'NOT_AUTHORIZED');
    const replicas = this.supervisor.replicasFor(this);
    const haveAllFailed = (): boolean => replicas.every((each) => this.#failures.has(each));
    if (haveAllFailed()) this.#forgivePastDamage();
    if (haveAllFailed()) this.end(this.#failures.get(replicas[0] ?? replica)?.error);
    else this.supervisor.review();
  }

  /** Gives the next piece, checked, or nothing after the last. */
  async take(): Promise<Bytes | undefined> {
    while (!this.hasEnded) {
      const [piece] = this.#pieces;
      const delivery = piece?.delivery;
      if (!piece || !delivery) await new Promise<void>((wake) => (this.#wakeConsumer = wake));
      else if ((await this.#passes(piece, delivery)) && !this.#ending) {
        this.#pieces.shift();
        this.supervisor.review();
        return delivery.bytes;
      }
    }
    if (this.#ending) throw this.#ending.error;
    return undefined;
  }

  end(error: unknown): void {
    this.#ending ??= { error };
    for (const piece of this.#pieces.splice(0))
      for (const holder of piece.holders) holder.drop(piece);
    this.#nextOffset = undefined;
    this.#wakeConsumer?.();
    this.supervisor.review();
  }

  async #passes(piece: Piece, { bytes, replica }: Delivery): Promise<boolean> {
    try {
      await this.order.check?.(bytes, piece.offset);
      this.#failures.delete(replica);
      return true;
    } catch (error) {
      // The rest of what it brought would otherwise be found wrong, and fetched again, one by one.
      for (const each of this.#pieces)
        if (each.delivery?.replica === replica) each.delivery = undefined;
      this.failAt(replica, error, piece);
      return false;
    }
  }

  /** Two copies that are damaged in different chunks still make a whole one. */
  #forgivePastDamage(): void {
    for (const [replica, { wrongPiece }] of this.#failures)
      if (wrongPiece && wrongPiece !== this.#pieces[0]) this.#failures.delete(replica);
  }

  #mayBegin(): boolean {
    const pieces = this.#pieces;
    const isAhead = pieces.length >= MAX_READY && !pieces.slice(0, MAX_READY).some(isOpen);
    return this.#nextOffset !== undefined && pieces.length < MAX_PIECES && !isAhead;
  }

  #begin(): Piece {
    const { end = 0, chunk = 0 } = this.order.stretch ?? {};
    const offset = this.#nextOffset ?? 0;
    const length = Math.min(chunk, end - offset);
    this.#nextOffset = offset + length < end ? offset + length : undefined;
    const piece: Piece = {
      transfer: this,
      offset,
      length,
      holders: new Set(),
      delivery: undefined,
    };
    this.#pieces.push(piece);
    return piece;
  }
}
