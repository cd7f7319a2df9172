/*
 * The state directory (docs/state-directory.md), for the C programs and the Node library alike.
 *
 * Nothing here prints, exits, allocates or reads a clock; it reaches the system only through
 * platform/files.h, and needs under 96 KiB of stack. A function that returns false has filled in
 * `error`. Wipe the seeds, and every struct marked secret, after use.
 */
#ifndef MCT_STORE_H
#define MCT_STORE_H

#include "mctiny.h"

enum {
    MCT_MAX_DIRECTORY_BYTES = 1024,
    MCT_PATH_BYTES = MCT_MAX_DIRECTORY_BYTES + 128,
    MCT_MAX_IDENTITIES = 256,
    MCT_ROTATION_SECONDS = 60,
};

/* New kinds are only ever appended. */
enum mct_store_error_kind {
    MCT_STORE_OK,
    MCT_STORE_EXISTS,     /* the directory to create is already there */
    MCT_STORE_MISSING,    /* no state directory, no identity or no ring */
    MCT_STORE_DAMAGED,    /* a file is not what it should be */
    MCT_STORE_UNREADABLE, /* the system refused to read */
    MCT_STORE_UNWRITABLE, /* the system refused to write */
    MCT_STORE_REFUSED,    /* a limit, or a request that would leave the directory unusable */
    MCT_STORE_READ_ONLY,  /* the file system or the permissions forbid writing */
};

struct mct_store_error {
    enum mct_store_error_kind kind;
    char message[MCT_PATH_BYTES + 256]; /* "<file>: <cause>" */
};

/* ---- Identities ---- */

/* Room for making an identity. The secret file comes back wiped. */
struct mct_new_identity {
    uint8_t fingerprint[MCTINY_HASH_BYTES];
    char public_key_path[MCT_PATH_BYTES];
    uint8_t secret_file[MCTINY_SECRET_FILE_BYTES];
    uint8_t public_file[MCTINY_PUBLIC_FILE_BYTES];
};

/*
 * Creates `directory`, whole or not at all, or fills an empty one, with one identity and a ring.
 * `workspace` has mctiny_keygen_workspace_bytes(). `wall_ms` is the time of day, in milliseconds
 * since 1970.
 */
MCTINY_MUST_CHECK bool mct_store_create(struct mct_new_identity *identity, const char *directory,
                                        void *workspace, int64_t wall_ms,
                                        const uint8_t seed[MCTINY_SEED_BYTES],
                                        struct mct_store_error *error);

MCTINY_MUST_CHECK bool mct_store_add_identity(struct mct_new_identity *identity,
                                              const char *directory, void *workspace,
                                              const uint8_t seed[MCTINY_SEED_BYTES],
                                              struct mct_store_error *error);

/* Erases the identity whose id or fingerprint is `name`, unless it is the last one. */
MCTINY_MUST_CHECK bool mct_store_retire_identity(const char *directory,
                                                 const uint8_t name[MCTINY_HASH_BYTES],
                                                 struct mct_store_error *error);

/* Secret. Zero it, then set `identities` and `capacity` (at most MCT_MAX_IDENTITIES). */
struct mct_identity_set {
    struct mctiny_identity *identities;
    uint32_t capacity;
    uint32_t count;
    uint32_t generation;                     /* grows whenever the identities change */
    uint8_t digests[MCT_MAX_IDENTITIES][16]; /* of their files; the store's own */
};

/*
 * Makes `set` match the directory; cheap when nothing has changed. After a failure the set still
 * holds every identity that it could read, now or before: refuse to start, but keep running.
 */
MCTINY_MUST_CHECK bool mct_store_load_identities(struct mct_identity_set *set,
                                                 const char *directory,
                                                 struct mct_store_error *error);

/* Room for comparing an identity with its public key. */
struct mct_public_key_buffer {
    uint8_t file[MCTINY_PUBLIC_FILE_BYTES];
    struct mctiny_server_key key;
};

/* Checks that the identity's public file, if it has one, is whole and belongs to it. */
MCTINY_MUST_CHECK bool mct_store_check_identity(const struct mctiny_identity *identity,
                                                const char *directory,
                                                struct mct_public_key_buffer *buffer,
                                                struct mct_store_error *error);

/* ---- The ring of cookie keys ---- */

enum mct_ring_policy {
    MCT_RING_ROTATE,    /* keep to the schedule, in memory and on disk: for servers */
    MCT_RING_FOLLOW,    /* keep to the schedule in memory, write nothing: for opening tickets */
    MCT_RING_AS_STORED, /* take no step and write nothing: for --no-rotate */
};

/* Secret. Holds no pointers. Zero it before the first mct_store_load_ring(). */
struct mct_ring_keeper {
    struct mctiny_ring ring; /* usable if ring.present is not 0, even after a failure */
    uint32_t generation;     /* grows whenever `ring` changes */
    uint32_t age_ms;         /* of the latest key */
    uint32_t next_step_ms;   /* how long until the schedule's next step; 0 if it is overdue */
    int64_t clock_jump_ms;   /* how far the time of day has left the schedule, unless very little */
    bool out_of_step;        /* the ring has lost its schedule, and so perhaps its replicas */
    /* The rest is the store's own. */
    int64_t recorded_jump_ms;
    bool slipped;            /* and the disk does not say so yet */
    bool write_failed;       /* so what is unfinished on the disk is its own */
    int64_t clock_offset_ms; /* from the steady clock to the schedule's */
    int64_t due_ms;          /* when the schedule makes the latest key the latest */
    int64_t stored_due_ms;   /* the same, of the ring on disk */
    int64_t since_ms;
    uint8_t stored_digest[MCTINY_HASH_BYTES];
};

/*
 * Brings `keeper` up to date. A server calls it at least twice a second; it is cheap when there is
 * nothing to do, and never waits for a lock.
 *
 * `wall_ms` is the time of day. `steady_ms` is any clock that never jumps and counts suspension;
 * after the first call, that one drives the schedule. `seed` makes a ring where there is none, or
 * where it is years old. When the disk fails, the ring in memory still keeps to the schedule: if
 * there is one, a failure is only worth a warning.
 */
MCTINY_MUST_CHECK bool mct_store_load_ring(struct mct_ring_keeper *keeper, const char *directory,
                                           enum mct_ring_policy policy, int64_t wall_ms,
                                           int64_t steady_ms, const uint8_t seed[MCTINY_SEED_BYTES],
                                           struct mct_store_error *error);

/*
 * The ring for opening one ticket. Afterwards `keeper` is wiped, unless it took long to catch up:
 * then keep it for the next call. It reveals nothing that the directory does not.
 */
MCTINY_MUST_CHECK bool mct_store_follow_ring(struct mctiny_ring *ring,
                                             struct mct_ring_keeper *keeper, const char *directory,
                                             int64_t wall_ms, const uint8_t seed[MCTINY_SEED_BYTES],
                                             struct mct_store_error *error);

/* Takes one step, or as many as are overdue. It counts toward the schedule. */
MCTINY_MUST_CHECK bool mct_store_step_ring(const char *directory, int64_t wall_ms,
                                           const uint8_t seed[MCTINY_SEED_BYTES],
                                           struct mct_store_error *error);

/* Replaces the ring, even a damaged one, with an unrelated one. */
MCTINY_MUST_CHECK bool mct_store_reseed_ring(const char *directory, int64_t wall_ms,
                                             const uint8_t seed[MCTINY_SEED_BYTES],
                                             struct mct_store_error *error);

#endif
