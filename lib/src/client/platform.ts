// What differs between Node and browsers, and the ways to a server that follow from it.
import type { Core } from '../engine/core.js';
import type { FetchPlatform } from '../fetch/fetch.js';
import type { CheckUrl } from '../fetch/urls.js';
import type { FilePlatform } from '../files/download.js';
import { invalidArgument } from '../shared/errors.js';
import type { EngineName } from '../shared/types.js';
import type { StreamRoute } from '../stream/opener.js';
import type { StreamSocket } from '../stream/types.js';
import { proxyInPage, type ProxySetting } from '../transport/proxy-setting.js';
import { dialRelayCarrier, type RelayOptions } from '../transport/relay-dialer.js';
import { RelayRoute } from '../transport/relay-route.js';
import {
  type DialCarrier,
  isRelay,
  nameOf,
  type OpenRoutes,
  type Route,
  type RouteListener,
} from '../transport/route.js';
import { type Alarm, RouteSet } from '../transport/route-set.js';
import type { OrderKey } from './one-time-keys.js';
import type { KeyStore } from './server-key.js';
import type { ConnectSettings } from './settings.js';
import type { Client } from './types.js';

export interface Platform extends FetchPlatform, FilePlatform {
  keyStore: KeyStore;
  loadCore(engine?: EngineName): Promise<Core>;
  orderKey: OrderKey;
  /** A hint that an exchange is likely soon. */
  expectExchange?(): void;
  createWebSocket: RelayOptions['createWebSocket'];
  /** A browser applies its own. */
  proxyFor?: (url: URL, setting: ProxySetting) => URL | undefined;
  alarm?: Alarm;
  /** Only Node can reach a server without a relay. */
  sockets?: {
    openRoutes(core: Core, address: URL, listener: RouteListener, joins: boolean): Promise<Route[]>;
    dial: DialCarrier;
    Socket: StreamRoute['Socket'];
    Agent: new (open: () => Promise<StreamSocket>, checkUrl: CheckUrl) => Client['agent'];
  };
}

/** The ways to one server: routes for datagrams, and carriers for streams. */
export interface Network {
  routes: RouteSet;
  streams: Omit<StreamRoute, 'core' | 'source'>;
}

/** Routes that are `forFiles` may lend a run of replies as one datagram, unless they must impair each. */
export function networkOf(
  platform: Platform,
  core: Core,
  settings: ConnectSettings,
  forFiles = false,
): Network {
  const { sockets, createWebSocket, alarm } = platform;
  const { addresses, impairment, certificateHashes, relayTransport: only } = settings;
  const WebTransport = settings.WebTransport ?? globalThis.WebTransport;
  if (settings.proxy && !platform.proxyFor) throw proxyInPage();
  const proxyFor = (url: URL): URL | undefined => platform.proxyFor?.(url, settings.proxy);
  const relay = { WebTransport, createWebSocket, proxyFor, certificateHashes, only };

  const joins = forFiles && impairment.loss === 0 && impairment.delayMs === 0;
  const openRoutes: OpenRoutes = async (address, listener, signal) => {
    if (isRelay(address)) return RelayRoute.open(address, relay, listener, signal);
    if (sockets) return sockets.openRoutes(core, address, listener, joins);
    throw invalidArgument(`A browser cannot reach ${nameOf(address)}. Give the URL of a relay.`);
  };
  return {
    routes: new RouteSet(addresses, core.sizes.routes, { openRoutes, impairment, alarm }),
    streams: {
      addresses: sockets ? addresses : addresses.filter(isRelay),
      dial: (address, signal) =>
        sockets && !isRelay(address)
          ? sockets.dial(address, signal)
          : dialRelayCarrier(address, relay, signal),
      Socket: sockets?.Socket,
    },
  };
}
