// Fetches pieces on one session. It has routes of its own, so that a download's replies never queue
// ahead of a request's.
import type { Core } from '../engine/core.js';
import type { Arrival, DueQueries } from '../engine/handshake.js';
import { type JobNews, ReaderState } from '../engine/reader.js';
import type { SessionState } from '../engine/session.js';
import { allocate, type Bytes, concatenate } from '../shared/bytes.js';
import type { Machine, RouteSet } from '../transport/route-set.js';
import type { Holder, Piece } from './transfer.js';

export interface FileSession {
  readonly core: Core;
  readonly state: SessionState;
  readonly isOpen: boolean;
  readonly silence: { heard(): void; lost(): void };
}

/** What a reader works for. */
export interface Employer {
  nextPiece(holder: Holder, isIdle: boolean): Piece | undefined;
  /** Some bytes have come. */
  progress(): void;
  deliver(piece: Piece, bytes: Bytes): void;
  refused(piece: Piece, status: number): void;
  /** It has no work, or cannot go on. */
  stopped(failure?: { error: unknown }): void;
}

const NOTHING_DUE: DueQueries = { queries: [], deadline: Infinity };

export class Reader implements Machine, Holder {
  silent = false;
  /** Of the route that last answered. */
  address: URL | undefined;
  readonly #state: ReaderState;
  readonly #jobs = new Map<number, { piece: Piece; bytes: Bytes }>();
  readonly #singles: Arrival[] = [];
  #employer: Employer | undefined;
  #hasAskedAll = true;
  #wasHeard = false;

  constructor(
    private readonly session: FileSession,
    private readonly routes: RouteSet,
  ) {
    this.#state = new ReaderState(
      session.core,
      session.state,
      routes.routeCount,
      routes.relayRoutes,
    );
    routes.attach(this);
    routes.open();
  }

  workFor(employer: Employer): void {
    this.#employer = employer;
    this.wake();
  }

  /** There may be new pieces. */
  wake(): void {
    this.routes.pumpSoon();
  }

  drop(piece: Piece): void {
    for (const [job, held] of this.#jobs) {
      if (held.piece !== piece) continue;
      this.#state.cancel(job);
      this.#jobs.delete(job);
    }
    piece.holders.delete(this);
    this.wake();
  }

  /** Lets go of its pieces, and keeps what it has learnt of the path. */
  stop(failure?: { error: unknown }): void {
    const employer = this.#employer;
    this.#employer = undefined;
    for (const { piece } of this.#jobs.values()) this.drop(piece);
    employer?.stopped(failure);
  }

  close(): void {
    this.stop();
    this.routes.close();
    this.#state.free();
  }

  fail(error: unknown): void {
    this.stop({ error });
  }

  /** A call into the core costs more than a copy, so single datagrams are joined into runs too. */
  receive(datagram: Uint8Array, route: number, now: number): void {
    const { datagram: size, batchDatagrams } = this.session.core.sizes;
    if (datagram.length > size) this.#receiveRun({ datagram, route, now });
    if (datagram.length !== size) return;
    if (route !== this.#singles[0]?.route || this.#singles.length === batchDatagrams)
      this.#receiveSingles();
    this.#singles.push({ datagram, route, now });
  }

  /** It takes a chunk only when the window has room for one, so each replica gets its own share. */
  next(now: number): DueQueries {
    this.#receiveSingles();
    if (this.session.isOpen) this.#takePiece();
    if (!this.session.isOpen || this.#jobs.size === 0) {
      this.stop();
      return NOTHING_DUE;
    }
    const due = this.#state.nextQueries(now);
    this.#hasAskedAll = due.hasAskedAll;
    if (this.#wasHeard) this.address = this.routes.addressOf(due.route);
    // Said again at each stall, since an answer to one of the session's pings takes it back.
    if (due.silent && due.queries.some(({ renewPorts }) => renewPorts)) this.session.silence.lost();
    this.silent = due.silent;
    return this.#takePiece() ? { ...due, deadline: 0 } : due;
  }

  #takePiece(): boolean {
    const { sizes } = this.session.core;
    const isIdle = this.#jobs.size === 0;
    if (!(this.#hasAskedAll || isIdle) || this.#jobs.size === sizes.readerJobs) return false;
    const piece = this.#employer?.nextPiece(this, isIdle);
    if (!piece) return false;
    const { name } = piece.transfer.order;
    const job = piece.length
      ? this.#state.read(name, piece.offset, piece.length)
      : this.#state.lookUp(name);
    this.#jobs.set(job, { piece, bytes: allocate(piece.length || sizes.fileRecord) });
    piece.holders.add(this);
    this.#hasAskedAll = false;
    return true;
  }

  #receiveSingles(): void {
    const last = this.#singles.at(-1);
    const datagrams = this.#singles.splice(0).map(({ datagram }) => datagram);
    if (last) this.#receiveRun({ ...last, datagram: concatenate(datagrams) });
  }

  #receiveRun(run: Arrival): void {
    if (!this.session.isOpen) return;
    // These wait until the core's batch is free again.
    const endings: (() => void)[] = [];
    const take = ({ job, at, bytes, isDone, status }: JobNews): void => {
      const [held, employer] = [this.#jobs.get(job), this.#employer];
      if (!held || !employer) return;
      held.bytes.set(bytes, at);
      employer.progress();
      if (!isDone) return;
      this.#jobs.delete(job);
      held.piece.holders.delete(this);
      endings.push(() => {
        if (status) employer.refused(held.piece, status);
        else employer.deliver(held.piece, held.bytes);
      });
    };
    if (this.#state.receive(run, take)) {
      this.#wasHeard = true;
      this.session.silence.heard();
    }
    for (const ending of endings) ending();
  }
}
