/* A reader's reads in flight, and when their replies count as lost. */
#ifndef MCT_READS_H
#define MCT_READS_H

#include "core/files/reader.h"

/* NULL if the job has ended since. */
struct job *mct_job_of(struct reader *reader, const struct read *read);

/* Among all the replies that the reader has asked for. */
uint64_t mct_place_of_reply(const struct read *read, uint32_t index);

/* These blocks are awaited no longer. After the last, the read is wiped. */
void mct_settle(struct reader *reader, struct read *read, uint16_t blocks);

/* Its blocks become due again. */
void mct_give_up(struct reader *reader, struct read *read);

void mct_give_up_overdue(struct reader *reader, uint64_t now);
uint64_t mct_next_overdue(const struct reader *reader);

/* Wipes every read, and with it the key to any reply that is late. */
void mct_forget_reads(struct reader *reader);

#endif
