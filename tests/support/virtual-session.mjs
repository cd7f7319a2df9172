// A session's requests over the virtual network.
import { Network } from './network.mjs';

export class VirtualSession {
  /** How many pings have been answered, and whether the core last said that it hears nothing. */
  pings = 0;
  silent = false;
  #onReply = new Map();

  constructor(state) {
    this.state = state;
  }

  submit(payload, onReply) {
    this.#onReply.set(this.state.submit(payload), onReply);
  }

  /** The next query, or the deadline in ms. */
  next(now) {
    const due = this.state.nextQueries(Math.round(now * 1000), 1);
    const [query] = due.queries;
    if (!query) return due.deadline / 1000;
    this.silent = query.silent;
    return { ...query, packet: Buffer.from(query.datagram) };
  }

  receive(packet, now, route = 0) {
    const reply = this.state.receive(packet, route, Math.round(now * 1000));
    if (reply === 'ping') this.pings++;
    else if (reply) this.#onReply.get(reply.slot)(Buffer.from(reply.payload));
    return Boolean(reply);
  }
}

/** As `serve()` does, it runs one copy of a request at a time, for `handlerMs(serial)`, and echoes it. */
export function virtualService(world, network, handlerMs = () => 0) {
  const pending = new Map();
  const service = {
    runs: [],
    serve({ packet }, route, reply) {
      const result = world.responder.respond(packet);
      if (!result?.state) return result && reply(Buffer.from(result));
      const { state, payload } = result;
      const id = result.id.join();
      const running = pending.has(id);
      pending.set(id, reply);
      if (running) return undefined;
      const serial = Buffer.from(payload).readUInt32LE();
      service.runs.push(serial);
      return network.at(network.now + handlerMs(serial), () => {
        pending.get(id)(Buffer.from(world.responder.answer(state, payload)));
        pending.delete(id);
      });
    },
  };
  return service;
}

export function numbered(serial) {
  const payload = Buffer.alloc(1024);
  payload.writeUInt32LE(serial);
  return payload;
}

/** An exchange over `path`, and then `count` requests of 1 kB, from `loops` callers at once. */
export function requestLoops(world, path, { count, loops = 64, handlerMs }) {
  const exchange = world.exchange({ limitMs: Infinity, ...path });
  const session = new VirtualSession(exchange.session);
  const network = new Network(path, exchange.ms);
  const { serve, runs } = virtualService(world, network, handlerMs);
  const waits = [];
  let submitted = 0;
  function ask() {
    const [serial, askedAt] = [submitted++, network.now];
    session.submit(numbered(serial), (reply) => {
      if (!reply.equals(numbered(serial))) throw new Error(`request ${serial} got another's reply`);
      waits.push(network.now - askedAt);
      if (submitted < count) ask();
    });
  }
  while (submitted < Math.min(loops, count)) ask();
  const isDone = () => waits.length === count;
  const { queries } = network.run(session, { serve, isDone, limitMs: exchange.ms + 600_000 });
  exchange.session.free();
  const longestMs = isDone() ? Math.max(...waits) : Infinity;
  return { exchange, queries, runs, waits, longestMs, ms: network.now - exchange.ms };
}
