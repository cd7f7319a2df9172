#include "server/server.h"

#include <stdlib.h>
#include <string.h>

#include "crypto/secrets.h"
#include "server/loop.h"

/* Keys that nothing has refreshed for this long, as when a disk hangs, may be past their time. */
enum { MAX_UNREFRESHED_MS = 2 * MCT_MINUTE_MS };

static struct mctiny_identity *reserve_identities(void)
{
    return malloc(MCT_MAX_IDENTITIES * sizeof(struct mctiny_identity));
}

bool mct_reserve_key_copy(struct mct_key_copy *copy)
{
    *copy = (struct mct_key_copy){.identities = reserve_identities()};
    return copy->identities != NULL;
}

static void wipe_key_copy(struct mct_key_copy *copy)
{
    if (copy->identity_count > 0) {
        mctiny_wipe(copy->identities, copy->identity_count * sizeof *copy->identities);
    }
    copy->identity_count = 0;
    WIPE(copy->ring);
}

void mct_release_key_copy(struct mct_key_copy *copy)
{
    wipe_key_copy(copy);
    free(copy->identities);
    copy->identities = NULL;
}

static bool replace_if_older(struct mct_key_copy *copy, const struct mct_key_copy *newest)
{
    if (copy->version == newest->version) {
        return false;
    }
    wipe_key_copy(copy);
    memcpy(copy->identities, newest->identities,
           newest->identity_count * sizeof *newest->identities);
    copy->identity_count = newest->identity_count;
    copy->ring = newest->ring;
    copy->version = newest->version;
    return true;
}

bool mct_is_stuck(const struct mct_server *server)
{
    return mct_steady_ms() - server->refreshed_ms > MAX_UNREFRESHED_MS;
}

bool mct_has_other_keys(struct mct_server *server, uint32_t version)
{
    mct_lock(&server->lock);
    if (mct_is_stuck(server)) {
        WIPE(server->published.ring);
        /* No keys have this version, so the next refresh publishes them again. */
        server->published.version = UINT32_MAX;
    }
    const bool differs = server->published.version != version;
    mct_unlock(&server->lock);
    return differs;
}

void mct_update_key_copy(struct mct_key_copy *copy, struct mct_server *server)
{
    mct_lock(&server->lock);
    replace_if_older(copy, &server->published);
    mct_unlock(&server->lock);
}

static void publish_keys(struct mct_server *server, int64_t steady_ms)
{
    const struct mct_keys *keys = &server->keys;
    const struct mct_key_status status = mct_key_status(keys);
    struct mct_key_copy newest = {
        .version = status.version,
        .ring = keys->ring,
        .identity_count = keys->identities.count,
        .identities = keys->identities.identities,
    };
    mct_lock(&server->lock);
    if (replace_if_older(&server->published, &newest)) {
        mct_view_keys(&server->view, keys);
    }
    server->status = status;
    server->refreshed_ms = steady_ms;
    mct_unlock(&server->lock);
    WIPE(newest.ring);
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
    mct_unlock(&server->lock);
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
    server->identity_room = reserve_identities();
    if (!server->identity_room || !mct_reserve_key_copy(&server->published)) {
        return mct_tell(&settings->notes, MCT_NOTE_MEMORY_FAILED, NO_MEMORY);
    }
    return mct_open_keys(&server->keys, settings, server->identity_room);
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
    mct_release_key_copy(&server->published);
    WIPE(server->view);
    mct_close_keys(&server->keys);
    free(server->identity_room);
    mct_lock_end(&server->lock);
    mct_lock_end(&server->keys_lock);
}
