// Many datagrams in one call; see native/binding/batch.h. They are public, so nothing is wiped.
import type { Argument, Block, Core, Results } from './core.js';

/** A datagram's length, and what an operation says about it. */
export type BatchRecord = [number, number, number, number, number, number];

const batches = new WeakMap<Core, DatagramBatch>();

/** Memory inside the engine, which each call uses in turn. */
export class DatagramBatch {
  readonly bytes: Block;
  readonly records: Block;
  readonly #stride: number;
  readonly #record: BatchRecord = [0, 0, 0, 0, 0, 0];

  private constructor(private readonly core: Core) {
    const { batch, records, batchDatagrams } = core.sizes;
    this.bytes = core.engine.allocate(batch);
    this.records = core.engine.allocate(records);
    this.#stride = records / batchDatagrams / Float64Array.BYTES_PER_ELEMENT;
  }

  static of(core: Core): DatagramBatch {
    const batch = batches.get(core) ?? new DatagramBatch(core);
    batches.set(core, batch);
    return batch;
  }

  /** Runs an operation whose first two buffers are this batch. */
  call(operation: string, ...args: Argument[]): Results {
    return this.core.call(operation, this.bytes, this.records, ...args);
  }

  /** Takes at most `sizes.batchDatagrams`. One that is too long to be ours becomes empty. */
  pack<T>(
    items: readonly T[],
    datagramOf: (item: T) => Uint8Array,
    note?: (item: T) => [number, number],
  ): void {
    const [bytes, numbers] = [this.bytes.view(), this.#numbers()];
    let [at, first] = [0, 0];
    for (const item of items) {
      const datagram = datagramOf(item);
      const length = datagram.length > this.core.sizes.datagram ? 0 : datagram.length;
      if (length > 0) bytes.set(datagram, at);
      numbers[first] = length;
      if (note) [numbers[first + 1], numbers[first + 2]] = note(item);
      at += length;
      first += this.#stride;
    }
  }

  /** Lends each record in turn, in one array that is used again. */
  forEachRecord(count: number, read: (record: BatchRecord, index: number) => void): void {
    const numbers = this.#numbers();
    const record = this.#record;
    for (let i = 0; i < count; i++) {
      for (let j = 0; j < this.#stride; j++) record[j] = numbers[i * this.#stride + j] ?? 0;
      read(record, i);
    }
  }

  /** The datagrams share one fresh copy, so their taker may keep them. */
  unpack<T>(count: number, read: (datagram: Uint8Array, record: BatchRecord) => T): T[] {
    const results: T[] = [];
    if (count === 0) return results;
    let [total, at] = [0, 0];
    this.forEachRecord(count, (record) => (total += record[0]));
    const bytes = this.bytes.view().slice(0, total);
    this.forEachRecord(count, (record) => {
      results.push(read(bytes.subarray(at, (at += record[0])), record));
    });
    return results;
  }

  #numbers(): Float64Array {
    const { buffer, byteOffset, length } = this.records.view();
    return new Float64Array(buffer, byteOffset, length / Float64Array.BYTES_PER_ELEMENT);
  }
}
