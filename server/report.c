#include "report.h"

#include <inttypes.h>

struct label {
    unsigned counter;
    const char *name; /* NULL ends the list */
};

static const struct label phases[] = {
    {MCTINY_ANSWERED_PHASE_0, "0"},
    {MCTINY_ANSWERED_PHASE_1, "1"},
    {MCTINY_ANSWERED_PHASE_2, "2"},
    {MCTINY_ANSWERED_PHASE_3, "3"},
    {MCTINY_ANSWERED_HYBRID_STEP, "hybrid"},
    {MCTINY_ACCEPTED_REQUEST, "request"},
    {0},
};

static const struct label reasons[] = {
    {MCTINY_DROPPED_MALFORMED, "malformed"},
    {MCTINY_DROPPED_UNKNOWN_IDENTITY, "unknown_identity"},
    {MCTINY_DROPPED_BAD_COOKIE, "bad_cookie"},
    {MCTINY_DROPPED_BAD_AUTHENTICATOR, "bad_authenticator"},
    {MCTINY_DROPPED_NOT_HYBRID, "not_hybrid"},
    {DROPPED_OVERLOAD, "overload"},
    {DROPPED_UNSENDABLE, "unsendable"},
    {0},
};

_Static_assert((sizeof phases + sizeof reasons) / sizeof(struct label) - 2 == COUNTERS,
               "every counter has a label");

static uint64_t total(const struct server *server, unsigned counter)
{
    uint64_t sum = 0;
    for (uint32_t i = 0; i < server->worker_count; i++) {
        sum += atomic_load_explicit(&server->workers[i]->counters[counter], memory_order_relaxed);
    }
    return sum;
}

static void append_counters(struct mct_text *text, const struct server *server, const char *metric,
                            const char *help, const char *key, const struct label *labels)
{
    mct_append(text, "# HELP %s %s\n# TYPE %s counter\n", metric, help, metric);
    for (const struct label *label = labels; label->name; label++) {
        mct_append(text, "%s{%s=\"%s\"} %" PRIu64 "\n", metric, key, label->name,
                   total(server, label->counter));
    }
}

static void append_gauge(struct mct_text *text, const char *metric, const char *help,
                         uint64_t value)
{
    mct_append(text, "# HELP %s %s\n# TYPE %s gauge\n%s %" PRIu64 "\n", metric, help, metric,
               metric, value);
}

void mct_report_prometheus(struct mct_text *text, struct server *server)
{
    const struct key_status keys = mct_key_status(&server->keys);
    append_counters(text, server, "mctiny_answered_total", "Queries answered.", "phase", phases);
    append_counters(text, server, "mctiny_dropped_total", "Datagrams that got no reply.", "reason",
                    reasons);
    append_gauge(text, "mctiny_cookie_key_age_seconds", "Age of the latest cookie key.",
                 keys.age_ms / 1000);
    append_gauge(text, "mctiny_cookie_key_slot", "Slot of the latest cookie key.", keys.latest);
    append_gauge(text, "mctiny_identities", "Identities being served.", keys.identities);
    append_gauge(text, "mctiny_state_directory_ok",
                 "Whether the state directory could last be read and written.", keys.healthy);
    append_gauge(text, "process_resident_memory_bytes", "Resident memory size in bytes.",
                 mct_resident_bytes());
}

static void append_object(struct mct_text *text, const struct server *server, const char *key,
                          const struct label *labels)
{
    mct_append(text, ",\"%s\":{", key);
    for (const struct label *label = labels; label->name; label++) {
        mct_append(text, "%s\"%s\":%" PRIu64, label == labels ? "" : ",", label->name,
                   total(server, label->counter));
    }
    mct_append(text, "}");
}

void mct_report_json(struct mct_text *text, struct server *server)
{
    const struct key_status keys = mct_key_status(&server->keys);
    mct_append(text, "{\"event\":\"status\",\"residentBytes\":%" PRIu64, mct_resident_bytes());
    append_object(text, server, "answered", phases);
    append_object(text, server, "dropped", reasons);
    mct_append(text, ",\"ring\":{\"latest\":%u,\"present\":[", keys.latest);
    const char *separator = "";
    for (unsigned slot = 0; slot < MCTINY_RING_SLOTS; slot++) {
        if ((keys.present >> slot) & 1) {
            mct_append(text, "%s%u", separator, slot);
            separator = ",";
        }
    }
    mct_append(text, "],\"ageSeconds\":%u}}\n", (unsigned)(keys.age_ms / 1000));
}
