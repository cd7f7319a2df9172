import { optionsOf } from '../shared/arguments.js';
import type { CloseOptions } from './deployment-types.js';
import type { RotateOptions } from './maintenance.js';
import type {
  EngineOption,
  IdentityOptions,
  IdentityServeOptions,
  OpenTicketOptions,
  ServeOptions,
} from './types.js';

type AnyServeOptions = Partial<Record<keyof ServeOptions | keyof IdentityServeOptions, unknown>>;

export const serveOptions = optionsOf<AnyServeOptions>()(
  'stateDir',
  'identity',
  'cookieKeys',
  'engine',
  'host',
  'port',
  'udp',
  'requireHybrid',
  'clients',
  'onRequest',
  'replayable',
  'onStream',
  'onError',
  'maxPendingRequests',
  'maxRememberedRequests',
  'handlerTimeoutMs',
  'maxStreams',
  'maxStreamsPerClient',
  'maxPendingStreams',
  'maxBufferedBytes',
  'httpServer',
  'path',
  'origins',
  'trustedProxies',
  'publicKeys',
  'webSocketLimits',
);
export const ticketOptions = optionsOf<OpenTicketOptions>()('requireHybrid', 'clients', 'engine');
export const rotateOptions = optionsOf<RotateOptions>()('reseed', 'cookieKeys', 'engine');
export const identityOptions = optionsOf<IdentityOptions>()('cookieKeys', 'engine');
export const closeOptions = optionsOf<CloseOptions>()('drainMs');
export const engineOption = optionsOf<EngineOption>()('engine');
