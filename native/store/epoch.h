/* secret/epoch: the file that ties the ratchet's steps to the time of day. */
#ifndef MCT_EPOCH_H
#define MCT_EPOCH_H

#include "mctiny.h"

enum { TIME_DIGITS = 12, EPOCH_ANCHORS = 2, EPOCH_FILE_BYTES = 107, ANCHOR_NAME_BYTES = 16 };

/* "The key with this name becomes the latest at this time." The name reveals nothing of the key. */
struct anchor {
    uint8_t name[ANCHOR_NAME_BYTES];
    int64_t due_ms; /* a whole second */
};

/* The ring that the last writer meant to leave, then the one that it found. */
struct epoch {
    struct anchor anchors[EPOCH_ANCHORS];
};

enum epoch_reading { EPOCH_READ, EPOCH_UNREADABLE, EPOCH_FROM_LATER_RELEASE };

/* A time as the store's files write it: whole seconds, in a fixed number of digits. */
void mct_format_time(char digits[TIME_DIGITS], int64_t ms);
MCTINY_MUST_CHECK bool mct_parse_time(int64_t *ms, const char digits[TIME_DIGITS]);

struct anchor mct_anchor(const uint8_t key[MCTINY_COOKIE_KEY_BYTES], int64_t due_ms);

void mct_format_epoch(uint8_t file[EPOCH_FILE_BYTES], const struct epoch *epoch);

enum epoch_reading mct_parse_epoch(struct epoch *epoch, const uint8_t *file, size_t length);

#endif
