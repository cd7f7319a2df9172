// WASM has neither threads nor sockets, so this worker turns the loop and brings its datagrams.
import '../node/surroundings.js';

import { setImmediate as nextTurn } from 'node:timers/promises';
import { parentPort } from 'node:worker_threads';
import {
  type Answer,
  type IncomingRequest,
  Service,
  type ServiceSettings,
} from '../engine/service.js';
import { loadCore } from '../node/engines.js';
import { type Bytes, isBytes, wipe } from '../shared/bytes.js';
import type { ErrorCode } from '../shared/errors.js';
import { Rpc } from '../shared/rpc.js';
import type { ListenAddress } from './errors.js';
import { steadyMs } from './loop.js';
import { WasmDisk } from './wasm-disk.js';
import { UdpListener } from './wasm-sockets.js';

interface ChannelDatagram {
  channel: number;
  datagram: Uint8Array;
}

export type Outgoing = ChannelDatagram | { state: Uint8Array; answer: Answer };

export interface CallerMethods {
  take(requests: IncomingRequest[], replies: ChannelDatagram[]): void;
  useView(view: Bytes): void;
  warn(code: ErrorCode, message: string): void;
}

/** Above any that the caller uses. */
const UDP_CHANNEL = 2 ** 32 - 1;
/** While the caller's event loop is blocked, further requests stay in the service's mailbox. */
const MAX_UNREAD_REQUESTS = 1024;

export class WorkerMethods {
  #service!: Service;
  #figures!: Uint8Array;
  #disk: WasmDisk | undefined;
  #listener: UdpListener | undefined;
  #refreshing: NodeJS.Timeout | undefined;
  #keyVersion = 0;
  #unreadRequests = 0;
  #isTurnDue = false;

  async start(
    settings: ServiceSettings,
    figures: SharedArrayBuffer,
  ): Promise<ListenAddress | undefined> {
    const core = await loadCore('wasm');
    this.#figures = new Uint8Array(figures);
    this.#service = new Service(core, { ...settings, hasChannels: true }, ({ code, message }) => {
      caller.notify('warn', code, message);
    });
    this.#disk = settings.files && new WasmDisk(this.#service, this.#passReplies);
    try {
      this.#service.open();
      this.#service.check();
      this.#refresh();
      this.#refreshing = setInterval(this.#refresh, core.sizes.refreshMs);
      const receive = this.#query.bind(this, UDP_CHANNEL);
      this.#listener = settings.udp && (await UdpListener.open(settings.udp, receive));
      return this.#listener?.address;
    } catch (error) {
      await this.stop();
      throw error;
    }
  }

  take(items: Outgoing[]): void {
    const replies: ChannelDatagram[] = [];
    for (const item of items) {
      if ('datagram' in item) this.#query(item.channel, item.datagram);
      else {
        this.#service.answer(item.state, item.answer);
        if (isBytes(item.answer)) wipe(item.answer);
        this.#passReply(replies);
      }
    }
    this.#tell([], replies);
    void this.#disk?.serve();
  }

  supplyIdentities(identities: Bytes): void {
    try {
      this.#service.supplyIdentities(identities);
    } finally {
      wipe(identities);
    }
    this.#refresh();
  }

  supplySchedule(schedule: Bytes, nowMs: number, atSteadyMs: number): void {
    try {
      this.#service.supplySchedule(schedule, nowMs, atSteadyMs);
    } finally {
      wipe(schedule);
    }
    this.#refresh();
  }

  async stop(): Promise<void> {
    clearInterval(this.#refreshing);
    this.#service.close();
    await nextTurn();
    await this.#listener?.close();
  }

  /** A failure ends the thread. */
  readonly #refresh = (): void => {
    try {
      this.#service.refresh(Date.now(), steadyMs());
    } catch (error) {
      this.#service.close();
      throw error;
    }
    const version = this.#service.figures(this.#figures);
    if (version !== this.#keyVersion) caller.notify('useView', this.#service.view().bytes);
    this.#keyVersion = version;
  };

  #query(channel: number, datagram: Uint8Array, returnAddress?: Uint8Array): void {
    this.#service.query(channel, datagram, returnAddress);
    this.#turnSoon();
  }

  #turnSoon(): void {
    if (!this.#isTurnDue) setImmediate(this.#turn);
    this.#isTurnDue = true;
  }

  readonly #turn = (): void => {
    this.#isTurnDue = false;
    if (this.#service.turn(Date.now())) this.#turnSoon();
    this.#service.figures(this.#figures);
    const requests: IncomingRequest[] = [];
    const replies: ChannelDatagram[] = [];
    while (this.#passReply(replies));
    while (this.#unreadRequests + requests.length < MAX_UNREAD_REQUESTS) {
      const request = this.#service.nextRequest();
      if (!request) break;
      requests.push(request);
    }
    this.#tell(requests, replies);
    void this.#disk?.serve();
  };

  readonly #passReplies = (): void => {
    const replies: ChannelDatagram[] = [];
    while (this.#passReply(replies));
    this.#service.figures(this.#figures);
    this.#tell([], replies);
  };

  /** Sends it, or adds it to those for the caller. False if there is none. */
  #passReply(replies: ChannelDatagram[]): boolean {
    const reply = this.#service.nextReply();
    if (!reply) return false;
    const { channel, datagram, returnAddress } = reply;
    if (channel === UDP_CHANNEL) this.#listener?.send(datagram, returnAddress, this.#countLoss);
    else replies.push({ channel, datagram });
    return true;
  }

  readonly #countLoss = (): void => {
    this.#service.countLoss();
    this.#service.figures(this.#figures);
  };

  #tell(requests: IncomingRequest[], replies: ChannelDatagram[]): void {
    if (requests.length + replies.length === 0) return;
    this.#unreadRequests += requests.length;
    void caller.call('take', requests, replies).then(() => {
      if (this.#unreadRequests === MAX_UNREAD_REQUESTS) this.#turnSoon();
      this.#unreadRequests -= requests.length;
    });
  }
}

const caller = new Rpc<CallerMethods>(parentPort, new WorkerMethods());
