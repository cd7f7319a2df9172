// native/binding/handover_operations.c
import type { Bytes } from '../../shared/bytes.js';
import type { Core } from '../core.js';
import type { Block } from '../engine.js';

declare module '../core.js' {
  interface Sizes {
    handover: number;
    keyRequest: number;
    keyGrant: number;
    keyLease: number;
  }
}

/** `identities` is an array of `struct mctiny_identity`. The caller frees the result. */
export function startHandover(core: Core, identities: Uint8Array, prefix: Uint8Array): Block {
  const handover = core.engine.allocate(core.sizes.handover);
  core.call('start_handover', handover, identities, prefix);
  return handover;
}

export function requestKeys(core: Core, handover: Block, minute: number): Bytes {
  const request = core.buffer('keyRequest');
  const [length] = core.withSeed((seed) =>
    core.call('request_keys', request, handover, seed, minute),
  );
  return request.slice(0, length);
}

export function grantKeys(
  core: Core,
  handover: Block,
  schedule: Uint8Array,
  request: Uint8Array,
  minute: number,
): Bytes | undefined {
  const grant = core.buffer('keyGrant');
  const [granted] = core.withSeed((seed) =>
    core.call('grant_keys', grant, handover, schedule, request, seed, minute),
  );
  return granted ? grant : undefined;
}

/** Fills `schedule`. */
export function adoptKeys(
  core: Core,
  schedule: Uint8Array,
  handover: Block,
  grant: Uint8Array,
  lease: Uint8Array,
): boolean {
  return core.call('adopt_keys', schedule, handover, grant, lease)[0] !== 0;
}

export function catchUp(core: Core, schedule: Uint8Array, minute: number): boolean {
  return core.call('catch_up', schedule, minute)[0] !== 0;
}

export function proposeKeys(core: Core, schedule: Uint8Array, minute: number): void {
  core.withSeed((seed) => core.call('propose_keys', schedule, seed, minute));
}

/** The lease. */
export function nameKeys(core: Core, schedule: Uint8Array): Bytes {
  const lease = core.buffer('keyLease');
  core.call('name_keys', lease, schedule);
  return lease;
}

/** `minute` is that of the lease's key. A schedule that merely lacks the key does not differ. */
export function compareKeys(
  core: Core,
  schedule: Uint8Array,
  lease: Uint8Array,
): { holds: boolean; differs: boolean; minute: number } {
  const [holds, differs, minute] = core.call('compare_keys', schedule, lease);
  return { holds: holds !== 0, differs: differs !== 0, minute };
}
