// A stream's frames, written from docs/streams.md with none of the core's code or libsodium's.
import { createCipheriv, createHash } from 'node:crypto';
import { ml_kem768_x25519 as xwing } from '@noble/post-quantum/hybrid.js';
import { open, poly1305, seal } from '../peer/secretbox.mjs';
import { concat, fields, labelled } from '../support/specification.mjs';

export const STATUS = {
  ok: 0,
  close: 1,
  finished: 3,
  damaged: 12,
  version: 13,
  ticket: 14,
  forbidden: 22,
};
export const [CONTROL, REKEY] = [1, 2];

const derive = (label, layout, ...parts) => {
  const outputLength = Object.values(layout).reduce((sum, length) => sum + length);
  const hash = createHash('shake256', { outputLength });
  return fields(hash.update(concat(`mctiny1 ${label}\0`, ...parts)).digest(), layout);
};

function integer(value, length = 8) {
  const bytes = Buffer.alloc(8);
  bytes.writeBigUInt64LE(BigInt(value));
  return bytes.subarray(0, length);
}

const header = (type, length) => concat([type], integer(length, 3));
export const frame = (type, ...body) => concat(header(type, concat(...body).length), ...body);

const chacha = (key, nonce, block, bytes) =>
  createCipheriv('chacha20', key, concat(integer(block, 4), nonce)).update(bytes);

/** HChaCha20 of 16 zeros: a ChaCha20 block's first and last rows, without the input added. */
function subkey(key) {
  const block = chacha(key, Buffer.alloc(12), 0, Buffer.alloc(64));
  const constants = Buffer.from('expand 32-byte k');
  for (let at = 0; at < 16; at += 4)
    block.writeUInt32LE((block.readUInt32LE(at) - constants.readUInt32LE(at)) >>> 0, at);
  return concat(block.subarray(0, 16), block.subarray(48));
}

/** libsodium's secretstream, with a header of zeros. */
export class Secretstream {
  constructor(key) {
    Object.assign(this, { key: subkey(key), counter: 1, inner: Buffer.alloc(8) });
  }

  seal(tag, message) {
    const associated = header(8, message.length + 17);
    const [encryptedTag] = this.#crypt(1, Buffer.of(tag));
    const ciphertext = this.#crypt(2, message);
    return concat(
      associated,
      [encryptedTag],
      ciphertext,
      this.#finish(tag, associated, ciphertext),
    );
  }

  /** Gives nothing if the record is not authentic. */
  open(record) {
    const [tag] = this.#crypt(1, record.subarray(4, 5));
    const ciphertext = record.subarray(5, -16);
    const message = this.#crypt(2, ciphertext);
    const mac = this.#finish(tag, record.subarray(0, 4), ciphertext);
    return mac.equals(record.subarray(-16)) ? { tag, message } : undefined;
  }

  #crypt(block, bytes) {
    return chacha(this.key, concat(integer(this.counter, 4), this.inner), block, bytes);
  }

  #finish(tag, associated, ciphertext) {
    const authenticated = concat(
      associated,
      Buffer.alloc(-associated.length & 15),
      this.#crypt(1, concat([tag], Buffer.alloc(63))),
      ciphertext,
      // As libsodium pads it, which is not to a multiple of 16.
      Buffer.alloc(ciphertext.length & 15),
      integer(associated.length),
      integer(64 + ciphertext.length),
    );
    const mac = poly1305(authenticated, this.#crypt(0, Buffer.alloc(32)));
    this.inner = this.inner.map((byte, i) => byte ^ mac[i]);
    this.counter++;
    if (tag & REKEY) {
      const next = fields(this.#crypt(0, concat(this.key, this.inner)), { key: 32, inner: 8 });
      Object.assign(this, next, { counter: 1 });
    }
    return mac;
  }
}

export const control = (status, received = 0, consumed = 0) =>
  concat([status], integer(received), integer(consumed));

export const service = (name) => Buffer.concat([Buffer.from(name, 'latin1')], 64);

const KEYS = { acceptanceKey: 32, clientKey: 32, serverKey: 32, attachmentKey: 32, id: 16 };

export function makeOpening(requestKey, ticket, seed, version = 1) {
  const { publicKey, secretKey } = xwing.keygen(Uint8Array.from(seed));
  const start = concat(header(1, 1 + 1216 + ticket.length + 32), [version], publicKey, ticket);
  const { mac, chain } = derive('stream opening', { mac: 32, chain: 32 }, requestKey, start);

  function openAcceptance(acceptance) {
    const ciphertext = acceptance.subarray(4, 1124);
    const secret = Buffer.from(xwing.decapsulate(ciphertext, secretKey));
    const keys = derive('stream keys', KEYS, chain, secret, ciphertext);
    const verdict = open(acceptance.subarray(1124), Buffer.alloc(24), keys.acceptanceKey);
    return { secret, ...keys, status: verdict[0], nextTicket: verdict.subarray(1) };
  }

  function makeAcceptance(coins, nextTicket) {
    const { cipherText, sharedSecret } = xwing.encapsulate(publicKey, Uint8Array.from(coins));
    const { acceptanceKey } = derive('stream keys', KEYS, chain, sharedSecret, cipherText);
    return frame(2, cipherText, seal(concat([0], nextTicket), Buffer.alloc(24), acceptanceKey));
  }
  return { opening: concat(start, mac), mac, chain, openAcceptance, makeAcceptance };
}

export function position(kind, attachmentKey, challenge, attempt, received) {
  const counts = [integer(attempt), integer(received)];
  const proof = labelled(`stream ${kind}`, attachmentKey, challenge, ...counts);
  return frame({ claim: 6, grant: 7 }[kind], ...counts, proof);
}
