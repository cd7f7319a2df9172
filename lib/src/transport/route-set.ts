// Connects one of the core's state machines to the network: its routes, and its timer.
import type { DueQueries, Query } from '../engine/handshake.js';
import { microseconds, queueMicrotask } from '../shared/clock.js';
import { abortError, type McTinyError } from '../shared/errors.js';
import type { Impairment, TransportName } from '../shared/types.js';
import { Deadline } from '../shared/waiting.js';
import { isRelay, type OpenRoutes, type Route, type RouteListener } from './route.js';

/** The exchange or the session. Times are the core's: microseconds. */
export interface Machine {
  /** Even with nothing to send, as an exchange that waits for its one-time key. */
  readonly keepsSockets?: boolean;
  next(now: number): DueQueries;
  /** It may keep `datagram` until `next`, which follows before the task ends. */
  receive(datagram: Uint8Array, route: number, now: number): void;
  fail(error: unknown): void;
}

/** Calls `wake` after `ms` where a timer would be late, as in a hidden tab. */
export type Alarm = (ms: number, wake: () => void) => void;

export interface RouteSetOptions {
  openRoutes: OpenRoutes;
  impairment: Required<Impairment>;
  alarm: Alarm | undefined;
}

const IDLE_BEFORE_REST_MS = 10_000;
const MAX_IDLE_WITH_SOCKETS = 32;

/** Oldest first. A crowd of new sessions would otherwise use up the process's descriptors. */
const idleWithSockets = new Set<RouteSet>();

/**
 * Routes join as names resolve and relays answer, so the core is told of all that could exist:
 * relays take the first numbers, one each, and UDP addresses share the rest.
 */
export class RouteSet {
  readonly relayRoutes: number;
  readonly #routes: (Route | undefined)[] = [];
  readonly #addressOf: (URL | undefined)[] = [];
  readonly #refusals = new Map<Route, McTinyError>();
  readonly #failures: unknown[] = [];
  readonly #closing = new AbortController();
  readonly #delayed = new Set<Deadline>();
  #nextUdpRoute: number;
  #opening: number;
  #machine: Machine | undefined;
  #lastQuery: Query | undefined;
  #timer: Deadline | undefined;
  #timerDue = Infinity;
  #pumpIsQueued = false;

  constructor(
    private readonly addresses: readonly URL[],
    readonly routeCount: number,
    private readonly options: RouteSetOptions,
  ) {
    this.#nextUdpRoute = addresses.filter(isRelay).length;
    this.relayRoutes = 2 ** this.#nextUdpRoute - 1;
    this.#opening = addresses.length;
  }

  open(): void {
    const listener: RouteListener = {
      receive: (route, datagram) => {
        this.#impair(() => {
          this.#deliver(route, datagram);
        });
      },
      refused: (route, error) => {
        this.#refusals.set(route, error);
        this.#failIfHopeless();
      },
    };
    const relays = this.addresses.filter(isRelay);
    for (const address of this.addresses) {
      void this.options
        .openRoutes(address, listener, this.#closing.signal)
        .then((routes) => {
          for (const route of routes) {
            const number = isRelay(address) ? relays.indexOf(address) : this.#takeUdpNumber();
            if (number >= 0) this.#addressOf[number] = address;
            this.#add(route, number);
          }
        })
        .catch((error: unknown) => void this.#failures.push(error))
        .finally(() => {
          this.#opening--;
          this.#failIfHopeless();
        });
    }
  }

  attach(machine: Machine | undefined): void {
    this.#machine = machine;
    this.#lastQuery = undefined;
    this.#setTimer(Infinity);
    this.pump();
  }

  /** Sends whatever is due. Call it after giving the machine new work. */
  pump(): void {
    this.#guard((machine) => {
      if (!this.#routes.some(Boolean)) return;
      const next = this.#sendAllDue(machine);
      // A timer that fires early costs less than setting a new one for every packet.
      if (next < this.#timerDue || next === Infinity) this.#setTimer(next);
      if (next === Infinity && !machine.keepsSockets) this.#joinIdle();
    });
  }

  /** One pump serves all that a route delivers in one go, or that a program asks in one turn. */
  pumpSoon(): void {
    if (this.#pumpIsQueued) return;
    this.#pumpIsQueued = true;
    queueMicrotask(() => {
      this.#pumpIsQueued = false;
      this.pump();
    });
  }

  transportOf(route: number): TransportName {
    return this.#routes[route]?.transport ?? 'udp';
  }

  addressOf(route: number): URL | undefined {
    return this.#addressOf[route];
  }

  peerOf(route: number): string | undefined {
    return this.#routes[route]?.peer;
  }

  /** Sentences on what went wrong with the routes, for a timeout's message. */
  problems(): string[] {
    const failures = this.#failures.map((error) => (error as Error).message);
    return [...new Set([...failures, ...this.#routes.flatMap((route) => route?.problem ?? [])])];
  }

  /** Whether there is a route that knows of nothing wrong. */
  get mayBeSound(): boolean {
    return this.#opening > 0 || this.#routes.some((route) => route && !route.problem);
  }

  close(): void {
    this.#closing.abort();
    this.#machine = undefined;
    this.#timer?.cancel();
    for (const timer of this.#delayed) timer.cancel();
    this.#rest();
  }

  /** Leaves one number for each address still opening, so that no name can take them all. */
  #takeUdpNumber(): number {
    return this.#nextUdpRoute + this.#opening <= this.routeCount ? this.#nextUdpRoute++ : -1;
  }

  #add(route: Route, number: number): void {
    if (number < 0 || this.#closing.signal.aborted) {
      route.rest();
      return;
    }
    this.#routes[number] = route;
    // A latecomer joins the race that is under way.
    if (this.#lastQuery) this.#transmit(this.#lastQuery, route, number);
    this.pump();
  }

  #failIfHopeless(): void {
    const hopeful = this.#routes.some((route) => route && !this.#refusals.has(route));
    if (hopeful || this.#opening > 0) return;
    const [error = this.#failures[0] ?? abortError(this.#closing.signal)] = this.#refusals.values();
    this.#refusals.clear();
    this.#machine?.fail(error);
  }

  /** Gives the deadline. One that passed while a batch was being encrypted needs no timer. */
  #sendAllDue(machine: Machine): number {
    for (;;) {
      const { queries, deadline } = machine.next(microseconds());
      for (const query of queries) this.#send(query);
      if (queries.length === 0 || deadline > microseconds()) return deadline;
    }
  }

  #send(query: Query): void {
    this.#lastQuery = query;
    this.#routes.forEach((route, number) => {
      if (!route) return;
      if (query.renewPorts) route.renew();
      this.#transmit(query, route, number);
    });
  }

  #transmit({ datagram, routes }: Query, route: Route, number: number): void {
    if ((routes >> number) & 1) {
      this.#impair(() => {
        route.send(datagram);
      });
    }
  }

  #deliver(route: Route, datagram: Uint8Array): void {
    const number = this.#routes.indexOf(route);
    if (number < 0) return;
    this.#refusals.delete(route);
    this.#guard((machine) => {
      machine.receive(datagram, number, microseconds());
    });
    this.pumpSoon();
  }

  #impair(carry: () => void): void {
    const { delayMs, loss } = this.options.impairment;
    if (loss > 0 && Math.random() < loss) return;
    if (delayMs === 0) {
      carry();
      return;
    }
    const timer = this.#after(delayMs / 2, () => {
      this.#delayed.delete(timer);
      carry();
    });
    this.#delayed.add(timer);
  }

  /** These run from sockets and timers, where an exception would end the process. */
  #guard(action: (machine: Machine) => void): void {
    try {
      if (this.#machine) action(this.#machine);
    } catch (error) {
      this.#machine?.fail(error);
    }
  }

  #setTimer(due: number): void {
    this.#timer?.cancel();
    this.#timerDue = due;
    idleWithSockets.delete(this);
    if (due === Infinity) {
      // An idle session must not keep Node running.
      this.#timer = new Deadline(IDLE_BEFORE_REST_MS, this.#rest.bind(this)).hold(false);
      return;
    }
    this.#timer = this.#after((due - microseconds()) / 1000, () => {
      this.#timerDue = Infinity;
      this.pump();
    });
  }

  #after(ms: number, action: () => void): Deadline {
    const deadline = new Deadline(ms, action);
    this.options.alarm?.(Math.ceil(ms), () => {
      deadline.expire();
    });
    return deadline;
  }

  /** A relay's connection is costly to replace, so one that is in use does not count. */
  #joinIdle(): void {
    if (this.relayRoutes !== 0 && this.#lastQuery) return;
    idleWithSockets.add(this);
    const [oldest] = idleWithSockets;
    if (oldest && idleWithSockets.size > MAX_IDLE_WITH_SOCKETS) oldest.#rest();
  }

  #rest(): void {
    idleWithSockets.delete(this);
    for (const route of this.#routes) route?.rest();
  }
}
