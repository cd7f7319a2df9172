#include "report.h"

#include <inttypes.h>

#include "crypto/hex.h"

static void append_counters(struct mct_text *text, const struct mct_figures *figures,
                            const char *metric, const char *help, bool answered)
{
    mct_append(text, "# HELP %s %s\n# TYPE %s counter\n", metric, help, metric);
    for (size_t i = 0; i < MCT_COUNTERS; i++) {
        const struct mct_counter_label *label = &MCT_COUNTER_LABELS[i];
        if (label->answered == answered) {
            mct_append(text, "%s{%s=\"%s\"} %" PRIu64 "\n", metric, answered ? "phase" : "reason",
                       label->name, figures->counts[label->counter]);
        }
    }
}

static void append_gauge(struct mct_text *text, const char *metric, const char *help,
                         uint64_t value)
{
    mct_append(text, "# HELP %s %s\n# TYPE %s gauge\n%s %" PRIu64 "\n", metric, help, metric,
               metric, value);
}

static void append_uses(struct mct_text *text, const struct mct_figures *figures,
                        const char *metric, const char *help, bool finished)
{
    mct_append(text, "# HELP %s %s\n# TYPE %s counter\n", metric, help, metric);
    for (uint32_t i = 0; i < figures->keys.identities; i++) {
        const struct mct_identity_use *use = &figures->uses[i];
        mct_append(text, "%s{fingerprint=\"", metric);
        mct_append_hex(text, use->fingerprint, sizeof use->fingerprint);
        mct_append(text, "\"} %" PRIu64 "\n", finished ? use->exchanges : use->hellos);
    }
}

static void append_files(struct mct_text *text, const struct mct_file_counts *files)
{
    mct_append(text,
               "# HELP mctiny_file_bytes_total Bytes sent for downloads.\n"
               "# TYPE mctiny_file_bytes_total counter\nmctiny_file_bytes_total %" PRIu64 "\n"
               "# HELP mctiny_file_queries_total Look-ups, and reads with a valid token.\n"
               "# TYPE mctiny_file_queries_total counter\n",
               files->sent_bytes);
    for (size_t i = 0; i < MCT_FILE_OUTCOMES; i++) {
        mct_append(text, "mctiny_file_queries_total{outcome=\"%s\"} %" PRIu64 "\n",
                   MCT_FILE_OUTCOME_NAMES[i], files->outcomes[i]);
    }
}

void mct_report_prometheus(struct mct_text *text, struct mct_server *server)
{
    const struct mct_figures figures = mct_server_figures(server);
    const struct mct_key_status keys = figures.keys;
    append_counters(text, &figures, "mctiny_answered_total", "Queries answered.", true);
    append_counters(text, &figures, "mctiny_dropped_total", "Datagrams that got no reply.", false);
    if (figures.files.has_store) {
        append_files(text, &figures.files);
    }
    append_gauge(text, "mctiny_cookie_key_age_seconds", "Age of the latest cookie key.",
                 keys.age_ms / 1000);
    append_gauge(text, "mctiny_cookie_key_slot", "Slot of the latest cookie key.",
                 keys.minute % MCTINY_RING_SLOTS);
    append_gauge(text, "mctiny_identities", "Identities being served.", keys.identities);
    append_uses(text, &figures, "mctiny_identity_hellos_total", "Exchanges begun.", false);
    append_uses(text, &figures, "mctiny_identity_exchanges_total", "Hybrid exchanges finished.",
                true);
    append_gauge(text, "mctiny_state_directory_ok",
                 "Whether the state directory could last be read and written.", keys.healthy);
    append_gauge(text, "process_resident_memory_bytes", "Resident memory size in bytes.",
                 mct_resident_bytes());
}

void mct_report_json(struct mct_text *text, struct mct_server *server)
{
    const struct mct_figures figures = mct_server_figures(server);
    const struct mct_key_status keys = figures.keys;
    mct_append(text, "{\"event\":\"status\",\"residentBytes\":%" PRIu64, mct_resident_bytes());
    mct_append_counts(text, figures.counts);
    mct_append_file_counts(text, &figures.files);
    mct_append(text, ",\"ring\":{\"latest\":%u,\"present\":[", keys.minute % MCTINY_RING_SLOTS);
    const char *separator = "";
    for (unsigned slot = 0; slot < MCTINY_RING_SLOTS; slot++) {
        if ((keys.present >> slot) & 1) {
            mct_append(text, "%s%u", separator, slot);
            separator = ",";
        }
    }
    char generation[2 * MCT_GENERATION_BYTES + 1];
    mct_to_hex(generation, keys.generation, MCT_GENERATION_BYTES);
    mct_append(text, "],\"ageSeconds\":%u,\"generation\":\"%s\"}}\n",
               (unsigned)(keys.age_ms / 1000), generation);
}
