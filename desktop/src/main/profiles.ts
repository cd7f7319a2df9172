// Saved servers: profiles.json, and each public key once in keys/, named by its fingerprint.
import { randomUUID } from 'node:crypto';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { normalizeAddress, type ServerKey } from 'mctiny';
import * as z from 'zod';
import { defaultName, type Emit, type Profile, type ProfileDraft } from '../shared/api.js';
import type { PinnedKey } from '../shared/pinned-key.js';
import { VersionedFile, writeAtomically } from './files.js';
import { fingerprint, id } from './schemas.js';

const MAX_PROFILES = 1000;

const schema = z.looseObject({
  version: z.literal(1),
  profiles: z.array(
    z.looseObject({ id, name: z.string(), address: z.string(), fingerprint, hybrid: z.boolean() }),
  ),
});

export class Profiles {
  readonly #file: VersionedFile<{ version: 1; profiles: Profile[] }>;
  #profiles: Profile[];

  constructor(
    private readonly folder: string,
    private readonly emit: Emit,
  ) {
    const empty = { version: 1 as const, profiles: [] as Profile[] };
    this.#file = new VersionedFile(join(folder, 'profiles.json'), schema, empty, (notice) => {
      emit('notice', notice);
    });
    this.#profiles = this.#file.read().profiles;
  }

  get all(): Profile[] {
    return this.#profiles;
  }

  find(profileId: string): Profile {
    const profile = this.#profiles.find((each) => each.id === profileId);
    if (!profile) throw new Error('That server is no longer saved.');
    return profile;
  }

  keyOf(profile: Pick<Profile, 'fingerprint'>): PinnedKey {
    const path = join(this.folder, 'keys', profile.fingerprint);
    return { path, fingerprint: profile.fingerprint };
  }

  save(draft: ProfileDraft, key: ServerKey): Profile {
    const address = normalizeAddress(draft.address);
    const profile: Profile = {
      id: draft.id ?? randomUUID(),
      name: draft.name.trim() || defaultName(address),
      address,
      fingerprint: key.fingerprint,
      hybrid: key.hybrid,
    };
    this.#change((profiles) => {
      const known = profiles.some((each) => each.id === profile.id);
      if (!known && profiles.length >= MAX_PROFILES) {
        throw new Error(`There are ${MAX_PROFILES} saved servers already. Remove one first.`);
      }
      // The key first, so that no profile ever names a key that is not there.
      writeAtomically(this.keyOf(profile).path, key.toBytes());
      if (!known) return [...profiles, profile];
      return profiles.map((each) => (each.id === profile.id ? { ...each, ...profile } : each));
    });
    return profile;
  }

  remove(profileId: string): void {
    this.#change((profiles) => profiles.filter((each) => each.id !== profileId));
  }

  /** Deletes only the keys that this change orphans: others may belong to a file set aside. */
  #change(change: (profiles: Profile[]) => Profile[]): void {
    let before: Profile[] = [];
    this.#profiles = this.#file.update((content) => {
      before = content.profiles;
      return { ...content, profiles: change(before) };
    }).profiles;
    this.emit('profiles', this.#profiles);
    const used = new Set(this.#profiles.map((each) => each.fingerprint));
    for (const profile of before) {
      if (!used.has(profile.fingerprint)) rmSync(this.keyOf(profile).path, { force: true });
    }
  }
}
