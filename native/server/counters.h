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

#endif
