// Tells a server that is out of reach from one that cannot open this client's cookies. A hello
// needs no cookie, so it is sent again after a silence. The reply is only a hint, for messages.
import type { DueQueries, Query } from '../engine/operations/client.js';

export class HelloWitness {
  #hello: Uint8Array | undefined;
  #replyLength: number | undefined;
  #due: Query | undefined;
  #copies = 0;
  #lastAnswered = 0;

  /** Whether the path has fallen silent since the last reply. */
  get asked(): boolean {
    return this.#copies > 0;
  }

  /** Whether it answers the hello and nothing else. The latest copy may still be on its way. */
  get answered(): boolean {
    return this.#lastAnswered > 0 && this.#lastAnswered >= this.#copies - 1;
  }

  /** An exchange's first query is its hello, and no other reply is as long as the first. */
  sent(datagram: Uint8Array): void {
    this.#hello ??= datagram.slice();
  }

  accepted(reply: Uint8Array): void {
    this.#replyLength ??= reply.length;
    this.#copies = this.#lastAnswered = 0;
    this.#due = undefined;
  }

  ignored(datagram: Uint8Array): void {
    if (datagram.length === this.#replyLength) this.#lastAnswered = this.#copies;
  }

  askBeside({ routes }: Pick<Query, 'routes'>): void {
    if (!this.#hello || this.#replyLength === undefined) return;
    this.#due = { datagram: this.#hello.slice(), routes, renewPorts: false };
    this.#copies++;
  }

  /** Adds the hello, if it is due. */
  join(due: DueQueries): DueQueries {
    if (this.#due) due.queries.push(this.#due);
    this.#due = undefined;
    return due;
  }
}
