// The WASM engine's counterpart of native/server/worker.c, on a thread of its own.
import '../node/surroundings.js';

import { setImmediate as nextTurn } from 'node:timers/promises';
import { parentPort } from 'node:worker_threads';
import type { Core } from '../engine/core.js';
import {
  type Answer,
  type IncomingRequest,
  isFirstQuery,
  KEY_FIGURES,
} from '../engine/operations/responder.js';
import { loadCore } from '../node/engines.js';
import { portOf } from '../node/workers.js';
import { type Bytes, isBytes, wipe } from '../shared/bytes.js';
import { Rpc } from '../shared/rpc.js';
import type { BackendSettings, Endpoint } from './backend.js';
import { Batch } from './batch.js';
import { Responder } from './responder.js';
import { steadyMs } from './time.js';
import { UdpListener, type UdpOrigin } from './udp-listener.js';

/** A number is a channel. */
type Origin = UdpOrigin | number;

interface ChannelDatagram {
  channel: number;
  datagram: Uint8Array;
}

export type Outgoing = ChannelDatagram | { origin: Origin; state: Uint8Array; answer: Answer };
type Incoming = ChannelDatagram | { origin: Origin; request: IncomingRequest };

export interface WorkerMethods {
  start(settings: BackendSettings, figures: Float64Array): Promise<Endpoint | undefined>;
  take(items: Outgoing[]): void;
  supplyIdentities(identities: Bytes): void;
  supplySchedule(schedule: Bytes, nowMs: number, atSteadyMs: number): void;
  stop(): Promise<void>;
}

export interface CallerMethods {
  take(items: Incoming[]): void;
  useView(view: Bytes): void;
  warn(message: string): void;
}

const WAITING_FIRST_QUERIES = 128;
/** A caller whose event loop is blocked must not make the messages to it pile up without end. */
const UNREAD_ITEMS = 2048;

class Loop {
  readonly #responder: Responder;
  readonly #firstQueries: [Uint8Array, Origin][] = [];
  readonly #incoming = new Batch<Incoming>(setImmediate, (items) => {
    void caller.call('take', items).then(() => (this.#unread -= items.length));
  });
  #unread = 0;
  #listener: UdpListener | undefined;
  #refreshing: NodeJS.Timeout | undefined;
  #keyVersion = 0;
  #closed = false;

  constructor(
    private readonly core: Core,
    private readonly settings: BackendSettings,
    private readonly figures: Float64Array,
  ) {
    this.#responder = new Responder(core, {
      ...settings,
      warn: ({ message }) => {
        caller.notify('warn', message);
      },
      count: (counter) => {
        this.#count(counter);
      },
    });
  }

  async start(): Promise<Endpoint | undefined> {
    const { udp } = this.settings;
    this.#responder.check();
    this.#refresh();
    this.#refreshing = setInterval(this.#refresh, this.core.sizes.refreshMs);
    if (udp) this.#listener = await UdpListener.open(udp, this.#receive);
    return this.#listener?.address;
  }

  take(item: Outgoing): void {
    if ('datagram' in item) {
      this.#receive(item.datagram, item.channel);
      return;
    }
    this.#send(this.#responder.answer(item.state, item.answer), item.origin);
    if (isBytes(item.answer)) wipe(item.answer);
  }

  /** Wipes `secret`, which `give` hands to the responder. */
  supply(secret: Bytes, give: (responder: Responder) => void): void {
    try {
      give(this.#responder);
    } finally {
      wipe(secret);
    }
    this.#refresh();
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearInterval(this.#refreshing);
    this.#responder.close();
    await nextTurn();
    await this.#listener?.close();
  }

  /** A failure ends the thread. */
  readonly #refresh = (): void => {
    try {
      const { version, figures } = this.#responder.refresh(Date.now(), steadyMs());
      if (version !== this.#keyVersion) caller.notify('useView', this.#responder.view());
      this.#keyVersion = version;
      this.figures.set(figures);
    } catch (error) {
      this.#responder.close();
      throw error;
    }
  };

  #count(counter: number): void {
    this.figures[KEY_FIGURES + counter] = (this.figures[KEY_FIGURES + counter] ?? 0) + 1;
  }

  readonly #countLoss = (): void => {
    this.#count(this.core.sizes.unsendableCounter);
  };

  /** A first query costs a decapsulation, so one is answered per turn of the loop, after the rest. */
  readonly #receive = (datagram: Uint8Array, origin: Origin): void => {
    if (this.#closed) return;
    if (!isFirstQuery(this.core, datagram)) this.#respond(datagram, origin);
    else if (this.#firstQueries.length === WAITING_FIRST_QUERIES)
      this.#count(this.core.sizes.overloadCounter);
    else if (this.#firstQueries.push([datagram, origin]) === 1)
      setImmediate(this.#answerFirstQuery);
  };

  readonly #answerFirstQuery = (): void => {
    const next = this.#firstQueries.shift();
    if (!next || this.#closed) return;
    this.#respond(...next);
    if (this.#firstQueries.length > 0) setImmediate(this.#answerFirstQuery);
  };

  #respond(datagram: Uint8Array, origin: Origin): void {
    const result = this.#responder.respond(datagram);
    if (isBytes(result)) this.#send(result, origin);
    else if (result && !this.#tell({ origin, request: result })) {
      wipe(result.payload, result.state);
      this.#count(this.core.sizes.overloadCounter);
    }
  }

  #send(datagram: Bytes, origin: Origin): void {
    if (typeof origin !== 'number') this.#listener?.send(datagram, origin, this.#countLoss);
    else if (!this.#tell({ channel: origin, datagram })) this.#countLoss();
  }

  #tell(item: Incoming): boolean {
    if (this.#unread === UNREAD_ITEMS) return false;
    this.#unread++;
    this.#incoming.add(item);
    return true;
  }
}

let loop: Loop | undefined;

const methods: WorkerMethods = {
  async start(settings, figures) {
    loop = new Loop(await loadCore('wasm'), settings, figures);
    try {
      return await loop.start();
    } catch (error) {
      await loop.close();
      throw error;
    }
  },
  take(items) {
    for (const item of items) loop?.take(item);
  },
  supplyIdentities(identities) {
    loop?.supply(identities, (responder) => {
      responder.supplyIdentities(identities);
    });
  },
  supplySchedule(schedule, nowMs, atSteadyMs) {
    loop?.supply(schedule, (responder) => {
      responder.supplySchedule(schedule, nowMs, atSteadyMs);
    });
  },
  async stop() {
    await loop?.close();
  },
};

const caller = new Rpc<CallerMethods>(portOf(parentPort), methods);
