/* What a server counts, under the names that its metrics use. */
#ifndef MCT_COUNTERS_H
#define MCT_COUNTERS_H

#include "mctiny.h"

/* The core's outcomes, and then the loop's own. */
enum { MCT_DROPPED_OVERLOAD = MCTINY_OUTCOMES, MCT_DROPPED_UNSENDABLE, MCT_COUNTERS };

struct mct_counter_label {
    unsigned counter;
    bool answered;    /* or else dropped */
    const char *name; /* the phase, or the reason */
};

extern const struct mct_counter_label MCT_COUNTER_LABELS[MCT_COUNTERS];

#endif
