/*
 * The state directory (docs/state-directory.md), for the C programs and the Node library alike.
 *
 * Nothing here prints, exits, allocates or reads a clock; it reaches the system only through
 * platform/files.h, and needs under 96 KiB of stack. A function that returns false has filled in
 * `error`. Wipe the seeds, and every struct marked secret, after use.
 */
#ifndef MCT_DIRECTORY_H
#define MCT_DIRECTORY_H

#include "core/handshake/tickets.h"
#include "state/schedule.h"

enum {
    MCT_MAX_DIRECTORY_BYTES = 1024,
    MCT_PATH_BYTES = MCT_MAX_DIRECTORY_BYTES + 128,
};

struct mct_state_error {
    bool is_unwritable;                 /* the system refused to write */
    char message[MCT_PATH_BYTES + 256]; /* "<file>: <cause>" */
};

/* Where the next cookie key comes from. state-directory.ts has the same order. */
enum mct_key_mode {
    MCT_KEYS_IN_MEMORY,    /* fresh, and never on disk */
    MCT_KEYS_IN_DIRECTORY, /* fresh, and shared by the processes of one host */
    MCT_KEYS_BY_RATCHET,   /* from the last one, so that copies of the directory agree */
    MCT_KEY_MODES,
};

const char *mct_key_mode_name(enum mct_key_mode mode);
MCTINY_MUST_CHECK bool mct_read_key_mode(enum mct_key_mode *mode, const char *name);

/* ---- Identities ---- */

/* Room for making an identity. The secret file comes back wiped. */
struct mct_new_identity {
    uint8_t fingerprint[MCTINY_HASH_BYTES];
    char public_key_path[MCT_PATH_BYTES];
    uint8_t secret_file[MCTINY_SECRET_FILE_BYTES];
    uint8_t public_file[MCTINY_PUBLIC_FILE_BYTES];
};

/*
 * Creates `directory`, whole or not at all, or fills an empty one, with one identity.
 * `workspace` has mctiny_keygen_workspace_bytes(). `wall_ms` is the time of day, in milliseconds
 * since 1970.
 */
MCTINY_MUST_CHECK bool mct_state_create(struct mct_new_identity *identity, const char *directory,
                                        enum mct_key_mode mode, void *workspace, int64_t wall_ms,
                                        const uint8_t seed[MCTINY_SEED_BYTES],
                                        struct mct_state_error *error);

MCTINY_MUST_CHECK bool mct_state_add_identity(struct mct_new_identity *identity,
                                              const char *directory, void *workspace,
                                              const uint8_t seed[MCTINY_SEED_BYTES],
                                              struct mct_state_error *error);

/* What a new client should be given. */
struct mct_current_identity {
    uint8_t fingerprint[MCTINY_HASH_BYTES];
    char public_key_path[MCT_PATH_BYTES];
};

/* The only identity, or else the one that was added last. */
MCTINY_MUST_CHECK bool mct_state_current_identity(struct mct_current_identity *current,
                                                  const char *directory,
                                                  struct mct_state_error *error);

/* Those of the hybrid identities that it can read. */
void mct_state_read_fingerprints(struct ticket_keys *keys, const char *directory);

/* Erases the identity whose id or fingerprint is `name`, unless it is the last one. */
MCTINY_MUST_CHECK bool mct_state_retire_identity(const char *directory,
                                                 const uint8_t name[MCTINY_HASH_BYTES],
                                                 struct mct_state_error *error);

/* Secret. Zero it, then set `identities` and `capacity` (at most MCT_MAX_IDENTITIES). */
struct mct_identity_set {
    struct mctiny_identity *identities;
    uint32_t capacity;
    uint32_t count;
    uint32_t generation;                     /* grows whenever the identities change */
    uint8_t digests[MCT_MAX_IDENTITIES][16]; /* of their files; private to this folder */
};

/*
 * Makes `set` match the directory; cheap when nothing has changed. After a failure the set still
 * holds every identity that it could read, now or before: refuse to start, but keep running.
 */
MCTINY_MUST_CHECK bool mct_state_load_identities(struct mct_identity_set *set,
                                                 const char *directory,
                                                 struct mct_state_error *error);

/* Room for comparing an identity with its public key. */
struct mct_public_key_buffer {
    uint8_t file[MCTINY_PUBLIC_FILE_BYTES];
    struct mctiny_server_key key;
};

/* Checks that the identity's public file, if it has one, is whole and belongs to it. */
MCTINY_MUST_CHECK bool mct_state_check_identity(const struct mctiny_identity *identity,
                                                const char *directory,
                                                struct mct_public_key_buffer *buffer,
                                                struct mct_state_error *error);

/* ---- Cookie keys ---- */

#define MCT_HOW_TO_SHARE "share the keys with mctiny rotate DIR --cookie-keys directory"
#define MCT_RING_ERASED                                                                            \
    "its stored cookie keys are erased, and new ones stay in memory. If several processes need "   \
    "them, " MCT_HOW_TO_SHARE ", or ratchet for replicas"

/* What every process must agree on. None of it is secret. */
struct mct_key_policy {
    enum mct_key_mode mode;
    bool is_stored; /* false for a directory from an earlier release, or from the authors */
    uint8_t generation[MCT_GENERATION_BYTES];
    uint64_t steps; /* taken by hand in this generation */
};

MCTINY_MUST_CHECK bool mct_state_read_policy(struct mct_key_policy *policy, const char *directory,
                                             struct mct_state_error *error);

/*
 * Whether another writer has stepped or reseeded since `policy` was read, which then becomes the
 * latest. Keys that looked damaged or ahead of the clock are worth another look.
 */
bool mct_state_policy_moved_on(struct mct_key_policy *policy, const char *directory);

/* The index of the key that seals at this time of day: the `now` of the functions below. */
uint64_t mct_key_index(int64_t clock_ms, const struct mct_key_policy *policy);

/*
 * For the shared modes. Brings `schedule` up to date from the key files, and makes the keys that
 * are due, but writes nothing. Even after a failure, the schedule has moved on if it could.
 */
MCTINY_MUST_CHECK bool mct_state_load_keys(struct mct_schedule *schedule, const char *directory,
                                           const struct mct_key_policy *policy, uint64_t now,
                                           const uint8_t seed[MCTINY_SEED_BYTES],
                                           struct mct_state_error *error);

/*
 * Stores the keys that the directory lacks, takes any that another process stored first, and erases
 * the dead ones. With `must_write` it proves that it can write, even if nothing is lacking.
 */
bool mct_state_save_keys(struct mct_schedule *schedule, const char *directory,
                         const struct mct_key_policy *policy, uint64_t now, bool must_write,
                         const uint8_t seed[MCTINY_SEED_BYTES], struct mct_state_error *error);

/* Those of other generations, and those that are too old or too far ahead. */
MCTINY_MUST_CHECK bool mct_state_erase_dead_keys(const char *directory,
                                                 const struct mct_key_policy *policy, uint64_t now,
                                                 struct mct_state_error *error);

/* Erases the ring that earlier releases and the authors' programs stored, if there is one. */
MCTINY_MUST_CHECK bool mct_state_take_over(bool *had_ring, const char *directory,
                                           struct mct_state_error *error);

/* The ring for opening one ticket. */
MCTINY_MUST_CHECK bool mct_state_read_ring(struct mctiny_ring *ring, const char *directory,
                                           int64_t wall_ms, const uint8_t seed[MCTINY_SEED_BYTES],
                                           struct mct_state_error *error);

/* Starts a new generation. Without a `mode`, it keeps the directory's. */
MCTINY_MUST_CHECK bool mct_state_reseed(const char *directory, const enum mct_key_mode *mode,
                                        int64_t wall_ms, const uint8_t seed[MCTINY_SEED_BYTES],
                                        struct mct_state_error *error);

/* All false is one step, which ages every key by a minute. A new mode is also a reseed. */
struct mct_rotation {
    bool reseeds;
    bool sets_mode;
    enum mct_key_mode mode;
};

/* If it has `stopped_sharing` an older directory's keys, tell the user MCT_RING_ERASED. */
MCTINY_MUST_CHECK bool mct_state_rotate(bool *stopped_sharing, const char *directory,
                                        struct mct_rotation rotation, int64_t wall_ms,
                                        const uint8_t seed[MCTINY_SEED_BYTES],
                                        struct mct_state_error *error);

#endif
