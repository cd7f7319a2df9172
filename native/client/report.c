#include "client/report.h"

#include "platform/command.h"
#include "platform/system.h"

enum { BAR_WIDTH = 32 };

/* A deadline is advised with this much to spare. */
static const double MARGIN = 1.25;
/* Replies were still coming if the last was within this share of the time spent on the key. */
static const double RECENT_SHARE = 0.25;

void mct_draw_progress(const struct attempt *attempt)
{
    const struct mctiny_stats *stats = &attempt->stats;
    char line[128];
    struct mct_text text = TEXT_IN(line);
    mct_append(&text, "\r[");
    for (uint32_t cell = 0; cell < BAR_WIDTH; cell++) {
        mct_append(&text, cell < BAR_WIDTH * stats->packets_received / stats->steps ? "#" : ".");
    }
    mct_append(&text, "] %3u/%u %-21s", (unsigned)stats->packets_received, (unsigned)stats->steps,
               attempt->has_key ? "packets" : "making a one-time key");
    mct_write(MCT_STDERR, line, text.length);
}

void mct_erase_progress(void)
{
    char line[128];
    struct mct_text text = TEXT_IN(line);
    mct_append(&text, "\r%*s\r", BAR_WIDTH + 32, "");
    mct_write(MCT_STDERR, line, text.length);
}

static double seconds_since(uint64_t time_us)
{
    return (double)(mct_steady_us() - time_us) / 1e6;
}

static void append_cause(struct mct_text *text, const struct attempt *attempt)
{
    const struct mctiny_stats *stats = &attempt->stats;
    const double upload_seconds = seconds_since(attempt->upload_started_us);
    if (stats->packets_received == 0) {
        mct_append(text, "the server is unreachable, or it has another key than this one");
    } else if (!attempt->has_key) {
        mct_append(text, "the one-time key was not ready yet; allow a longer --timeout");
    } else if (stats->packets_received + 1 == stats->steps &&
               attempt->mode == MCTINY_MODE_MCELIECE) {
        mct_append(text, "only the last went unanswered, so the server may require hybrid mode");
    } else if (!attempt->stalled &&
               seconds_since(attempt->last_reply_us) < RECENT_SHARE * upload_seconds) {
        const double left =
            upload_seconds * (stats->steps - stats->packets_received) / stats->packets_received;
        mct_append(text, "the link is too slow for this deadline; --timeout %u would do",
                   1 + (unsigned)(MARGIN * (attempt->timeout_seconds + left)));
    } else {
        mct_append(text, "the server has fallen silent, or a replica with other cookie keys has "
                         "taken over");
    }
}

bool mct_explain_timeout(const struct attempt *attempt)
{
    char cause[128];
    struct mct_text text = TEXT_IN(cause);
    append_cause(&text, attempt);
    return mct_fail("%s: timed out after %g s with replies to %u of %u queries: %s",
                    attempt->server, attempt->timeout_seconds,
                    (unsigned)attempt->stats.packets_received, (unsigned)attempt->stats.steps,
                    cause);
}
