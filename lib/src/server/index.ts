// `mctiny/server`: Node only.
import '../node/surroundings.js';

import { serve as start } from './serve.js';
import type { IdentityServeOptions, ServeOptions, Server } from './types.js';

export { type ErrorCode, McTinyError } from '../shared/errors.js';
export {
  type ProgramName,
  type ProgramOptions,
  programPath,
  type RunningProgram,
  startProgram,
} from '../node/programs.js';
export { publish } from './files/publish.js';
export type * from './files/types.js';
export { redisCookieKeys } from './keys/redis-sharing.js';
export {
  addIdentity,
  createIdentity,
  currentIdentity,
  exportIdentity,
  retireIdentity,
  rotateCookieKeys,
} from './keys/state-directory.js';
export { sessionOf } from './session-of.js';
export { openTicket } from './tickets.js';
export type { StreamLimits, StreamSocket, StreamStats } from '../stream/types.js';
export type * from './types.js';

// Declared here, so that users' compilers do not load the private types of serve.ts.
/** Answers exchanges and requests on a thread of its own, and rotates the cookie keys. */
export function serve(given: ServeOptions | IdentityServeOptions): Promise<Server> {
  return start(given);
}
