// `mctiny` in browsers and their workers. ../index.ts has the types and their documentation.
import { createApi } from '../client/api.js';
import { browserPlatform } from './platform.js';

export { McTinyError } from '../shared/errors.js';
export { normalizeAddress } from '../transport/address.js';
export { keepClientKey } from './kept-key.js';
export const {
  connect,
  createClient,
  loadServerKey,
  generateClientKey,
  loadClientKey,
  describeSteps,
  KeyPool,
} = createApi(browserPlatform);
