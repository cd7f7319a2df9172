// Hybrid mode, cookies, tickets and requests, written from docs/protocol.md with none of the core's code.
import {
  createCipheriv,
  createHash,
  createPrivateKey,
  createPublicKey,
  diffieHellman,
} from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ml_kem768 } from '@noble/post-quantum/ml-kem.js';
import { confirm, flip, N, T } from '../peer/mceliece.mjs';
import { hash, open, seal } from '../peer/secretbox.mjs';
import { storedKeys } from './state-directory.mjs';

export const STEPS = {
  hello: 0,
  final: 970,
  firstHalf: 971,
  secondHalf: 972,
  oneTime: 973,
  static: 974,
};
export const MCELIECE_PUBLIC_BYTES = 1_047_319;
export const MCELIECE_SECRET_BYTES = 13_908;

export const concat = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part)));
const label = (text) => Buffer.from(`mctiny1 ${text}\0`);
const shake = (length, ...parts) =>
  createHash('shake256', { outputLength: length })
    .update(concat(...parts))
    .digest();
export const labelled = (text, ...parts) => hash(label(text), ...parts);
export const labelledOfLength = (length, text, ...parts) => shake(length, label(text), ...parts);

/** Cuts `bytes` into named fields of the given lengths. */
export function fields(bytes, layout) {
  let at = 0;
  return Object.fromEntries(
    Object.entries(layout).map(([name, length]) => [name, bytes.subarray(at, (at += length))]),
  );
}

export function stream(key, length) {
  const counterAndNonce = concat([0, 0, 0, 0], 'LibsodiumDRG');
  return createCipheriv('chacha20', key, counterAndNonce).update(Buffer.alloc(length));
}

const x25519Key = (secret) =>
  createPrivateKey({
    key: concat(Buffer.from('302e020100300506032b656e04220420', 'hex'), secret),
    format: 'der',
    type: 'pkcs8',
  });

export const x25519Share = (secret) =>
  Buffer.from(x25519Key(secret).export({ format: 'jwk' }).x, 'base64url');

export function x25519(secret, share) {
  const publicKey = createPublicKey({
    key: { kty: 'OKP', crv: 'X25519', x: share.toString('base64url') },
    format: 'jwk',
  });
  return diffieHellman({ privateKey: x25519Key(secret), publicKey });
}

export function errorVector(seed) {
  const words = stream(seed, 8 * T);
  const at = Array.from(
    { length: T },
    (_, i) => i + Number((words.readBigUInt64LE(8 * i) * BigInt(N - i)) >> 64n),
  );
  for (let i = T - 2; i >= 0; i--) if (at.includes(at[i], i + 1)) at[i] = i;
  const e = Buffer.alloc(N / 8);
  for (const position of at) flip(e, position);
  return e;
}

// The transport encryption of every packet after the hello.
export const nonceOf = (packet) => packet.subarray(-24);
export const openQuery = (packet, S) => open(packet.subarray(0, -105), nonceOf(packet), S);
export const openReply = (packet, S) => open(packet.subarray(0, -24), nonceOf(packet), S);
export const resealQuery = (packet, payload, S) =>
  concat(seal(payload, nonceOf(packet), S), packet.subarray(-105));
export const resealReply = (packet, payload, S) =>
  concat(seal(payload, nonceOf(packet), S), nonceOf(packet));

export const FINAL_QUERY = {
  version: 1,
  syndrome: 194,
  oneTimeCookie: 121,
  staticCookie: 121,
  share: 32,
};
export const FINAL_REPLY = {
  errorHash: 32,
  share: 32,
  ticket: 138,
  requestTicket: 138,
  confirmation: 32,
};
export const SECRET_FILE = {
  mceliece: MCELIECE_SECRET_BYTES,
  magic: 8,
  version: 1,
  mlkemSeed: 64,
  x25519: 32,
  fingerprint: 32,
};

/** The stored key in the slot that a cookie names. */
export const cookieKeyFor = (stateDir, cookie) =>
  storedKeys(stateDir)
    .find(({ index }) => index % 8 === (cookie.at(-1) & 7))
    .key.subarray(0, 32);

/** What a request ticket holds in place of the server's fingerprint. */
export const withBirth = (fingerprint, minute) =>
  concat(fingerprint.subarray(0, 28), new Uint8Array(Uint32Array.of(minute).buffer));

export function secretFilePath({ stateDir, publicFile }) {
  return join(
    stateDir,
    'secret/long-term-keys',
    hash(publicFile.subarray(0, MCELIECE_PUBLIC_BYTES)).toString('hex'),
  );
}

/** What the server recovers from any query after the hello. */
export function openSessionCookie(stateDir, query) {
  const cookie = query.subarray(-105, -24);
  const nonceBase = nonceOf(query).subarray(0, 22);
  const key = labelled('session cookie', cookieKeyFor(stateDir, cookie));
  const { S, E } = fields(open(cookie.subarray(0, -1), concat(nonceBase, [1, 0]), key), {
    S: 32,
    E: 32,
  });
  return { S, E, nonceBase, seeds: fields(stream(E, 128), { error: 32, x25519: 32, mlkem: 64 }) };
}

export function openTicket(stateDir, ticket, kind) {
  const { nonce, box } = fields(Buffer.from(ticket), { type: 1, nonce: 24, box: 112 });
  const contents = open(box, nonce, labelled(kind, cookieKeyFor(stateDir, ticket)));
  return fields(contents, { key: 32, exporter: 32, fingerprint: 32 });
}

export const mlkemDigest = (publicKey, ciphertext) =>
  labelled('ml-kem digest', publicKey, ciphertext);

function decapsulate(seed, ciphertext) {
  const { publicKey, secretKey } = ml_kem768.keygen(Uint8Array.from(seed));
  return [
    Buffer.from(ml_kem768.decapsulate(ciphertext, secretKey)),
    mlkemDigest(publicKey, ciphertext),
  ];
}

/** The inputs of the master key, in order, from the server's secrets and the queries by step. */
export function masterInputs(world, queries) {
  const { S, nonceBase, seeds } = openSessionCookie(world.stateDir, queries[STEPS.final]);
  const identity = fields(readFileSync(secretFilePath(world)), SECRET_FILE);
  const final = fields(openQuery(queries[STEPS.final], S), FINAL_QUERY);
  const mceliece = confirm(errorVector(seeds.error), final.syndrome);
  const [mlkemStatic, staticDigest] = decapsulate(
    identity.mlkemSeed,
    openQuery(queries[STEPS.static], S).subarray(16),
  );
  const [mlkemOneTime, oneTimeDigest] = decapsulate(
    seeds.mlkem,
    openQuery(queries[STEPS.oneTime], S),
  );
  return {
    version: Buffer.of(1),
    S,
    Z: mceliece.key,
    mlkemStatic,
    staticDigest,
    mlkemOneTime,
    oneTimeDigest,
    x25519Static: x25519(identity.x25519, final.share),
    x25519OneTime: x25519(seeds.x25519, final.share),
    fingerprint: hash(world.publicFile),
    N: nonceBase,
    ciphertext: mceliece.ciphertext,
    clientShare: final.share,
    serverShare: x25519Share(seeds.x25519),
  };
}

export const hybridKeys = (inputs, tickets) =>
  keysOfMaster(labelled('hybrid master', ...Object.values(inputs)), tickets);

export function keysOfMaster(master, { ticket, requestTicket }) {
  return {
    master,
    key: labelled('session key', master),
    exporter: labelled('exporter', master),
    requestKey: labelled('request key', master),
    confirmation: labelled(
      'confirmation',
      labelled('confirmation key', master),
      ticket,
      requestTicket,
    ),
  };
}

export function exportKey(exporter, text, length) {
  const encodedLength = Buffer.alloc(4);
  encodedLength.writeUInt32LE(length);
  return shake(length, label('export'), exporter, encodedLength, text);
}

export const ratchet = (requestKey) => labelled('ratchet', requestKey);

function requestKeys(requestKey, ticket, nonce) {
  return fields(shake(64, label('request'), requestKey, ticket, nonce), { query: 32, answer: 32 });
}

/** The keys of an anonymous request, look-up or read, if it was made with that request key. */
export function keysOfRequest(requestKey, packet) {
  const [box, ticket] = [packet.subarray(0, -162), packet.subarray(-162, -24)];
  const keys = requestKeys(requestKey, ticket, nonceOf(packet));
  return open(box, nonceOf(packet), keys.query) && keys;
}

/** Builds a request, and returns it with a function that opens its answer. */
export function makeRequest(requestKey, ticket, nonceBase, payload) {
  const nonce = concat(nonceBase, [0, ticket.length === 154 ? 193 : 192]);
  const keys = requestKeys(requestKey, ticket, nonce);
  const body = Buffer.alloc(1192 - ticket.length);
  body.writeUInt16LE(payload.length);
  body.set(Buffer.from(payload), 2);
  function openAnswer(packet) {
    const answer = open(packet.subarray(0, -32), nonceOf(packet), keys.answer);
    return answer && fields(answer, { status: 1, ticket: ticket.length, payload: 1024 });
  }
  return { packet: concat(seal(body, nonce, keys.query), ticket, nonce), openAnswer };
}
