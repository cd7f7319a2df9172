#include "server/server.h"

#include <string.h>

#include "crypto/secrets.h"
#include "server/loop.h"

/* Keys that nothing has refreshed for this long, as when a disk hangs, may be past their time. */
enum { MAX_UNREFRESHED_MS = 2 * MCT_MINUTE_MS };

bool mct_is_stuck(const struct mct_server *server)
{
    return mct_steady_ms() - server->refreshed_ms > MAX_UNREFRESHED_MS;
}

/* A key that has only a McEliece part has its id as its fingerprint. */
static const uint8_t *fingerprint_of(const struct mctiny_identity *identity)
{
    return identity->hybrid ? identity->fingerprint : identity->id;
}

/* Under the lock. NULL if the identity is new, or has just been retired. */
static struct mct_identity_use *use_of(struct mct_server *server,
                                       const struct mctiny_identity *identity)
{
    for (uint32_t i = 0; i < server->status.identities; i++) {
        if (memcmp(server->uses[i].fingerprint, fingerprint_of(identity), HASH_BYTES) == 0) {
            return &server->uses[i];
        }
    }
    return NULL;
}

void mct_count_use(struct mct_server *server, const struct mctiny_identity *identity, bool finished)
{
    mct_lock(&server->lock);
    struct mct_identity_use *use = use_of(server, identity);
    if (use) {
        ++*(finished ? &use->exchanges : &use->hellos);
    }
    mct_unlock(&server->lock);
}

static void carry_uses_over(struct mct_server *server, const struct mct_identity_set *identities)
{
    struct mct_identity_use uses[MCT_MAX_IDENTITIES];
    for (uint32_t i = 0; i < identities->count; i++) {
        const struct mct_identity_use *known = use_of(server, &identities->identities[i]);
        uses[i] = known ? *known : (struct mct_identity_use){0};
        memcpy(uses[i].fingerprint, fingerprint_of(&identities->identities[i]), HASH_BYTES);
    }
    memcpy(server->uses, uses, identities->count * sizeof *uses);
}

static void publish_keys(struct mct_server *server, int64_t steady_ms)
{
    const struct mct_keys *keys = &server->keys;
    const struct mct_identity_set *identities = &keys->identities;
    const uint32_t version = keys->ring_changes + identities->generation;
    struct mct_key_view *view = &server->view;
    mct_lock(&server->lock);
    if (version != server->key_version) {
        mct_replace_identities(&server->identities, identities->identities, identities->count);
        carry_uses_over(server, identities);
        view->schedule = keys->schedule;
        view->tickets.ring = keys->ring;
        view->tickets.identity_count = identities->count;
        for (uint32_t i = 0; i < identities->count; i++) {
            memcpy(view->tickets.fingerprints[i], identities->identities[i].fingerprint,
                   HASH_BYTES);
        }
    }
    server->status = (struct mct_key_status){
        .identities = identities->count,
        .age_ms = keys->age_ms,
        .minute = keys->ring.minute,
        .mode = keys->policy.mode,
        .present = keys->ring.present,
        .healthy = keys->ring_failures == 0 && keys->identity_failures == 0,
    };
    memcpy(server->status.generation, keys->schedule.generation, MCT_GENERATION_BYTES);
    server->key_version = version;
    server->refreshed_ms = steady_ms;
    mct_unlock(&server->lock);
    mct_wipe_registers();
}

void mct_copy_view(struct mct_key_view *view, struct mct_server *server)
{
    mct_lock(&server->lock);
    *view = server->view;
    mct_unlock(&server->lock);
    mct_wipe_registers();
}

struct mct_figures mct_server_figures(struct mct_server *server)
{
    mct_lock(&server->lock);
    struct mct_figures figures = {.keys = server->status};
    memcpy(figures.uses, server->uses, figures.keys.identities * sizeof *figures.uses);
    mct_unlock(&server->lock);
    figures.files = mct_file_counts(server->files);
    for (uint32_t i = 0; i < server->loop_count; i++) {
        for (unsigned counter = 0; counter < MCT_COUNTERS; counter++) {
            figures.counts[counter] += mct_loop_count(server->loops[i], counter);
        }
    }
    return figures;
}

bool mct_draw_seed(uint8_t seed[MCTINY_SEED_BYTES], const struct mct_server *server)
{
    return mct_random_seed(seed) ||
           mct_tell(&server->keys.settings.notes, MCT_NOTE_RANDOM_FAILED, NO_RANDOMNESS);
}

bool mct_open_server(struct mct_server *server, const struct mct_key_settings *settings,
                     const struct mct_request_handler *handler)
{
    mct_lock_start(&server->keys_lock);
    mct_lock_start(&server->lock);
    server->handler = *handler;
    return (mct_reserve_identities(&server->identities) ||
            mct_tell(&settings->notes, MCT_NOTE_MEMORY_FAILED, NO_MEMORY)) &&
           mct_open_keys(&server->keys, settings);
}

bool mct_keep_keys_at(struct mct_server *server, int64_t wall_ms, int64_t steady_ms,
                      const uint8_t seed[MCTINY_SEED_BYTES])
{
    const bool usable = mct_refresh_keys(&server->keys, wall_ms, steady_ms, seed);
    if (usable) {
        publish_keys(server, steady_ms);
    }
    return usable;
}

bool mct_keep_keys(struct mct_server *server)
{
    uint8_t seed[MCTINY_SEED_BYTES];
    mct_lock(&server->keys_lock);
    const bool usable = mct_draw_seed(seed, server) &&
                        mct_keep_keys_at(server, mct_wall_ms(), mct_steady_ms(), seed);
    mct_unlock(&server->keys_lock);
    WIPE(seed);
    return usable;
}

void mct_close_server(struct mct_server *server)
{
    while (server->loop_count > 0) {
        mct_release_loop(server->loops[--server->loop_count]);
    }
    mct_close_files(server->files);
    mct_release_identities(&server->identities);
    WIPE(server->view);
    mct_close_keys(&server->keys);
    mct_lock_end(&server->lock);
    mct_lock_end(&server->keys_lock);
}
