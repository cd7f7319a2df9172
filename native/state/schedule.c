#include "state/schedule.h"

#include <string.h>

#include "crypto/primitives.h"
#include "crypto/secrets.h"

/* Two years take about a second. A wild clock must not stall the server for longer. */
enum { MAX_RATCHET_STEPS = 1 << 20 };

static bool is_live(uint64_t index, uint64_t now)
{
    return index <= now + 1 && now < index + MCTINY_RING_SLOTS;
}

const uint8_t *mct_schedule_key(const struct mct_schedule *schedule, uint64_t index)
{
    const struct mct_schedule_entry *entry = &schedule->entries[index % MCT_SCHEDULE_KEYS];
    return entry->index == index && index != 0 ? entry->key : NULL;
}

void mct_schedule_put(struct mct_schedule *schedule, uint64_t index,
                      const uint8_t key[MCTINY_COOKIE_KEY_BYTES])
{
    struct mct_schedule_entry *entry = &schedule->entries[index % MCT_SCHEDULE_KEYS];
    entry->index = index;
    memcpy(entry->key, key, MCTINY_COOKIE_KEY_BYTES);
    /* Its name, which every cookie shows. */
    DECLASSIFY(&entry->key[KEY_BYTES], 1);
}

void mct_schedule_invent(struct mct_schedule *schedule, uint64_t index,
                         const uint8_t seed[MCTINY_SEED_BYTES])
{
    if (!mct_schedule_key(schedule, index)) {
        uint8_t key[MCTINY_COOKIE_KEY_BYTES];
        uint8_t own_seed[SEED_BYTES];
        HASH(own_seed, LABEL("fresh cookie key"), {seed, SEED_BYTES}, {&index, sizeof index});
        mctiny_new_cookie_key(key, own_seed);
        key[KEY_BYTES] |= index % MCTINY_RING_SLOTS;
        mct_schedule_put(schedule, index, key);
        WIPE(own_seed);
        WIPE(key);
    }
}

void mct_schedule_ratchet(struct mct_schedule *schedule, uint64_t index)
{
    uint64_t newest = 0;
    for (size_t i = 0; i < MCT_SCHEDULE_KEYS; i++) {
        const uint64_t held = schedule->entries[i].index;
        newest = held <= index && held > newest ? held : newest;
    }
    if (newest == 0 || index - newest > MAX_RATCHET_STEPS) {
        return;
    }
    uint8_t key[MCTINY_COOKIE_KEY_BYTES];
    memcpy(key, mct_schedule_key(schedule, newest), sizeof key);
    while (newest < index) {
        mctiny_ratchet_cookie_key(key);
        mct_schedule_put(schedule, ++newest, key);
    }
    WIPE(key);
}

void mct_schedule_expire(struct mct_schedule *schedule, uint64_t now)
{
    for (size_t i = 0; i < MCT_SCHEDULE_KEYS; i++) {
        if (!is_live(schedule->entries[i].index, now)) {
            WIPE(schedule->entries[i]);
        }
    }
}

void mct_schedule_ring(struct mctiny_ring *ring, const struct mct_schedule *schedule, uint64_t now)
{
    WIPE(*ring);
    ring->minute = (uint32_t)now;
    ring->latest = now % MCTINY_RING_SLOTS;
    for (size_t i = 0; i < MCT_SCHEDULE_KEYS && mct_schedule_key(schedule, now); i++) {
        const struct mct_schedule_entry *entry = &schedule->entries[i];
        const unsigned slot = entry->index % MCTINY_RING_SLOTS;
        if (entry->index == now + 1) {
            memcpy(ring->next, entry->key, sizeof entry->key);
            ring->has_next = true;
        } else if (entry->index != 0 && is_live(entry->index, now)) {
            memcpy(ring->keys[slot], entry->key, sizeof entry->key);
            ring->present |= 1U << slot;
        }
    }
}
