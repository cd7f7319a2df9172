// `mctiny/server`: Node only.
import '../node/surroundings.js';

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
export { serve } from './serve.js';
export { sessionOf } from './session-of.js';
export { openTicket } from './tickets.js';
export type { StreamLimits, StreamSocket, StreamStats } from '../stream/types.js';
export type * from './types.js';
