/* What a server counts, under the names that its metrics use. */
#ifndef MCT_COUNTERS_H
#define MCT_COUNTERS_H

#include "mctiny.h"
#include "platform/text.h"

/* The core's outcomes, and then the loop's own. */
enum { MCT_DROPPED_OVERLOAD = MCTINY_OUTCOMES, MCT_DROPPED_UNSENDABLE, MCT_COUNTERS };

struct mct_counter_label {
    unsigned counter;
    bool answered;    /* or else dropped */
    const char *name; /* the phase, or the reason */
};

extern const struct mct_counter_label MCT_COUNTER_LABELS[MCT_COUNTERS];

/* Continues a JSON object with the members "answered" and "dropped". */
void mct_append_counts(struct mct_text *text, const uint64_t counts[MCT_COUNTERS]);

/* What became of a look-up, or of a read with a valid token. */
enum mct_file_outcome {
    MCT_FILES_FOUND,
    MCT_FILES_NOT_FOUND,
    MCT_FILES_SENT,
    MCT_FILES_GONE,
    MCT_FILES_DAMAGED,
    MCT_FILES_NOT_AUTHORIZED,
    MCT_FILES_OVER_RATE,
    MCT_FILES_BUSY, /* out of descriptors */
    MCT_FILE_OUTCOMES,
};

extern const char *const MCT_FILE_OUTCOME_NAMES[MCT_FILE_OUTCOMES];

struct mct_file_counts {
    bool has_store;
    uint64_t sent_bytes; /* of whole datagrams */
    uint64_t outcomes[MCT_FILE_OUTCOMES];
};

/* Continues it with "files", if there is a store. */
void mct_append_file_counts(struct mct_text *text, const struct mct_file_counts *counts);

#endif
