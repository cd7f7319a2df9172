#include "server/counters.h"

#include <inttypes.h>

const struct mct_counter_label MCT_COUNTER_LABELS[MCT_COUNTERS] = {
    {MCTINY_ANSWERED_PHASE_0, true, "0"},
    {MCTINY_ANSWERED_PHASE_1, true, "1"},
    {MCTINY_ANSWERED_PHASE_2, true, "2"},
    {MCTINY_ANSWERED_PHASE_3, true, "3"},
    {MCTINY_ANSWERED_HYBRID_STEP, true, "hybrid"},
    {MCTINY_ACCEPTED_REQUEST, true, "request"},
    {MCTINY_ANSWERED_PING, true, "ping"},
    {MCTINY_ANSWERED_LOOKUP, true, "lookup"},
    {MCTINY_ANSWERED_READ, true, "read"},
    {MCTINY_DROPPED_MALFORMED, false, "malformed"},
    {MCTINY_DROPPED_UNKNOWN_IDENTITY, false, "unknown_identity"},
    {MCTINY_DROPPED_BAD_COOKIE, false, "bad_cookie"},
    {MCTINY_DROPPED_BAD_AUTHENTICATOR, false, "bad_authenticator"},
    {MCTINY_DROPPED_NOT_HYBRID, false, "not_hybrid"},
    {MCT_DROPPED_OVERLOAD, false, "overload"},
    {MCT_DROPPED_UNSENDABLE, false, "unsendable"},
};

_Static_assert(MCT_COUNTERS == 16, "every counter has a label");

const char *const MCT_FILE_OUTCOME_NAMES[MCT_FILE_OUTCOMES] = {
    [MCT_FILES_FOUND] = "found",         [MCT_FILES_NOT_FOUND] = "not_found",
    [MCT_FILES_SENT] = "sent",           [MCT_FILES_GONE] = "gone",
    [MCT_FILES_DAMAGED] = "damaged",     [MCT_FILES_NOT_AUTHORIZED] = "not_authorized",
    [MCT_FILES_OVER_RATE] = "over_rate", [MCT_FILES_BUSY] = "busy",
};

static void append_group(struct mct_text *text, const uint64_t counts[MCT_COUNTERS], bool answered)
{
    const char *separator = "";
    mct_append(text, ",\"%s\":{", answered ? "answered" : "dropped");
    for (size_t i = 0; i < MCT_COUNTERS; i++) {
        const struct mct_counter_label *label = &MCT_COUNTER_LABELS[i];
        if (label->answered == answered) {
            mct_append(text, "%s\"%s\":%" PRIu64, separator, label->name, counts[label->counter]);
            separator = ",";
        }
    }
    mct_append(text, "}");
}

void mct_append_counts(struct mct_text *text, const uint64_t counts[MCT_COUNTERS])
{
    append_group(text, counts, true);
    append_group(text, counts, false);
}

void mct_append_file_counts(struct mct_text *text, const struct mct_file_counts *counts)
{
    if (!counts->has_store) {
        return;
    }
    mct_append(text, ",\"files\":{\"sentBytes\":%" PRIu64 ",\"queries\":{", counts->sent_bytes);
    for (size_t i = 0; i < MCT_FILE_OUTCOMES; i++) {
        mct_append(text, "%s\"%s\":%" PRIu64, i > 0 ? "," : "", MCT_FILE_OUTCOME_NAMES[i],
                   counts->outcomes[i]);
    }
    mct_append(text, "}}");
}
