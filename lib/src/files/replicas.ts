// Shares a client's transfers among its replicas. The first is the client's own session, at whichever
// address answers. Each other address gets a session of its own, once a transfer is worth that.
import type { Core } from '../engine/core.js';
import { startTicking, stopTicking, type Ticking } from '../shared/clock.js';
import { McTinyError } from '../shared/errors.js';
import { onAbort } from '../shared/waiting.js';
import type { RouteSet } from '../transport/route-set.js';
import { type Employer, type FileSession, Reader } from './reader.js';
import { type Holder, type Order, type Piece, Transfer } from './transfer.js';

export interface SessionLoan {
  session: FileSession;
  /** Fires when the session takes no more work, because another has replaced it. */
  retired: AbortSignal;
  /** Fires when the loan has timed out or was aborted. */
  ended: AbortSignal;
  /** Puts off the timeout. */
  progress: () => void;
}

/** A way to one replica. */
export interface Source {
  /** Undefined for the client's own session. */
  address: URL | undefined;
  /** Lends a live session until `work` settles. While that falls silent, it tries to replace it. */
  lend(work: (loan: SessionLoan) => Promise<void>, signal: AbortSignal): Promise<void>;
  routes(core: Core): RouteSet;
}

class Replica {
  reader: Reader | undefined;
  #session: FileSession | undefined;
  #working: AbortController | undefined;

  constructor(
    readonly source: Source,
    private readonly transfers: Set<Transfer>,
    private readonly onStop: () => void,
  ) {}

  review(): void {
    const mine = this.#mine();
    if (mine.length === 0) this.#working?.abort();
    else if (this.#working) this.reader?.wake();
    else if (mine.some(({ hasWork }) => hasWork)) void this.#work();
  }

  #mine(): Transfer[] {
    return [...this.transfers].filter((transfer) => transfer.admits(this));
  }

  async #work(): Promise<void> {
    const { signal } = (this.#working = new AbortController());
    try {
      await this.source.lend((loan) => this.#workOn(loan), signal);
    } catch (error) {
      if (!signal.aborted) for (const transfer of this.#mine()) transfer.failAt(this, error);
    }
    this.#working = undefined;
    this.onStop();
  }

  #readerFor({ session, retired }: SessionLoan): Reader {
    if (this.reader && this.#session === session) return this.reader;
    const reader = new Reader(session, this.source.routes(session.core));
    const close = (): void => {
      reader.close();
      if (this.reader === reader) this.reader = this.#session = undefined;
    };
    retired.addEventListener('abort', close, { once: true });
    this.#session = session;
    return (this.reader = reader);
  }

  async #workOn(loan: SessionLoan): Promise<void> {
    const reader = this.#readerFor(loan);
    const forget = onAbort(loan.ended, () => {
      reader.stop();
    });
    const failure = await new Promise<Parameters<Employer['stopped']>[0]>((stopped) => {
      reader.workFor({
        nextPiece: (holder, isIdle) => this.#nextPiece(holder, isIdle),
        progress: loan.progress,
        deliver: (piece, bytes) => {
          piece.transfer.deliver(piece, bytes, this);
        },
        refused: ({ transfer }, status) => {
          const error = loan.session.core.error(status, transfer.order.context);
          if (error.reason === 'NOT_FOUND') transfer.end(error);
          else transfer.failAt(this, error);
        },
        stopped,
      });
    });
    forget();
    if (failure) {
      // Its routes have given up, so the next attempt opens new ones.
      this.#session = undefined;
      reader.close();
      throw failure.error;
    }
  }

  /** The transfers take turns. */
  #nextPiece(holder: Holder, isIdle: boolean): Piece | undefined {
    for (const transfer of this.transfers) {
      const piece = transfer.admits(this) && transfer.pieceFor(holder, isIdle);
      if (!piece) continue;
      this.transfers.delete(transfer);
      this.transfers.add(transfer);
      return piece;
    }
    return undefined;
  }
}

export class Replicas implements Ticking {
  readonly #transfers = new Set<Transfer>();
  readonly #all: Replica[];
  #isClosed = false;
  #isReviewDue = false;

  /** The first source is the client's own session. */
  constructor(sources: readonly Source[]) {
    const review = this.review.bind(this);
    this.#all = sources.map((source) => new Replica(source, this.#transfers, review));
  }

  start(order: Order): Transfer {
    const transfer = new Transfer(order, this);
    this.#transfers.add(transfer);
    if (this.#isClosed) this.close();
    this.review();
    return transfer;
  }

  replicasFor({ isWide }: Transfer): readonly Replica[] {
    const taken = this.#all[0]?.reader?.address;
    return this.#all.filter(({ source: { address } }) => !address || (isWide && address !== taken));
  }

  review(): void {
    if (this.#isReviewDue) return;
    this.#isReviewDue = true;
    void Promise.resolve().then(() => {
      this.#isReviewDue = false;
      for (const transfer of this.#transfers)
        if (transfer.hasEnded) this.#transfers.delete(transfer);
      (this.#transfers.size > 0 ? startTicking : stopTicking)(this);
      for (const replica of this.#all) replica.review();
    });
  }

  /** Time alone lets a replica that failed try again. */
  tick(): void {
    this.review();
  }

  close(): void {
    this.#isClosed = true;
    const error = new McTinyError('CLOSED', 'The client is closed.');
    for (const transfer of this.#transfers) transfer.end(error);
  }
}
