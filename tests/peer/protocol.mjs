// Both roles of mctiny6960119 as plain functions over datagrams. See docs/protocol.md.
import { randomBytes } from 'node:crypto';
import * as kem from './mceliece.mjs';
import { hash, open, seal } from './secretbox.mjs';

export const QUERY_BYTES = [810, 1226, 1185, 315];
export const REPLY_BYTES = [121, 140, 133, 315];
const [BLOCK_ROWS, BLOCK_ROW_BYTES, COLUMNS, PIECES, BLOCKS_PER_PIECE, PIECE_BITS] = [
  13, 85, 8, 17, 56, 91,
];

const join = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part)));
const range = (n) => Array.from({ length: n }, (_, i) => i);
const nonceOf = (packet) => packet.subarray(-24);
const tagged = (nonce, a, b) => join(nonce.subarray(0, 22), [a, b]);
const blockTag = (block) => [2 * Math.floor(block / COLUMNS), 64 + (block % COLUMNS)];

/** Reads a packet's last two bytes as { phase, index }; null if they name no step. */
export function stepOf(packet) {
  const [row, kind] = [packet.at(-2) >> 1, packet.at(-1)];
  if (kind === 0 && row === 0) return { phase: 0, index: 0 };
  if (kind >= 64 && kind < 64 + COLUMNS && row < 119)
    return { phase: 1, index: row * COLUMNS + kind - 64 };
  if (kind === 96 && row < PIECES) return { phase: 2, index: row };
  return kind === 255 && row === 127 ? { phase: 3, index: 0 } : null;
}

export class Client {
  /** Verified reply payloads, by phase and index. */
  results = [[], [], [], []];

  constructor(serverKeyFile, keyPair = kem.generateKeyPair()) {
    const serverKey = serverKeyFile.subarray(0, kem.ROWS * kem.ROW_BYTES);
    if (serverKey.length !== kem.ROWS * kem.ROW_BYTES)
      throw new Error('the server key is too short');
    const { ciphertext, key } = kem.encapsulate(serverKey);
    const nonce = tagged(randomBytes(22), 0, 0);
    this.keyPair = keyPair;
    this.transportKey = key;
    this.hello = join(seal(Buffer.alloc(512), nonce, key), hash(serverKey), ciphertext, nonce);
  }

  /** The steps that can be sent now and have no reply yet. */
  pending() {
    const missing = (phase, count) =>
      range(count)
        .filter((index) => !this.results[phase][index])
        .map((index) => ({ phase, index }));
    return (
      [
        missing(0, 1),
        missing(1, PIECES * BLOCKS_PER_PIECE),
        missing(2, PIECES),
        missing(3, 1),
      ].find((steps) => steps.length) ?? []
    );
  }

  query({ phase, index }) {
    if (phase === 0) return this.hello;
    const nonce = tagged(this.nonce, ...[blockTag(index), [2 * index, 96], [254, 255]][phase - 1]);
    return join(seal(this.#payload(phase, index), nonce, this.transportKey), this.cookie, nonce);
  }

  #payload(phase, index) {
    if (phase === 2)
      return join(
        ...this.results[1].slice(index * BLOCKS_PER_PIECE, (index + 1) * BLOCKS_PER_PIECE),
      );
    if (phase === 3) {
      const syndrome = Buffer.alloc(kem.SYNDROME_BYTES);
      for (const i of range(kem.ROWS)) {
        kem.flip(syndrome, i, kem.bit(this.results[2][Math.floor(i / PIECE_BITS)], i % PIECE_BITS));
      }
      return syndrome;
    }
    const block = Buffer.alloc(BLOCK_ROWS * BLOCK_ROW_BYTES);
    for (const i of range(BLOCK_ROWS)) {
      const start = (Math.floor(index / COLUMNS) * BLOCK_ROWS + i) * kem.ROW_BYTES;
      const row = this.keyPair.publicKey.subarray(start, start + kem.ROW_BYTES);
      row
        .subarray((index % COLUMNS) * BLOCK_ROW_BYTES)
        .copy(block, i * BLOCK_ROW_BYTES, 0, BLOCK_ROW_BYTES);
    }
    return block;
  }

  /** Takes a datagram; returns its step if it is a new, authentic reply, else null. */
  receive(packet) {
    const step = stepOf(packet);
    if (!step || !(packet.at(-2) & 1) || packet.length !== REPLY_BYTES[step.phase]) return null;
    const plain = open(packet.subarray(0, -24), nonceOf(packet), this.transportKey);
    if (!plain || this.results[step.phase][step.index]) return null;
    if (step.phase === 0) this.nonce = nonceOf(packet);
    if (step.phase === 3) {
      this.sessionKey = kem.decapsulate(plain.subarray(49), this.keyPair.secretKey);
      this.ticket = join(plain.subarray(0, 49), nonceOf(packet).subarray(0, 22));
    } else {
      this.cookie = plain.subarray(0, 81);
    }
    this.results[step.phase][step.index] = plain.subarray(81);
    return step;
  }
}

/** A server with one identity and one cookie key. */
export class Server {
  #cookieKey = randomBytes(32);
  #cookieId = randomBytes(1);
  #errors = new Map();

  constructor(keyPair = kem.generateKeyPair()) {
    this.keyPair = keyPair;
    this.keyHash = hash(keyPair.publicKey);
  }

  #bake = (plain, nonce, key) => join(seal(plain, nonce, key), this.#cookieId);
  #taste = (cookie, nonce, key) =>
    cookie.at(-1) === this.#cookieId[0] && open(cookie.subarray(0, -1), nonce, key);

  /** Returns { reply, sessionKey? }, or null to stay silent. */
  answer(packet) {
    const step = stepOf(packet);
    if (!step || packet.at(-2) & 1 || packet.length !== QUERY_BYTES[step.phase]) return null;
    const fresh = tagged(randomBytes(22), packet.at(-2) + 1, packet.at(-1));
    return step.phase === 0 ? this.#greet(packet, fresh) : this.#continue(packet, step, fresh);
  }

  #greet(packet, fresh) {
    if (!packet.subarray(528, 560).equals(this.keyHash)) return null;
    const key = kem.decapsulate(packet.subarray(560, 786), this.keyPair.secretKey);
    if (!key || !open(packet.subarray(0, 528), nonceOf(packet), key)) return null;
    const cookie = this.#bake(join(key, randomBytes(32)), fresh, hash(this.#cookieKey));
    return { reply: join(seal(cookie, fresh, key), fresh) };
  }

  #continue(packet, { phase, index }, fresh) {
    const [nonce, cookie] = [nonceOf(packet), packet.subarray(-105, -24)];
    const secrets = this.#taste(cookie, tagged(nonce, 1, 0), hash(this.#cookieKey));
    const key = secrets && secrets.subarray(0, 32);
    const payload = key && open(packet.subarray(0, -105), nonce, key);
    if (!payload) return null;

    const e = this.#errorVector(secrets.subarray(32));
    const blockKey = hash(this.#cookieKey, key);
    const blockNonce = (block) => tagged(nonce, blockTag(block)[0] + 1, blockTag(block)[1]);
    const reply = (...parts) => join(seal(join(...parts), fresh, key), fresh);

    if (phase === 1) {
      const part = kem.sliceBits(
        e,
        kem.ROWS + (index % COLUMNS) * 8 * BLOCK_ROW_BYTES,
        8 * BLOCK_ROW_BYTES,
      );
      const sum = Buffer.alloc(2);
      for (const i of range(BLOCK_ROWS))
        kem.flip(sum, i, kem.parity(payload.subarray(i * BLOCK_ROW_BYTES), part));
      return { reply: reply(cookie, this.#bake(sum, blockNonce(index), blockKey)) };
    }
    if (phase === 2) {
      const piece = kem.sliceBits(e, index * PIECE_BITS, PIECE_BITS);
      for (const b of range(BLOCKS_PER_PIECE)) {
        const sum = this.#taste(
          payload.subarray(19 * b, 19 * (b + 1)),
          blockNonce(index * BLOCKS_PER_PIECE + b),
          blockKey,
        );
        if (!sum) return null;
        for (const i of range(BLOCK_ROWS))
          kem.flip(piece, Math.floor(b / COLUMNS) * BLOCK_ROWS + i, kem.bit(sum, i));
      }
      return { reply: reply(cookie, piece) };
    }
    const { ciphertext, key: sessionKey } = kem.confirm(e, payload);
    return {
      reply: reply(this.#bake(sessionKey, fresh, hash(this.#cookieKey)), ciphertext),
      sessionKey,
    };
  }

  // Remembered only because JavaScript is slow at it; the cookie alone determines the vector.
  #errorVector(seed) {
    const name = seed.toString('hex');
    if (this.#errors.size > 64) this.#errors.clear();
    if (!this.#errors.has(name)) this.#errors.set(name, kem.errorVector(seed));
    return this.#errors.get(name);
  }
}
