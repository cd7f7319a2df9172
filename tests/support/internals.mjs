// The tests' only door to the library's private modules. The linter keeps the others shut.
export { serveDemoPage } from '../../dist/node/cli/demo-page.js';
export { generateOneTimeKey, OneTimeKeyPool } from '../../dist/node/client/one-time-keys.js';
export { ownName } from '../../dist/node/cli/destination.js';
export { LoadedKey } from '../../dist/node/client/server-key.js';
export { Core, MODES } from '../../dist/node/engine/core.js';
export { Handshake } from '../../dist/node/engine/handshake.js';
export {
  decapsulate,
  generateClientKey,
  generateKeyPair,
  readClientKey,
  writeClientKey,
} from '../../dist/node/engine/keys.js';
export { ReaderState } from '../../dist/node/engine/reader.js';
export { SessionState } from '../../dist/node/engine/session.js';
export {
  consumeChallenge,
  consumeOpening,
  createChallenge,
  createRefusal,
  StreamState,
} from '../../dist/node/engine/stream.js';
export { Peer } from '../../dist/node/engine/keys.js';
export { REFUSALS, Service } from '../../dist/node/engine/service.js';
export { StateDirectory } from '../../dist/node/engine/state-directory.js';
export { loadCore, loadWasmEngine } from '../../dist/node/node/engines.js';
export { proxyFor } from '../../dist/node/node/proxy.js';
export { Authoriser, sharedAuthoriser } from '../../dist/node/server/authoriser.js';
export { readIdentities } from '../../dist/node/server/keys/identity-text.js';
export { KeyWatch } from '../../dist/node/server/keys/key-watch.js';
export { startNativeLoop } from '../../dist/node/server/loop.js';
export { AnswerCache } from '../../dist/node/server/run-once.js';
export { startWasmLoop } from '../../dist/node/server/wasm-loop.js';
export { UdpListener } from '../../dist/node/server/wasm-sockets.js';
export { Rpc } from '../../dist/node/shared/rpc.js';
export { tickAll } from '../../dist/node/shared/clock.js';
export { dialRelayCarrier } from '../../dist/node/transport/relay-dialer.js';
export { pipeInBulk, SOCKET_OPTIONS } from '../../dist/node/tunnel/bulk.js';
export { paintPicture } from '../../dist/node/demo/picture.js';
export { MESSAGE } from '../../dist/node/demo/terms.js';
