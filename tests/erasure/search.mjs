// Looks for secrets in memory and in files. A "place" is { name, bytes }; secrets are bytes by name.
import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { readUnlessErased } from '../support/state-directory.mjs';

/** Half a key counts as a find: a saved vector register is stored in pieces of this size. */
const WINDOW = 16;
const STRIDE = 8;
const PATIENCE_MS = 60_000;

export const onLinux = { skip: process.platform !== 'linux' && 'reading memory needs Linux' };

function* windowsOf(secret) {
  for (let at = 0; at + WINDOW <= secret.length; at += WINDOW / 2) {
    const window = Buffer.from(secret.subarray(at, at + WINDOW));
    // A McEliece key has padding, which would match anywhere.
    if (new Set(window).size > WINDOW / 2) yield window;
  }
}

/** Wherever a window lies, three of its bytes start at a multiple of 8, so only those are read. */
function candidatesIn(bytes, offsetsOf) {
  const candidates = [];
  for (let at = 0; at + 3 <= bytes.length; at += STRIDE) {
    const offsets = offsetsOf[(bytes[at] << 16) | (bytes[at + 1] << 8) | bytes[at + 2]];
    for (let offset = 0; offsets >> offset; offset++)
      if ((offsets >> offset) & 1 && offset <= at) candidates.push(at - offset);
  }
  return candidates;
}

/** Returns the places that hold any part of each secret, by the secret's name. */
export function search(places, secrets) {
  const offsetsOf = new Uint8Array(2 ** 24);
  const owners = new Map();
  for (const [name, secret] of Object.entries(secrets)) {
    for (const window of windowsOf(secret)) {
      const hex = window.toString('hex');
      for (let at = 0; at < STRIDE; at++) offsetsOf[window.readUIntBE(at, 3)] |= 1 << at;
      owners.set(hex, [...(owners.get(hex) ?? []), name]);
    }
  }
  const found = {};
  for (const { name: place, bytes } of places) {
    for (const at of candidatesIn(bytes, offsetsOf)) {
      for (const name of owners.get(bytes.toString('hex', at, at + WINDOW)) ?? [])
        (found[name] ??= new Set()).add(place);
    }
  }
  return found;
}

export function assertHolds(places, secrets) {
  const found = search(places, secrets);
  const missing = Object.keys(secrets).filter((name) => !found[name]);
  assert.deepEqual(missing, [], 'the search must find the secrets while they exist');
}

export function assertFreeOf(places, secrets) {
  assert.deepEqual(search(places, secrets), {});
}

export const filesIn = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .map((name) => ({ name, bytes: readUnlessErased(name) }))
    .filter(({ bytes }) => bytes);

/** Repeats a check until it passes, for what another process does in its own time. */
export async function eventually(check) {
  for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(50)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}
