// The streams that `offer` has parked for one service, and the callers that wait for one.
import { Deadline, Line } from '../shared/waiting.js';
import type { StreamSocket } from '../stream/types.js';
import { ANSWERS, readMessage } from './parking.js';

/** How long callers wait while nothing is parked: enough for the other end to restart. */
const VACANCY_MS = 10_000;
/** Longer than a dead carrier takes to be noticed, and than the other end waits for its target. */
const ANSWER_MS = 30_000;
const ATTEMPTS = 3;

interface Parked {
  readonly socket: StreamSocket;
  readonly answer: Promise<Buffer | undefined>;
}

interface Waiter {
  readonly deadline: Deadline;
  settle(parked?: Parked): void;
}

export class Hub {
  /** The newest goes first: after a power cut, the older ones look alive for a while. */
  readonly #parked: Parked[] = [];
  readonly #waiting = new Line<Waiter>();

  park(socket: StreamSocket): void {
    const parked = { socket, answer: readMessage(socket, () => 1) };
    const { first } = this.#waiting;
    for (const { deadline } of this.#waiting) deadline.extend(VACANCY_MS);
    if (first) first.settle(parked);
    else this.#parked.push(parked);
    void parked.answer.then(() => {
      const at = this.#parked.indexOf(parked);
      if (at >= 0) this.#parked.splice(at, 1)[0]?.socket.resetAndDestroy();
    });
  }

  /** Resolves to a stream that leads to the target. */
  async call(caller: StreamSocket, header: Buffer): Promise<StreamSocket> {
    for (let attempt = 0; attempt < ATTEMPTS && !caller.destroyed; attempt++) {
      const parked = this.#parked.pop() ?? (await this.#wait(caller));
      if (!parked) break;
      const { socket } = parked;
      const deadline = new Deadline(ANSWER_MS, () => socket.resetAndDestroy());
      socket.write(header);
      const answer = await parked.answer;
      deadline.cancel();
      if (answer?.[0] === ANSWERS.connected) return socket;
      socket.resetAndDestroy();
      if (answer) throw new Error('The machine that offers it cannot reach its target.');
    }
    throw new Error('Nobody offers it now.');
  }

  #wait(caller: StreamSocket): Promise<Parked | undefined> {
    return new Promise((resolve) => {
      const settle = (parked?: Parked): void => {
        this.#waiting.delete(waiter);
        waiter.deadline.cancel();
        caller.off('close', giveUp);
        resolve(parked);
      };
      const giveUp = (): void => {
        settle();
      };
      const waiter = { settle, deadline: new Deadline(VACANCY_MS, giveUp) };
      this.#waiting.add(waiter);
      caller.on('close', giveUp);
    });
  }
}
