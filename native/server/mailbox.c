#include "server/mailbox.h"

#include <stdlib.h>
#include <string.h>

static uint8_t *record_at(const struct mct_mailbox *mailbox, size_t index)
{
    return mailbox->records + (mailbox->head + index) % mailbox->capacity * mailbox->record_bytes;
}

bool mct_open_mailbox(struct mct_mailbox *mailbox, size_t record_bytes, size_t capacity)
{
    *mailbox = (struct mct_mailbox){
        .records = malloc(capacity * record_bytes),
        .record_bytes = record_bytes,
        .capacity = capacity,
    };
    mct_lock_start(&mailbox->lock);
    return mailbox->records != NULL;
}

bool mct_post_quietly(struct mct_mailbox *mailbox, const void *record)
{
    mct_lock(&mailbox->lock);
    const bool fits = mailbox->count < mailbox->capacity;
    if (fits) {
        memcpy(record_at(mailbox, mailbox->count++), record, mailbox->record_bytes);
    }
    mct_unlock(&mailbox->lock);
    return fits;
}

void mct_announce_mail(struct mct_mailbox *mailbox)
{
    mct_lock_signal(&mailbox->lock);
}

bool mct_post(struct mct_mailbox *mailbox, const void *record)
{
    const bool fits = mct_post_quietly(mailbox, record);
    mct_announce_mail(mailbox);
    return fits;
}

size_t mct_collect(void *room, size_t most, struct mct_mailbox *mailbox)
{
    const size_t size = mailbox->record_bytes;
    size_t taken = 0;
    mct_lock(&mailbox->lock);
    for (; taken < mailbox->count && taken < most; taken++) {
        memcpy((uint8_t *)room + taken * size, record_at(mailbox, taken), size);
        mctiny_wipe(record_at(mailbox, taken), size);
    }
    mailbox->count -= taken;
    /* Starting over keeps a quiet server to its first few pages. */
    mailbox->head = mailbox->count > 0 ? (mailbox->head + taken) % mailbox->capacity : 0;
    mct_unlock(&mailbox->lock);
    return taken;
}

void mct_await_mail(struct mct_mailbox *mailbox, uint32_t timeout_ms)
{
    mct_lock(&mailbox->lock);
    if (mailbox->count == 0) {
        mct_lock_wait(&mailbox->lock, timeout_ms);
    }
    mct_unlock(&mailbox->lock);
}

void mct_close_mailbox(struct mct_mailbox *mailbox)
{
    for (size_t i = 0; i < mailbox->count; i++) {
        mctiny_wipe(record_at(mailbox, i), mailbox->record_bytes);
    }
    free(mailbox->records);
    mct_lock_end(&mailbox->lock);
}
