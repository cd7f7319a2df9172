// native/binding/reader_operations.c. Times are in microseconds.
import { type Bytes, wipe } from '../shared/bytes.js';
import { DatagramBatch } from './batch.js';
import { type Block, type Core, textIn } from './core.js';
import type { Arrival, DueQueries } from './handshake.js';
import type { SessionState } from './session.js';

/** What a store holds for a path. */
export interface FileRecord {
  size: number;
  hash: Bytes;
  /** Of its list of digests. A file of one chunk has none. */
  digestsHash: Bytes;
  type: string;
}

/** Some of a job's bytes, which are only lent, or else a refusal. */
export interface JobNews {
  job: number;
  at: number;
  bytes: Uint8Array;
  isDone: boolean;
  /** An `enum mctiny_status`. */
  status: number;
}

export interface DueReads extends DueQueries {
  /** Whether every block of every job has been asked for. */
  hasAskedAll: boolean;
  silent: boolean;
  route: number;
}

export function readRecord(core: Core, record: Bytes, context: string): FileRecord {
  const [hash, digestsHash, type] = [core.buffer('key'), core.buffer('key'), core.buffer('text')];
  const [, size] = core.check(context, 'read_record', record, hash, digestsHash, type);
  return { size, hash, digestsHash, type: textIn(type) };
}

/** A `struct reader`, which borrows the keys of `session`. A job is known by its place. */
export class ReaderState {
  readonly #block: Block;
  readonly #batch: DatagramBatch;

  constructor(
    private readonly core: Core,
    private readonly session: SessionState,
    routeCount: number,
    relayRoutes: number,
  ) {
    this.#batch = DatagramBatch.of(core);
    this.#block = core.engine.allocate(core.sizes.reader);
    core.call('reader_start', this.#block, session.block, routeCount, relayRoutes);
  }

  lookUp(pathHash: Bytes): number {
    return this.core.call('reader_look_up', this.#block, pathHash)[0];
  }

  read(hash: Bytes, offset: number, length: number): number {
    return this.core.call('reader_read', this.#block, hash, offset, length)[0];
  }

  cancel(job: number): void {
    this.core.call('reader_cancel', this.#block, job);
  }

  nextQueries(now: number): DueReads {
    const results = this.#batch.call('reader_next_queries', this.#block, this.session.block, now);
    const [count, deadline, due, silent, route] = results;
    const queries = this.#batch.unpack(count, (datagram, record) => ({
      datagram,
      routes: record[1],
      renewPorts: record[2] !== 0,
    }));
    return { queries, deadline, hasAskedAll: due === 0, silent: silent !== 0, route };
  }

  /** `datagram` may be a run of up to `sizes.batchDatagrams`. Says whether any was authentic. */
  receive({ datagram, route, now }: Arrival, onNews: (news: JobNews) => void): boolean {
    const batch = this.#batch;
    const buffers = [this.#block, this.session.block, datagram];
    const [count, heard] = batch.call('reader_receive', ...buffers, route, now);
    let used = 0;
    batch.forEachRecord(count, ([length, job, at, isDone, status]) => {
      const bytes = batch.bytes.view().subarray(used, (used += length));
      onNews({ job, at, bytes, isDone: isDone !== 0, status });
    });
    wipe(batch.bytes.view().subarray(0, used));
    return heard !== 0;
  }

  free(): void {
    this.#block.free();
  }
}
