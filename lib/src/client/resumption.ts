// Makes a session from the bytes that another one saved.
import type { Core } from '../engine/core.js';
import {
  type SessionDates,
  sessionKeyAndTicket,
  sessionResume,
} from '../engine/operations/session.js';
import { type Bytes, wipe } from '../shared/bytes.js';
import { isRelay, type OpenRoutes } from '../transport/route.js';
import { Channel } from '../transport/route-set.js';
import { Contact } from './contact.js';
import type { Established } from './exchange.js';
import { type Plan, serverNameOf } from './plan.js';
import { Requests } from './requests.js';
import type { Stats } from './types.js';
import { HelloWitness } from './witness.js';

export interface ResumptionInputs {
  plan: Plan;
  /** It is wiped, whatever happens, and so is `clientKey`. */
  saved: Bytes;
  serverFingerprint: Bytes;
  /** A copy of a `struct mctiny_client_key`, or empty. */
  clientKey: Bytes;
}

export type Resumed = Established & { dates: SessionDates };

/** Nothing if the bytes are damaged, or belong to another server, client or mode. */
export function runResumption(
  core: Core,
  { plan, saved, ...ends }: ResumptionInputs,
  openRoutes: OpenRoutes,
): Resumed | undefined {
  const addresses = plan.addresses.map((each) => new URL(each));
  const channel = new Channel(addresses, core.sizes.routes, plan.impairment);
  const { routeCount, relayRoutes } = channel;
  const session = core.engine.allocate(core.sizes.session);
  const options = { ...ends, mode: plan.mode, routeCount, relayRoutes };
  const dates = core.withSeed((seed) => sessionResume(core, session, saved, { ...options, seed }));
  wipe(saved, ends.clientKey);
  if (!dates) {
    session.free();
    return undefined;
  }
  const stats: Stats = {
    packetsSent: 0,
    packetsReceived: 0,
    bytesSent: 0,
    bytesReceived: 0,
    retransmissions: 0,
    keygenMs: 0,
    exchangeMs: 0,
    totalMs: 0,
    engine: core.engine.name,
    transport: addresses.every(isRelay) ? (plan.relayTransport ?? 'websocket') : 'udp',
  };
  const [witness, contact] = [new HelloWitness(), new Contact(dates.started)];
  const requester = new Requests(core, session, channel, serverNameOf(plan), witness, contact);
  channel.open(openRoutes);
  return { outcome: { ...sessionKeyAndTicket(core, session), stats }, requester, dates };
}
