// What a ticket holds. Anyone who saw it in transit can present it, so it names nobody by itself.
import type { Core } from '../engine/core.js';
import { Peer } from '../engine/peer.js';
import { type Bytes, wipe } from '../shared/bytes.js';
import type { ClientInfo, OpenedTicket } from './types.js';

/** Takes ownership of `contents`. `owner` is the client that the ticket was made for. */
export function unprovenTicket(
  core: Core,
  contents: { key: Bytes; peer: Bytes },
  owner: ClientInfo | undefined,
): OpenedTicket {
  const { key } = contents;
  const peer = new Peer(core, contents.peer);
  const { mode, fingerprint, exportKey } = peer;
  const close = (): void => {
    wipe(key);
    peer.wipe();
  };
  const opened = {
    // A getter, so that logging the result does not log the key.
    get key() {
      return key;
    },
    mode,
    fingerprint,
    client: undefined as ClientInfo | undefined,
    exportKey,
    verify(proof: Uint8Array, context: Uint8Array | string): boolean {
      const valid = peer.verify(proof, context);
      if (valid) opened.client = owner;
      return valid;
    },
    close,
    [Symbol.dispose]: close,
  };
  // JSON would call the getter.
  const toJSON = (): object => ({ ...opened, key: undefined });
  return Object.defineProperty(opened, 'toJSON', { value: toJSON });
}
