// The KEM's definitions, written to be obvious rather than fast or constant-time.
import { createCipheriv, createHash } from 'node:crypto';

export const N = 6960;
export const T = 119;
export const ROWS = 13 * T;
export const ROW_BYTES = 677;
export const SYNDROME_BYTES = 194;
export const FIELD_SIZE = 8192;

export const range = (length, first = 0) => Array.from({ length }, (_, i) => first + i);

export function shake(outputLength, ...parts) {
  const state = createHash('shake256', { outputLength });
  for (const part of parts) state.update(typeof part === 'number' ? Buffer.of(part) : part);
  return state.digest();
}

export const hash = (...parts) => shake(32, ...parts);

export const bitAt = (bytes, i) => (bytes[i >> 3] >> (i & 7)) & 1;

export function bitsFrom(positions, length = N) {
  const bytes = Buffer.alloc(Math.ceil(length / 8));
  for (const i of positions) bytes[i >> 3] |= 1 << (i & 7);
  return bytes;
}

export const toWords16 = (bytes) => range(bytes.length / 2).map((i) => bytes.readUInt16LE(2 * i));
export const fromWords16 = (words) => Buffer.from(Uint16Array.from(words).buffer);

export function drawPositions(words) {
  const at = range(T).map((i) => i + Number((words.readBigUInt64LE(8 * i) * BigInt(N - i)) >> 64n));
  for (let i = T - 2; i >= 0; i--) {
    if (at.includes(at[i], i + 1)) at[i] = i;
  }
  return at;
}

export function expandSeed(seed) {
  const cipher = createCipheriv('chacha20', seed, '\0\0\0\0LibsodiumDRG');
  return drawPositions(cipher.update(Buffer.alloc(8 * T)));
}

export function syndromeOf(publicKey, positions) {
  const entry = (row, column) =>
    column < ROWS ? Number(row === column) : bitAt(publicKey, row * ROW_BYTES * 8 + column - ROWS);
  const isOdd = (row) => positions.reduce((sum, column) => sum ^ entry(row, column), 0);
  return bitsFrom(range(ROWS).filter(isOdd), ROWS);
}

export const confirm = (syndrome, error) => Buffer.concat([syndrome, hash(2, error)]);

/** `error` is what the decoder found: empty if it failed. */
export function decapsulate(ciphertext, error, rejectionSecret) {
  const syndrome = ciphertext.subarray(0, SYNDROME_BYTES);
  const valid =
    error.length > 0 &&
    syndrome.at(-1) >> (ROWS % 8) === 0 &&
    confirm(syndrome, error).equals(ciphertext);
  return { valid, key: hash(Number(valid), valid ? error : rejectionSecret, ciphertext) };
}

/** PQClean's secret key starts with the accepted seed and the pivots, which ours leaves out. */
export function splitPqcleanKey(key) {
  const [code, rejectionSecret] = [key.subarray(40, -N / 8), key.subarray(-N / 8)];
  return {
    header: key.subarray(0, 40),
    acceptedSeed: key.subarray(0, 32),
    controlBits: code.subarray(2 * T),
    rejectionSecret,
    authorsLayout: Buffer.concat([rejectionSecret, code]),
  };
}

/** Follows the field's zero through the Benes network, to its place in the support. */
export function positionOfZero(controlBits) {
  let position = 0;
  for (const layer of range(25)) {
    const distance = 1 << Math.min(layer, 24 - layer);
    const pair = Math.floor(position / (2 * distance)) * distance + (position % distance);
    if (bitAt(controlBits, (layer * FIELD_SIZE) / 2 + pair)) position ^= distance;
  }
  return position;
}

/** Whether the seed's first attempt draws two equal sort keys, as about one in 128 does. */
export function repeatsSortKey(seed) {
  const keys = shake(N / 8 + 4 * FIELD_SIZE, 64, seed).subarray(N / 8);
  const sorted = new Uint32Array(Uint8Array.from(keys).buffer).sort();
  return sorted.some((key, i) => key === sorted[i - 1]);
}
