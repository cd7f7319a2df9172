/* A bounded queue of records between threads. A record that is taken leaves no copy behind. */
#ifndef MCT_MAILBOX_H
#define MCT_MAILBOX_H

#include "platform/system.h"

struct mct_mailbox {
    struct mct_lock lock;
    uint8_t *records;
    size_t record_bytes;
    size_t capacity;
    size_t head;
    size_t count;
};

/* Whatever the result, close it afterwards. */
MCTINY_MUST_CHECK bool mct_open_mailbox(struct mct_mailbox *mailbox, size_t record_bytes,
                                        size_t capacity);

/* False if it is full. */
bool mct_post(struct mct_mailbox *mailbox, const void *record);

/* The same in two steps, so that a batch need wake a thread only once. */
bool mct_post_quietly(struct mct_mailbox *mailbox, const void *record);
void mct_announce_mail(struct mct_mailbox *mailbox);

/* Moves up to `most` of the oldest records into `room`, and returns how many. */
size_t mct_collect(void *room, size_t most, struct mct_mailbox *mailbox);

/* Returns when there is a record, or after the time. */
void mct_await_mail(struct mct_mailbox *mailbox, uint32_t timeout_ms);

void mct_close_mailbox(struct mct_mailbox *mailbox);

#endif
