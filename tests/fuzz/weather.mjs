// A network that misbehaves in a new, seeded way every so often, and then heals.
import assert from 'node:assert/strict';
import { seededRandom } from '../support/virtual.mjs';

const HEALED = { loss: 0, duplicate: 0, replay: 0, delay: 20, jitter: 0 };
const SPELLS = 12;
const MAX_TURNS = 200_000;

/** Times are in ms, and whole, so that they reach the core exactly. */
export class Weather {
  now = 0;
  #spell = HEALED;
  #events = [];
  #recorded = [];

  constructor(seed, routes) {
    this.random = seededRandom(seed);
    this.routes = routes;
    this.healsAt = 0;
    for (let i = 0; i < SPELLS; i++) {
      this.at(this.healsAt, () => this.#change());
      this.healsAt += this.pick(5, 50, 200, 1000, 5000);
    }
    // Only one route comes back, and it need not be the one in use.
    this.at(this.healsAt, () => (this.#spell = { ...HEALED, open: 1 << this.below(routes) }));
  }

  below = (limit) => Math.floor(this.random() * limit);
  pick = (...choices) => choices[this.below(choices.length)];

  at(time, action) {
    const place = this.#events.findLastIndex((event) => event.time <= time) + 1;
    this.#events.splice(place, 0, { time, action });
  }

  #change() {
    this.#spell = {
      loss: this.pick(0, 0, 0.02, 0.3, 0.9, 1),
      duplicate: this.pick(0, 0.05, 0.5),
      replay: this.pick(0, 0.05, 0.5),
      delay: this.pick(0, 1, 20, 150, 800),
      jitter: this.pick(0, 0, 5, 300),
      open: 1 + this.below(2 ** this.routes - 1),
    };
    // A suspended machine wakes to find everything overdue.
    if (this.random() < 0.1) this.#leap(this.pick(100, 5000, 120_000));
  }

  #leap(ms) {
    this.now += ms;
    this.healsAt += ms;
  }

  #carry(route, deliver) {
    const { loss, duplicate, replay, delay, jitter, open } = this.#spell;
    const later = (action) => this.at(this.now + delay + this.below(jitter), action);
    if (this.random() < replay && this.#recorded.length > 0)
      later(this.#recorded[this.below(this.#recorded.length)]);
    if (!((open >> route) & 1) || this.random() < loss) return;
    this.#recorded.push(deliver);
    later(deliver);
    if (this.random() < duplicate) later(deliver);
  }

  /**
   * Drives a client or session until it `isDone`, and returns how long that took after the healing.
   * It has `next(now)` and `receive(packet, now, route)`, as a VirtualClient does.
   */
  run(machine, respond) {
    for (let turn = 0; ; turn++) {
      assert.ok(turn < MAX_TURNS, 'it neither finishes nor waits');
      let next = machine.next(this.now);
      for (; typeof next !== 'number'; next = machine.next(this.now))
        this.#send(next, machine, respond);
      assert.ok(next > this.now, 'a deadline that has passed would make its caller spin');
      machine.checkDeadline(next);
      if (machine.isDone()) return Math.max(0, this.now - this.healsAt);

      const wake = Math.min(Math.ceil(next), this.#events[0]?.time ?? Infinity);
      assert.ok(wake < Infinity, 'it waits for something that will never happen');
      this.now = Math.max(this.now, wake);
      if (this.#events[0]?.time <= this.now) this.#events.shift().action();
    }
  }

  #send({ packet, routes }, machine, respond) {
    assert.ok(routes > 0 && routes < 2 ** this.routes);
    for (let route = 0; route < this.routes; route++) {
      if (!((routes >> route) & 1)) continue;
      this.#carry(route, () => {
        const reply = respond(packet);
        if (reply) this.#carry(route, () => machine.receive(reply, this.now, route));
      });
    }
  }
}
