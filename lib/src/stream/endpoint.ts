// One end of a stream, the same on the client and the server. The core seals, opens and counts;
// this holds the queues, the carrier of the moment and the timers.
//
// Events only change state. `#advance` then acts on it, and calls the application last, since that
// may call back in.
import type { Core } from '../engine/core.js';
import {
  type Fault,
  padService,
  type StreamState,
  type StreamStatus,
  unpadService,
} from '../engine/stream.js';
import type { Bytes } from '../shared/bytes.js';
import { microseconds, startTicking, stopTicking, type Ticking } from '../shared/clock.js';
import type { McTinyError } from '../shared/errors.js';
import { ignore } from '../shared/waiting.js';
import type { Carrier } from '../transport/route.js';
import { type Reason, resetError } from './faults.js';
import type { Link, LinkListener } from './link.js';
import { Outbox } from './outbox.js';

/** Three of these fit in the silence that ends a carrier. */
const KEEP_ALIVE_US = 5_000_000;
const SILENCE_TICKS = 15;
/** How long a stream outlives its carrier, as when a laptop changes networks. */
const ROAMING_TICKS = 60;
/** How long an abort gets to arrive. Closing TCP at once could discard it. */
const FAREWELL_TICKS = 2;
/** How long a stream that its application has left waits for the peer to take another record. */
const LINGER_TICKS = 120;
/** About what a queued chunk takes beyond its bytes, so that tiny ones count too. */
export const CHUNK_COST = 256;
/** Well over a window: the peer acknowledges records that it cannot have had. */
const MAX_BACKLOG_BYTES = 8 * 2 ** 20;

/** The client's or the server's part: finding carriers, and counting streams. */
export interface EndpointOwner {
  /** The peer's first authentic record has come. */
  confirmed?(): void;
  /** The carrier is gone. `progressed` says whether it delivered any record. */
  detached(progressed: boolean): void;
  /** `held` has been set. */
  hold?(): void;
  /** `bufferedBytes` may have changed. */
  resized?(): void;
  /** How many bytes of data may await the peer's acknowledgement, if fewer than a window. */
  allowance?(): number;
  /** The keys are wiped and the carrier closed. */
  released(): void;
}

/** The application's part: a socket, or a pair of web streams. */
export interface EndpointListener {
  /** `read` has something new to give. */
  readable(): void;
  draining(): void;
  /** An authentic record has come, other than a stale acknowledgement. It must not call back in. */
  heard?(): void;
  /** The carrier is gone, and the stream waits for another. */
  detached?(): void;
  /** `read` still gives what had arrived. `imposed` says that this end's owner wants it over. */
  failed(error: McTinyError, imposed: boolean): void;
  /** The memory that the listener's own queues take, apart from `largestWriteBytes`. */
  queuedBytes?(): number;
  /** The largest chunk being written. It is the application's memory, and often shared. */
  largestWriteBytes?(): number;
}

export type Done = (error?: McTinyError) => void;

export class Endpoint implements LinkListener, Ticking {
  /** Of the latest carrier. */
  remote: Carrier['remote'];
  local: Carrier['local'];
  /** Whether the stream keeps Node alive. */
  held = true;
  /** The one that the client has named, where `''` is none. */
  service: string | undefined;
  /** After `expectService`: the name in the peer's service record, or why none came. */
  peerService: Promise<string | McTinyError> | undefined;
  #settleService: ((outcome: string | McTinyError) => void) | undefined;
  readonly #outbox: Outbox;
  readonly #unread: Bytes[] = [];
  #unreadBytes = 0;
  #takenBytes = 0;
  /** Data has come or been taken since the last control record. */
  #owesAcknowledgement = false;
  /** While the listener reads what has just come, so that one acknowledgement covers all of it. */
  #postponesAcknowledgement = false;
  #link: Link | undefined;
  #listener: EndpointListener | undefined;
  #writing: { data: Uint8Array; done: Done } | undefined;
  #ending: { closedAt: number; done: Done } | undefined;
  #dataEnd = 0;
  #acknowledged = 0;
  #pingEnd = 0;
  #sentAt = microseconds();
  #quietTicks = 0;
  /** Since a carrier was lost, until the next one delivers a record. */
  #lostTicks: number | undefined;
  #farewellTicks = 0;
  /** After `leave`: since the peer last acknowledged anything. */
  #lingerTicks: number | undefined;
  #phase: 'unconfirmed' | 'open' | 'farewell' | 'released';
  #peerClosed = false;
  #finished = false;
  #error: McTinyError | undefined;
  #imposed = false;
  readonly #news = { readable: false, draining: false, detached: false, failed: false };

  /** Takes over `state`. A server's end waits for the client's first record. */
  constructor(
    private readonly core: Core,
    readonly state: StreamState,
    private readonly owner: EndpointOwner,
  ) {
    this.#outbox = new Outbox(core.sizes.recordOverhead + core.sizes.recordData);
    this.#phase = owner.confirmed ? 'unconfirmed' : 'open';
    startTicking(this);
  }

  /** Whether `state` still holds its keys. */
  get live(): boolean {
    return this.#phase === 'unconfirmed' || this.#phase === 'open';
  }

  /** Whether it is live and has a carrier now, as far as this end can know. */
  get attached(): boolean {
    return this.live && this.#link !== undefined;
  }

  /** Both directions were closed and acknowledged, so nothing can fail any more. */
  get finished(): boolean {
    return this.#finished;
  }

  /** Why it did not end cleanly. */
  get error(): McTinyError | undefined {
    return this.#error;
  }

  /** The memory in every queue, from the listener's to the carrier's. */
  get bufferedBytes(): number {
    // The carrier queues the outbox's own records.
    const sent = Math.max(this.#outbox.bytes, this.#link?.carrier.backlog() ?? 0);
    const received = this.#unreadBytes + (this.#link?.partialBytes ?? 0);
    const chunks = this.#outbox.count + this.#unread.length;
    return sent + received + chunks * CHUNK_COST + (this.#listener?.queuedBytes?.() ?? 0);
  }

  get largestWriteBytes(): number {
    return this.#listener?.largestWriteBytes?.() ?? 0;
  }

  /** Grows as the peer acknowledges data. */
  get deliveredBytes(): number {
    return Math.min(this.#acknowledged, this.#dataEnd);
  }

  /** Grows as the application reads. */
  get takenBytes(): number {
    return this.#takenBytes;
  }

  /** Changes while a record arrives over a slow link. */
  get arrivingBytes(): number {
    return this.#link?.partialBytes ?? 0;
  }

  /** The peer has closed its direction, so a reader can still get all of it. */
  get peerClosed(): boolean {
    return this.#peerClosed;
  }

  get hasUnread(): boolean {
    return this.#unread.length > 0;
  }

  listen(listener: EndpointListener): void {
    this.#listener = listener;
    this.#notify();
  }

  /** For a stream that was opened with a service, before it is attached. */
  expectService(): void {
    this.peerService = new Promise((resolve) => (this.#settleService = resolve));
  }

  /** The first write on such a stream. A client asks for a service with it, and a server agrees. */
  nameService(name: string): void {
    this.service = name;
    this.write(padService(this.core, name), ignore);
  }

  /** Gives data, or `null` after the peer's close, or nothing yet. */
  read(): Bytes | null | undefined {
    const data = this.#unread.shift();
    if (!data) return this.#peerClosed ? null : undefined;
    this.#unreadBytes -= data.length;
    this.#takenBytes += data.length;
    if (this.live) {
      this.state.take(data.length);
      this.#owesAcknowledgement = true;
      this.#sendDueControl();
    }
    return data;
  }

  /** One at a time. `done` is called, perhaps at once, when all of `data` is sealed. */
  write(data: Uint8Array, done: Done): void {
    this.#writing = { data, done };
    this.#advance();
  }

  /** Closes this direction. `done` is called when the peer has everything. */
  end(done: Done): void {
    this.#sendControl('CLOSE');
    this.#ending = { closedAt: this.live ? this.#outbox.end : Infinity, done };
    this.#advance();
  }

  /** Asks the server for a sign of life. */
  ping(): void {
    this.#sendControl('OK');
    this.#pingEnd = this.#outbox.end;
  }

  announceDraining(): void {
    this.#sendControl('DRAINING');
  }

  /** The listener's queues have changed. */
  resized(): void {
    this.owner.resized?.();
  }

  /** Tells the peer `fault`, and the application `error`. */
  abort(fault: Fault, error: McTinyError = resetError(fault)): void {
    if (this.live) this.#imposed = true;
    this.#abort(fault, error);
    this.#advance();
  }

  /**
   * The application is gone. As a kernel does for a closed socket, this still delivers what was
   * written, on a new carrier if need be. An abort follows the data.
   */
  leave(error: McTinyError): void {
    this.#discardUnread();
    const isDelivered = this.#acknowledged >= Math.max(this.#dataEnd, this.#ending?.closedAt ?? 0);
    // After both directions have ended, it only says its goodbyes.
    if (this.live && !this.#finished) {
      if (isDelivered) {
        this.#abort('ABORTED', error);
      } else {
        this.#sendControl('ABORTED');
        this.#fail(error);
        this.#lingerTicks = 0;
      }
    }
    this.#advance();
  }

  /** Aborts, and frees every queue now, even if the stream has ended with data still unread. */
  evict(fault: Fault): void {
    const carrier = this.#link?.carrier;
    this.#abort(fault, resetError(fault));
    this.#discardUnread();
    this.#error = resetError(fault);
    this.#imposed = this.#news.failed = true;
    if (carrier && carrier.backlog() > 0) {
      carrier.discard?.();
      this.#release();
    }
    this.#advance();
  }

  /** Gives up without waiting for the peer to hear of it. */
  drop(reason: Reason): void {
    if (this.live) this.#fail(resetError(reason));
    this.#release();
    this.#advance();
  }

  hold(held: boolean): void {
    this.held = held;
    this.#link?.carrier.hold?.(held);
    this.owner.hold?.();
  }

  /** Moves to `link`, where the peer expects this end's records from `resendFrom`. */
  attach(link: Link, resendFrom: number): void {
    this.#link?.close();
    this.#link = link;
    this.#quietTicks = 0;
    this.remote = link.carrier.remote;
    this.local = link.carrier.local;
    link.listener = this;
    link.trusted = this.#phase === 'open';
    link.carrier.hold?.(this.held);
    for (const record of this.#outbox.from(resendFrom)) link.carrier.write(record);
    if (this.#phase === 'open') this.#sendControl('OK');
  }

  frame(frame: Uint8Array): void {
    if (!this.live) return;
    const record = this.state.consumeRecord(frame);
    if (record === 'DAMAGED') {
      this.#abort(record, resetError(record));
      return;
    }
    this.#lostTicks = undefined;
    if (record !== 'OK' || !this.#predatesPing()) this.#listener?.heard?.();
    if (typeof record === 'string') {
      this.#obey(record);
    } else if (this.#settleService) {
      this.state.take(record.length);
      this.#settleService(unpadService(record));
      this.#settleService = undefined;
    } else if (this.#lingerTicks === undefined) {
      this.#owesAcknowledgement = true;
      this.#unread.push(record);
      this.#unreadBytes += record.length;
      this.#news.readable = true;
    }
    if (record === 'OK' && this.#phase === 'open' && this.#owesAnswer()) this.#sendControl('OK');
    if (this.#phase !== 'unconfirmed') return;
    this.#phase = 'open';
    if (this.#link) this.#link.trusted = true;
    this.owner.confirmed?.();
  }

  idle(): void {
    // Here too, because a hidden tab's timers may run only once a minute.
    this.#keepAlive();
    this.#advance();
  }

  closed(): void {
    this.#link = undefined;
    this.#outbox.dropSpares();
    if (this.live) {
      const progressed = this.#lostTicks === undefined;
      this.#lostTicks ??= 0;
      this.#news.detached = true;
      // A peer that may be dead must not keep the process alive for a socket that is closed.
      if (this.#lingerTicks !== undefined) this.held = false;
      this.owner.detached(progressed);
    } else {
      this.#release();
    }
    this.#advance();
  }

  tick(): void {
    const link = this.#link;
    this.#outbox.dropSpares();
    link?.dropSpare();
    if (this.#phase === 'farewell') {
      if (++this.#farewellTicks >= FAREWELL_TICKS) this.#release();
    } else if (this.#lostTicks !== undefined && ++this.#lostTicks > ROAMING_TICKS) {
      this.drop('CARRIER_LOST');
    } else if (this.#lingerTicks !== undefined && ++this.#lingerTicks > LINGER_TICKS) {
      this.#release();
    } else if (link) {
      this.#quietTicks = link.heard ? 0 : this.#quietTicks + 1;
      link.heard = false;
      if (this.#quietTicks < SILENCE_TICKS) {
        // So that a sender on a slow link sees progress, and frees its memory.
        if (this.#owesAcknowledgement) this.#sendControl('OK');
        this.#keepAlive();
      } else {
        link.close();
        this.closed();
      }
    }
  }

  #obey(status: StreamStatus): void {
    this.#noteAcknowledged();
    if (status === 'CLOSE') {
      this.#peerClosed = this.#news.readable = true;
    } else if (status === 'DRAINING') {
      this.#news.draining = true;
    } else if (status === 'FINISHED') {
      this.#sendDueControl();
      this.#release();
    } else if (status !== 'OK') {
      // The answer tells a peer that lingers that its data has arrived.
      if (status === 'ABORTED') this.#sendControl(status);
      this.#fail(resetError(status));
      // As with TCP: a peer that closes and then leaves has failed only those who write to it.
      if (status === 'ABORTED' && this.#peerClosed) this.#news.failed = false;
      this.#release();
    }
  }

  /**
   * A server answers an acknowledgement unless data is on its way, which is as good a sign of life.
   * A client answers only with news, so the two never echo each other.
   */
  #owesAnswer(): boolean {
    return this.owner.confirmed ? this.#acknowledged >= this.#dataEnd : this.#owesAcknowledgement;
  }

  /** Whether the latest acknowledgement left the peer before the ping came. It may have frozen since. */
  #predatesPing(): boolean {
    const { acknowledged } = this.state.flow;
    return acknowledged >= this.#dataEnd && acknowledged < this.#pingEnd;
  }

  #noteAcknowledged(): void {
    const { acknowledged } = this.state.flow;
    if (acknowledged > this.#acknowledged && this.#lingerTicks) this.#lingerTicks = 0;
    this.#acknowledged = acknowledged;
    this.#outbox.forgetBefore(this.#acknowledged);
    if ((this.#link?.carrier.backlog() ?? 0) > MAX_BACKLOG_BYTES) {
      this.#fail(resetError('DAMAGED'));
      this.#release();
    }
  }

  #send(record: Bytes, now: number): void {
    this.#sentAt = now;
    this.#outbox.add(record);
    this.#link?.carrier.write(record);
  }

  #sendControl(status: StreamStatus): void {
    if (!this.live) return;
    const now = microseconds();
    const record = this.state.createControlRecord(status, now);
    this.#owesAcknowledgement = false;
    if (record) this.#send(record, now);
  }

  #sendDueControl(): void {
    const due = this.#phase === 'open' ? this.state.flow.due : undefined;
    if (due === 'OK' && this.#postponesAcknowledgement) return;
    if (due) this.#sendControl(due);
    if (due !== 'FINISHED') return;
    // It stays for the peer's sake, which may yet have to ask for the last acknowledgement again.
    this.#finished = true;
    this.hold(false);
  }

  #keepAlive(): void {
    if (this.#phase === 'open' && microseconds() - this.#sentAt >= KEEP_ALIVE_US) {
      this.#sendControl('OK');
    }
  }

  #sendData(writing: { data: Uint8Array }): void {
    const { core, state } = this;
    const allowance = this.owner.allowance?.() ?? Infinity;
    while (writing.data.length > 0 && this.live) {
      if (this.#dataEnd - this.#acknowledged >= allowance) {
        // So little data draws no acknowledgement by itself.
        if (this.#dataEnd === this.#outbox.end) this.#sendControl('OK');
        return;
      }
      const now = microseconds();
      const data = writing.data.subarray(0, core.sizes.recordData);
      const record = this.#outbox.room(core.sizes.recordOverhead + data.length);
      if (!state.createDataRecord(record, data, now)) {
        this.#outbox.recycle(record);
        return;
      }
      writing.data = writing.data.subarray(data.length);
      this.#send(record, now);
      this.#dataEnd = this.#outbox.end;
    }
  }

  #abort(fault: Fault, error: McTinyError): void {
    if (!this.live) return;
    this.#sendControl(fault);
    this.#fail(error);
    this.#phase = 'farewell';
    this.state.free();
    this.#outbox.clear();
    if (!this.#link || this.#finished) this.#release();
  }

  /** The peer's close goes too, since it would make the rest look whole. */
  #discardUnread(): void {
    if (this.#unread.length > 0) this.#peerClosed = false;
    this.#unread.length = this.#unreadBytes = 0;
  }

  #fail(error: McTinyError): void {
    if (this.#finished || this.#error) return;
    this.#error = error;
    this.#news.failed = true;
    this.#settleService?.(error);
  }

  #release(): void {
    if (this.#phase === 'released') return;
    this.#phase = 'released';
    stopTicking(this);
    this.state.free();
    this.#outbox.clear();
    this.#link?.close();
    this.#link = undefined;
    this.owner.released();
  }

  #advance(): void {
    if (this.#writing) this.#sendData(this.#writing);
    this.#postponesAcknowledgement = this.#news.readable && !this.#peerClosed;
    this.#sendDueControl();
    // As over TCP, a close is finished before the peer's answer to it is read.
    if (!this.#error) this.#settleEnd();
    this.#notify();
    if (this.#postponesAcknowledgement) {
      this.#postponesAcknowledgement = false;
      this.#sendDueControl();
    }
    this.#settleWrite();
    this.#settleEnd();
    this.resized();
  }

  #notify(): void {
    const [listener, news] = [this.#listener, this.#news];
    if (!listener) return;
    if (news.readable) {
      news.readable = false;
      listener.readable();
    }
    if (news.draining) {
      news.draining = false;
      listener.draining();
    }
    if (news.detached) {
      news.detached = false;
      listener.detached?.();
    }
    if (news.failed && this.#error) {
      news.failed = false;
      listener.failed(this.#error, this.#imposed);
    }
  }

  #settleWrite(): void {
    const writing = this.#writing;
    const sealed = writing?.data.length === 0;
    if (!writing || (!sealed && !this.#error)) return;
    this.#writing = undefined;
    writing.done(sealed ? undefined : this.#error);
  }

  #settleEnd(): void {
    const ending = this.#ending;
    if (!ending) return;
    // A peer that has left needs no close from here, if it had all the data.
    const left = this.#error?.reason === 'ABORTED';
    const delivered = this.#acknowledged >= (left ? this.#dataEnd : ending.closedAt);
    if (!delivered && !this.#error) return;
    this.#ending = undefined;
    ending.done(delivered ? undefined : this.#error);
  }
}
