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
export { exportIdentity } from './identity-text.js';
export { retireIdentity, rotateCookieKeys, type RotateOptions } from './maintenance.js';
export { redisCookieKeys } from './redis.js';
export { serve } from './serve.js';
export { addIdentity, createIdentity, openTicket } from './state.js';
export type { StreamLimits, StreamSocket, StreamStats } from '../stream/types.js';
export type * from './deployment-types.js';
export type * from './types.js';
export type { MountOptions, WebSocketLimits } from '../mount/types.js';
