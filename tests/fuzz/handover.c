/* Requests, grants and leases as someone who can write to Redis, and has no identity, leaves them.
 */
#include "server/handover.h"

#include "world.h"

#include <stdlib.h>
#include <string.h>

enum { MINUTE = 1000, SPARE_BYTES = 64 };

static const uint8_t SEED[SEED_BYTES] = {1};
/* With both identities, with the second alone, and with both under another prefix. */
static struct mct_handover replicas[3];

void prepare(void)
{
    create_world();
    mct_start_handover(&replicas[0], world.identities, 2, (struct span){"a", 1});
    mct_start_handover(&replicas[1], &world.identities[1], 1, (struct span){"a", 1});
    mct_start_handover(&replicas[2], world.identities, 2, (struct span){"b", 1});
}

/* A copy that may be patched, cut or padded. The caller frees it. */
static struct span tamper(const void *bytes, size_t length, struct input *input)
{
    uint8_t room[sizeof(struct key_request) + sizeof(struct key_grant) + SPARE_BYTES] = {0};
    memcpy(room, bytes, length);
    if (take(input, 4) == 1) {
        patch(room, length, input);
    }
    length = take(input, 8) == 1 ? take(input, sizeof room) : length;
    return (struct span){exact_copy(room, length), length};
}

static bool is_intact(struct span copy, const void *bytes, size_t length)
{
    return copy.length == length && memcmp(copy.bytes, bytes, length) == 0;
}

static void adopt(struct mct_handover *asker, const struct key_grant *grant,
                  const struct mct_schedule *held, struct input *input)
{
    static const struct mct_schedule untouched;
    struct mct_schedule adopted = untouched;
    struct key_lease lease;
    uint64_t index = 0;
    mct_name_keys(&lease, held);
    const struct span found = tamper(grant, sizeof *grant, input);
    const struct span named = tamper(&lease, sizeof lease, input);
    const bool holds = mct_compare_keys(&index, held, named) == MCT_HOLDS_LEASE;
    const bool valid = holds && is_intact(found, grant, sizeof *grant);
    CHECK(holds == is_intact(named, &lease, sizeof lease));
    CHECK(mct_adopt_keys(&adopted, asker, found, named) == valid);
    CHECK(memcmp(adopted.generation, (valid ? held : &untouched)->generation,
                 MCT_GENERATION_BYTES) == 0);
    for (size_t i = 0; i < MCT_SCHEDULE_KEYS; i++) {
        const struct mct_schedule_entry *expected = &(valid ? held : &untouched)->entries[i];
        CHECK(adopted.entries[i].index == expected->index);
        CHECK(memcmp(adopted.entries[i].key, expected->key, sizeof expected->key) == 0);
    }
    /* A grant opens once, and a bad one does not spoil the good one. */
    CHECK(mct_adopt_keys(&adopted, asker, (struct span){grant, sizeof *grant},
                         (struct span){&lease, sizeof lease}) == !valid);
    free((void *)found.bytes);
    free((void *)named.bytes);
}

void fuzz(struct input *input)
{
    const uint32_t asking = take(input, COUNT(replicas));
    const uint32_t holding = take(input, COUNT(replicas));
    const uint64_t made = MINUTE - 2 + take(input, 5);
    struct mct_handover asker = replicas[asking];
    struct mct_schedule held = {0};
    struct key_request request;
    struct key_grant grant;
    mct_propose_keys(&held, MINUTE - take(input, 2 * MCT_SCHEDULE_KEYS), SEED);
    CHECK(mct_catch_up(&held, MINUTE));

    const size_t length = mct_request_keys(&request, &asker, made, SEED);
    const struct span asked = tamper(&request, length, input);
    const bool allowed =
        (asking == 2) == (holding == 2) && made + 1 >= MINUTE && made <= MINUTE + 1;
    if (mct_grant_keys(&grant, &replicas[holding], &held, asked, MINUTE, SEED)) {
        /* One good tag is enough, so the others may have been damaged. */
        CHECK(allowed && memcmp(asked.bytes, &request, offsetof(struct key_request, tags)) == 0);
        adopt(&asker, &grant, &held, input);
    } else {
        CHECK(!allowed || !is_intact(asked, &request, length));
    }
    free((void *)asked.bytes);
}
