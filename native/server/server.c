#include "server/server.h"

#include <stdlib.h>
#include <string.h>

#include "crypto/secrets.h"
#include "server/worker.h"

/* Keys that nothing has refreshed for this long, as when a disk hangs, may be past their time. */
enum { MAX_UNREFRESHED_MS = 2 * MCT_MINUTE_MS };

static int64_t steady_ms(void)
{
    return (int64_t)(mct_steady_us() / 1000);
}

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

/* No keys have this version, so the next refresh publishes them again. */
static void withdraw_stale_keys(struct mct_server *server)
{
    if (steady_ms() - server->refreshed_ms > MAX_UNREFRESHED_MS) {
        WIPE(server->published.ring);
        server->published.version = UINT32_MAX;
        server->status.is_stuck = true;
    }
}

bool mct_update_key_copy(struct mct_key_copy *copy, struct mct_server *server)
{
    mct_lock(&server->lock);
    withdraw_stale_keys(server);
    const bool changed = replace_if_older(copy, &server->published);
    mct_unlock(&server->lock);
    return changed;
}

static void publish_keys(struct mct_server *server)
{
    const struct mct_keys *keys = &server->keys;
    struct mct_key_copy newest = {
        .version = mct_key_version(keys),
        .ring = keys->ring,
        .identity_count = keys->identities.count,
        .identities = keys->identities.identities,
    };
    mct_lock(&server->lock);
    if (replace_if_older(&server->published, &newest)) {
        mct_view_keys(&server->view, keys);
    }
    server->status = mct_key_status(keys);
    server->refreshed_ms = steady_ms();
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

struct mct_key_status mct_server_status(struct mct_server *server)
{
    mct_lock(&server->lock);
    withdraw_stale_keys(server);
    const struct mct_key_status status = server->status;
    mct_unlock(&server->lock);
    return status;
}

uint64_t mct_server_count(const struct mct_server *server, unsigned counter)
{
    uint64_t sum = 0;
    for (uint32_t i = 0; i < server->worker_count; i++) {
        sum += mct_worker_count(server->workers[i], counter);
    }
    return sum;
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
        return mct_tell(&settings->notes, MCT_NOTE_MEMORY_FAILED, "there is not enough memory");
    }
    return mct_open_keys(&server->keys, settings, server->identity_room);
}

bool mct_keep_keys(struct mct_server *server)
{
    uint8_t seed[MCTINY_SEED_BYTES];
    mct_lock(&server->keys_lock);
    const bool usable = mct_draw_seed(seed, server) &&
                        mct_refresh_keys(&server->keys, mct_wall_ms(), steady_ms(), seed);
    if (usable) {
        publish_keys(server);
    }
    mct_unlock(&server->keys_lock);
    WIPE(seed);
    return usable;
}

bool mct_give_identities(struct mct_server *server, const struct mctiny_identity *identities,
                         size_t count)
{
    mct_lock(&server->keys_lock);
    const bool taken = mct_supply_identities(&server->keys, identities, count);
    mct_unlock(&server->keys_lock);
    return taken && mct_keep_keys(server);
}

bool mct_give_schedule(struct mct_server *server, const struct mct_schedule *schedule,
                       int64_t now_ms)
{
    mct_lock(&server->keys_lock);
    mct_supply_schedule(&server->keys, schedule, now_ms, steady_ms());
    mct_unlock(&server->keys_lock);
    return mct_keep_keys(server);
}

void mct_stop_workers(struct mct_server *server)
{
    server->stopping = true;
    for (uint32_t i = 0; i < server->worker_count; i++) {
        mct_join_worker(server->workers[i]);
    }
}

void mct_close_server(struct mct_server *server)
{
    while (server->worker_count > 0) {
        mct_release_worker(server->workers[--server->worker_count]);
    }
    mct_release_key_copy(&server->published);
    WIPE(server->view);
    mct_close_keys(&server->keys);
    free(server->identity_room);
    mct_lock_end(&server->lock);
    mct_lock_end(&server->keys_lock);
}
