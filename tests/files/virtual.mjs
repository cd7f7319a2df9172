// The core's reader and responder on a virtual clock, with one object of zeros for every name.
import { ReaderState } from '../support/internals.mjs';
import { Network } from '../support/network.mjs';
import { Responder } from '../support/responder.mjs';
import { FIRST_MINUTE, MINUTE } from '../support/virtual.mjs';
import { CHUNK } from './support.mjs';

const RECORD = Buffer.alloc(192);
RECORD.write('mctf\x01');
const ZEROS = Buffer.alloc(CHUNK);
export const NAME = new Uint8Array(32);

/** Gives the replies to a packet from `address`, at so many ms of the world's time. */
export function fileServer(t, world, store) {
  const responder = new Responder(world.core, { stateDir: world.stateDir, files: { store } });
  t.after(() => responder.close());
  responder.refresh(FIRST_MINUTE * MINUTE, 0);
  const read = ({ path, length }) =>
    path.includes('/paths/') ? RECORD : ZEROS.subarray(0, length);
  return (packet, address, ms) =>
    responder.repliesTo(packet, Buffer.from(address), FIRST_MINUTE * MINUTE + Math.round(ms), read);
}

/** Looks up a name, and then reads `size` bytes of it with up to `sizes.readerJobs` chunks at once. */
export class VirtualDownload {
  received = 0;
  #due = [];
  #jobs = 1;
  #asked;

  constructor(core, session, size, isRelayed = false) {
    Object.assign(this, {
      core,
      size,
      state: new ReaderState(core, session, 1, Number(isRelayed)),
    });
    this.state.lookUp(NAME);
  }

  get isDone() {
    return this.received === this.size;
  }

  next(now) {
    for (;;) {
      if (this.#due.length > 0) return this.#due.shift();
      const { queries, deadline, hasAskedAll } = this.state.nextQueries(Math.ceil(now * 1000));
      this.#due = queries.map(({ datagram, routes }) => ({ packet: datagram, routes }));
      if (hasAskedAll && this.#asked < this.size && this.#jobs < this.core.sizes.readerJobs) {
        const length = Math.min(CHUNK, this.size - this.#asked);
        this.state.read(NAME, this.#asked, length);
        [this.#asked, this.#jobs] = [this.#asked + length, this.#jobs + 1];
      } else if (queries.length === 0) return deadline / 1000;
    }
  }

  receive(datagram, now) {
    const arrival = { datagram, route: 0, now: Math.ceil(now * 1000) };
    return this.state.receive(arrival, ({ bytes, isDone }) => {
      if (this.#asked === undefined) this.#asked = 0;
      else this.received += bytes.length;
      if (isDone) this.#jobs--;
    });
  }
}

export function virtualDownload(world, session, respond, size, path) {
  const download = new VirtualDownload(world.core, session, size, path.isRelayed);
  const network = new Network({ mbps: Infinity, ...path });
  let sent = 0;
  const { queries } = network.run(download, {
    limitMs: 600_000,
    isDone: () => download.isDone,
    serve({ packet }, _, reply) {
      if (path.isDown?.(network.now)) return;
      const replies = respond(packet, 'client', network.now);
      sent += replies.length;
      network.at(network.now + (path.hostDelay?.(network.now) ?? 0), () => replies.forEach(reply));
    },
  });
  download.state.free();
  return { isDone: download.isDone, ms: network.now, queries, sent };
}
