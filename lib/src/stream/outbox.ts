import { allocate, type Bytes } from '../shared/bytes.js';

/** The records that the peer has not acknowledged. Positions count bytes from the first ever sent. */
export class Outbox {
  readonly #records: Bytes[] = [];
  /** Full-sized ones, for reuse: in bulk, new memory costs as much as the encryption. */
  readonly #spares: Bytes[] = [];
  #start = 0;
  #end = 0;

  constructor(private readonly fullLength: number) {}

  get end(): number {
    return this.#end;
  }

  get bytes(): number {
    return this.#end - this.#start;
  }

  get count(): number {
    return this.#records.length;
  }

  /** Memory for a record, which goes to `add` or back to `recycle`. */
  room(length: number): Bytes {
    return (length === this.fullLength ? this.#spares.pop() : undefined) ?? allocate(length);
  }

  recycle(record: Bytes): void {
    if (record.length === this.fullLength) this.#spares.push(record);
  }

  dropSpares(): void {
    this.#spares.length = 0;
  }

  clear(): void {
    this.forgetBefore(Infinity);
    this.dropSpares();
  }

  add(record: Bytes): void {
    this.#records.push(record);
    this.#end += record.length;
  }

  forgetBefore(position: number): void {
    let count = 0;
    for (const record of this.#records) {
      if (this.#start + record.length > position) break;
      this.#start += record.length;
      this.recycle(record);
      count++;
    }
    if (count > 0) this.#records.splice(0, count);
  }

  from(position: number): Bytes[] {
    let end = this.#start;
    return this.#records.filter(({ length }) => (end += length) > position);
  }
}
