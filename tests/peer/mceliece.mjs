// Textbook mceliece6960119 with plaintext confirmation. Variable-time, and its Goppa
// polynomial splits into linear factors: right on the wire, unfit for real secrets.
import { randomBytes, randomInt } from 'node:crypto';
import { hash } from './secretbox.mjs';

export const N = 6960;
export const T = 119;
export const ROWS = 1547;
export const ROW_BYTES = 677;
export const SYNDROME_BYTES = 194;

export const bit = (bytes, i) => (bytes[i >> 3] >> (i & 7)) & 1;
export const flip = (bytes, i, value = 1) => void (bytes[i >> 3] ^= value << (i & 7));

// GF(2^13) modulo z^13 + z^4 + z^3 + z + 1.
const ORDER = 8191;
const EXP = new Uint16Array(2 * ORDER);
const LOG = new Uint16Array(ORDER + 1);
for (let i = 0, x = 1; i < ORDER; i++, x = x & 0x1000 ? (x << 1) ^ 0x201b : x << 1) {
  EXP[i] = EXP[i + ORDER] = x;
  LOG[x] = i;
}
const multiply = (a, b) => (a && b ? EXP[LOG[a] + LOG[b]] : 0);
const invert = (a) => EXP[ORDER - LOG[a]];

export function parity(a, b) {
  let x = 0;
  for (let i = 0; i < b.length; i++) x ^= a[i] & b[i];
  x ^= x >> 4;
  x ^= x >> 2;
  return (x ^ (x >> 1)) & 1;
}

/** Copies `count` bits starting at bit `from`; bits past the end are zero. */
export function sliceBits(bytes, from, count) {
  const out = Buffer.alloc(Math.ceil(count / 8));
  for (let i = 0; i < count; i++) flip(out, i, bit(bytes, from + i));
  return out;
}

function reduceToSystematic(rows, points) {
  const wide = rows.map((row) => new Int32Array(row.buffer));
  for (let r = 0; r < ROWS; r++) {
    let pivot;
    while ((pivot = rows.findIndex((row, i) => i >= r && bit(row, r))) < 0) {
      const other = randomInt(ROWS, N);
      [points[r], points[other]] = [points[other], points[r]];
      for (const row of rows) {
        const differ = bit(row, r) ^ bit(row, other);
        flip(row, r, differ);
        flip(row, other, differ);
      }
    }
    [rows[r], rows[pivot], wide[r], wide[pivot]] = [rows[pivot], rows[r], wide[pivot], wide[r]];
    for (let i = 0, source = wide[r]; i < ROWS; i++) {
      if (i === r || !bit(rows[i], r)) continue;
      for (let w = r >> 5, target = wide[i]; w < source.length; w++) target[w] ^= source[w];
    }
  }
}

export function generateKeyPair() {
  const field = Array.from({ length: ORDER }, (_, i) => i + 1);
  for (let i = ORDER - 1; i > 0; i--) {
    const j = randomInt(i + 1);
    [field[i], field[j]] = [field[j], field[i]];
  }
  const roots = field.slice(N, N + T);
  const points = field
    .slice(0, N)
    .map((x) => ({ x, scale: invert(roots.reduce((g, r) => multiply(g, x ^ r), 1)) }));
  const rows = Array.from({ length: ROWS }, () => new Uint8Array(872));
  points.forEach(({ x, scale }, column) => {
    for (let i = 0, value = scale; i < T; i++, value = multiply(value, x)) {
      for (let k = 0; k < 13; k++) flip(rows[13 * i + k], column, (value >> k) & 1);
    }
  });
  reduceToSystematic(rows, points);
  return {
    publicKey: Buffer.concat(rows.map((row) => sliceBits(row, ROWS, N - ROWS))),
    secretKey: points,
  };
}

/** A weight-T vector determined by `seed`. */
export function errorVector(seed) {
  const e = Buffer.alloc(N / 8);
  for (let counter = 0, weight = 0; weight < T; counter++) {
    const draws = hash(seed, [counter]);
    for (let i = 0; i < 32 && weight < T; i += 2) {
      const position = draws.readUInt16LE(i) & ORDER;
      if (position >= N || bit(e, position)) continue;
      flip(e, position);
      weight++;
    }
  }
  return e;
}

export function confirm(e, syndrome) {
  const ciphertext = Buffer.concat([syndrome, hash([2], e)]);
  return { ciphertext, key: hash([1], e, ciphertext) };
}

export function encapsulate(publicKey) {
  const e = errorVector(randomBytes(32));
  const tail = sliceBits(e, ROWS, N - ROWS);
  const syndrome = sliceBits(e, 0, ROWS);
  for (let r = 0; r < ROWS; r++) flip(syndrome, r, parity(publicKey.subarray(r * ROW_BYTES), tail));
  return confirm(e, syndrome);
}

function berlekampMassey(sums) {
  let [current, previous, length, gap, last] = [[1], [1], 0, 1, 1];
  for (let n = 0; n < sums.length; n++, gap++) {
    const discrepancy = current.reduce((d, c, i) => d ^ multiply(c, sums[n - i] ?? 0), 0);
    if (!discrepancy) continue;
    const [before, factor] = [current.slice(), multiply(discrepancy, invert(last))];
    while (current.length < previous.length + gap) current.push(0);
    previous.forEach((c, i) => (current[i + gap] ^= multiply(factor, c)));
    if (2 * length <= n) [previous, length, gap, last] = [before, n + 1 - length, 0, discrepancy];
  }
  return current;
}

/** Returns the shared key, or null where Classic McEliece would reject implicitly. */
export function decapsulate(ciphertext, points) {
  const sums = new Array(2 * T).fill(0);
  points.slice(0, ROWS).forEach(({ x, scale }, j) => {
    if (!bit(ciphertext, j)) return;
    for (let i = 0, value = multiply(scale, scale); i < 2 * T; i++, value = multiply(value, x))
      sums[i] ^= value;
  });
  const locator = berlekampMassey(sums);
  const e = Buffer.alloc(N / 8);
  points.forEach(({ x }, j) => flip(e, j, locator.reduce((y, c) => multiply(y, x) ^ c, 0) ? 0 : 1));
  const weight = points.reduce((sum, _, j) => sum + bit(e, j), 0);
  const expected = confirm(e, ciphertext.subarray(0, SYNDROME_BYTES));
  return weight === T && expected.ciphertext.equals(ciphertext) ? expected.key : null;
}
