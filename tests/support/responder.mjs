// A server whose loop the test turns, one datagram at a time and on the test's own clocks.
import { Service } from './internals.mjs';

const CHANNEL = 1;

export class Responder {
  #service;

  constructor(core, settings) {
    const flags = { isSupplied: false, runsOnce: false, requireHybrid: false, hasChannels: true };
    const given = Object.entries(settings).filter(([, value]) => value !== undefined);
    this.#service = new Service(core, { ...flags, ...Object.fromEntries(given) }, () => {});
    this.#service.open();
  }

  refresh(wallMs, steadyMs) {
    this.#service.refresh(wallMs, steadyMs);
  }

  check() {
    this.#service.check();
  }

  view() {
    return this.#service.view().bytes;
  }

  /** Gives the reply, or a request to answer, or nothing. */
  respond(datagram) {
    this.#service.query(CHANNEL, datagram);
    this.#service.turn(Date.now());
    return this.#service.nextReply()?.datagram ?? this.#service.nextRequest();
  }

  /** For a server with `files`: every reply. `read` stands for the disk. */
  repliesTo(datagram, address, wallMs, read) {
    const [service, replies] = [this.#service, []];
    service.query(CHANNEL, datagram, address);
    service.turn(wallMs);
    for (let wanted; (wanted = service.nextRead());) service.finishRead(read(wanted));
    for (let reply; (reply = service.nextReply());) replies.push(reply.datagram);
    return replies;
  }

  answer(state, answer = 'failed') {
    this.#service.answer(state, answer);
    return this.#service.nextReply().datagram;
  }

  close() {
    this.#service.close();
  }
}
