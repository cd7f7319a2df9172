// A server is silent about an identity that it lacks. So a client that trusts several keys greets it
// under the first, then under all, and goes on with the one that is answered.
import type { Arrival, Handshake } from '../engine/handshake.js';
import type { LoadedKey } from './server-key.js';

/** Long enough for the first key's hello to be sent twice, so that one lost packet does not skip it. */
const HEAD_START_MS = 500;
const HEAD_START_SHARE = 0.25;

interface Entrant {
  readonly key: LoadedKey;
  readonly handshake: Handshake;
  hello?: Uint8Array;
}

export class KeyRace {
  /** The first key's, until another is answered. */
  leader: Entrant;
  #others: Entrant[] = [];
  readonly #waiting: LoadedKey[];
  readonly #headStartMs: number;
  /** In the core's microseconds. */
  #othersJoinAt: number | undefined;
  #publicKey: Uint8Array | undefined;

  constructor(
    [first, ...rest]: readonly [LoadedKey, ...LoadedKey[]],
    private readonly start: (key: LoadedKey) => Handshake,
    timeoutMs: number,
  ) {
    this.leader = { key: first, handshake: start(first) };
    this.#waiting = rest;
    this.#headStartMs = Math.min(HEAD_START_MS, HEAD_START_SHARE * timeoutMs);
  }

  setPublicKey(publicKey: Uint8Array): void {
    this.#publicKey = publicKey;
    this.leader.handshake.setPublicKey(publicKey);
  }

  nextQueries(now: number): ReturnType<Handshake['nextQueries']> {
    const due = this.leader.handshake.nextQueries(now);
    this.leader.hello ??= due.queries[0]?.datagram.slice();
    if (this.#waiting.length > 0) {
      this.#othersJoinAt ??= now + 1000 * this.#headStartMs;
      if (now < this.#othersJoinAt) due.deadline = Math.min(due.deadline, this.#othersJoinAt);
      else
        for (const key of this.#waiting.splice(0))
          this.#others.push({ key, handshake: this.start(key) });
    }
    for (const other of this.#others) {
      const { queries, deadline } = other.handshake.nextQueries(now);
      other.hello ??= queries[0]?.datagram.slice();
      // To the caller it is one hello, and the leader alone says when the path has gone silent.
      for (const query of queries) due.queries.push({ ...query, resent: true, renewPorts: false });
      due.deadline = Math.min(due.deadline, deadline);
    }
    return due;
  }

  /** The first answer ends the race. Among those that arrive together, the earlier key wins. */
  receive(arrivals: readonly Arrival[]): ReturnType<Handshake['receive']> {
    for (const entrant of [this.leader, ...this.#others]) {
      const answers = entrant.handshake.receive(arrivals);
      if (answers.length === 0) continue;
      this.#dropAllBut(entrant);
      return answers;
    }
    return [];
  }

  free(): void {
    this.#dropAllBut(this.leader);
    this.leader.handshake.free();
  }

  #dropAllBut(winner: Entrant): void {
    for (const loser of [this.leader, ...this.#others])
      if (loser !== winner) loser.handshake.free();
    const isNew = winner !== this.leader;
    [this.leader, this.#others, this.#waiting.length] = [winner, [], 0];
    if (isNew && this.#publicKey) winner.handshake.setPublicKey(this.#publicKey);
  }
}
