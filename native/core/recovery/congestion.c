#include "core/recovery/congestion.h"

/* ---- Windows, in packets ---- */
enum {
    /* A first contact: what a default socket buffer takes with room to spare. */
    FIRST_WINDOW = 32,
    /* Enough to keep a slow link busy, and few enough for the shortest queue. */
    MIN_WINDOW = 4,
    /* The floor when loss comes with no delay, since that loss may be random. */
    MIN_WINDOW_WITHOUT_DELAY = 10,
    /* Kept in a standing queue beyond the pipes below, so that TCP cannot crowd out a short path.
     */
    QUEUE_SHARE = 10,
    /* A reliable route has its own slow start. This only keeps urgent packets from queueing. */
    RELIABLE_WINDOW = 512,
    /* Added for each packet answered: the window triples every round, and sends a key in four. */
    RAMP_STEP = 2,
    /* Above any flight's size. It only keeps a long session's count from wrapping. */
    MAX_RAMP = 1 << 16,
};

/* ---- Ratios, in thousandths ---- */
enum {
    WHOLE = 1000,
    /* Pipes in the window: as many as the ramp needs while the path is clear, */
    CLEAR_PIPES = 3000,
    /* and in a standing queue, what holds an even share beside CUBIC and BBR. */
    QUEUED_PIPES = 1750,
    /* A download meets CUBIC at its plateau, where the queue is full. */
    HELD_PIPES = 1900,
    /* A window leaves within this much of the least round trip while it grows, */
    GROWING_SPREAD = 500,
    /* and afterwards of the smoothed one. Less than all, so that pacing never limits the rate. */
    STEADY_SPREAD = 800,
    /* What remains of the window after a loss in a standing queue: CUBIC's factor. */
    BACK_OFF = 700,
    /* But a download keeps this much of what it has in a deep queue, or BBR would starve it. */
    HELD_GROUND = 770,
    /* A round trip this much of the least is mostly queue, so loss that comes with it is ours. */
    BLOATED_RTT = 1500,
    /* The estimate of random loss is noisy, so this much of it still counts as usual. */
    USUAL_LOSS = 1250,
    /* Loss beyond the usual. This little is a clear path; */
    CLEAR_LOSS = 60,
    /* this much is an overflow, unless the round delivered a FASTER_ROUND of the one before; */
    OVERFLOW_LOSS = 250,
    FASTER_ROUND = 1250,
    /* and this much is one at once. Losing a tenth each way at random stays well below it. */
    FLOOD_LOSS = 360,
    /* The ceiling's steady growth. With few rounds, one packet in each would lose a queue to TCP.
     */
    STEADY_GROWTH = 32,
    /* Its further growth on a clear path, which doubles while the rate rises to a PAYING_ROUND. */
    FIRST_GROWTH = 125,
    PAYING_ROUND = 1063,
    /* A remembered path is trusted with this much of what it carried, since others may have come,
     */
    JUMP = 500,
    /* and only while its round trip is within this factor of the old one. */
    SIMILAR_RTT = 2000,
    /* The test for a standing queue is that of HyStart++ (RFC 9406), with its bounds below. */
    QUEUE_DELAY = 125,
};

enum {
    MIN_QUEUE_DELAY = 4 * MILLISECOND,
    MAX_QUEUE_DELAY = 16 * MILLISECOND,
    QUEUE_SAMPLES = 8,
    /* A queue delays packets evenly and jitter does not, so this many deviations are excused. */
    JITTER_DEVIATIONS = 3,
    /* Fewer packets than this say too little about a rate of loss. */
    LOSS_SAMPLES = 32,
    /* The packets over which `recent_loss` is averaged. */
    RECENT_PACKETS = 48,
    /* One overflow may have been an outage. After another, fast growth waits for clear rounds. */
    EXCUSED_OVERFLOWS = 1,
    PATIENT_ROUNDS = 4,
    /* Hosts wake late, so pacing lets them make up this much time at once. */
    PACING_CREDIT = 2 * MILLISECOND,
    NANOSECONDS = 1000, /* in a microsecond */
};

static uint64_t scale(uint64_t value, uint64_t ratio)
{
    return value * ratio / WHOLE;
}

void mct_congestion_start(struct congestion *congestion, uint64_t now)
{
    /* Packets still in flight carry counts of the old sequence, so the count goes on. */
    *congestion = (struct congestion){
        .delivered = congestion->delivered,
        .round_start = congestion->delivered,
        .sample_start = congestion->delivered,
        .last_delivery_at = now,
        .ramp = FIRST_WINDOW,
        .slowed_at = now,
    };
}

/* ---- The model ---- */

static bool is_delayed(const struct path *path, uint64_t rtt)
{
    uint64_t tolerance =
        mct_min(mct_max(scale(path->min_rtt, QUEUE_DELAY), MIN_QUEUE_DELAY), MAX_QUEUE_DELAY);
    return rtt > path->min_rtt + tolerance + JITTER_DEVIATIONS * path->rtt_variation;
}

static bool is_bloated(const struct path *path)
{
    return path->smoothed_rtt >= scale(path->min_rtt, BLOATED_RTT);
}

static bool queue_is_standing(const struct congestion *congestion, const struct path *path)
{
    return congestion->delayed_in_a_row >= QUEUE_SAMPLES && !path->holds_replies;
}

static uint64_t rate_of_round(const struct congestion *congestion, uint32_t rounds_ago)
{
    return congestion->rates[(congestion->round + RATE_ROUNDS - rounds_ago) % RATE_ROUNDS];
}

static uint64_t best_rate(const struct congestion *congestion)
{
    uint64_t rate = 0;
    for (size_t i = 0; i < RATE_ROUNDS; i++) {
        rate = mct_max(rate, congestion->rates[i]);
    }
    return rate;
}

static uint64_t packets_in(uint64_t time, uint64_t rate)
{
    return rate * time / SECOND;
}

uint32_t mct_congestion_window(const struct congestion *congestion, const struct path *path)
{
    if (mct_path_is_reliable(path)) {
        return RELIABLE_WINDOW;
    }
    /* The pipe is what the path holds without queueing. Handlers at work are part of it. */
    uint64_t pipe =
        packets_in(path->holds_replies ? path->smoothed_rtt : path->min_rtt, best_rate(congestion));
    uint64_t first_window = mct_max(FIRST_WINDOW, congestion->jump);
    uint64_t queued_pipes = path->holds_ground ? HELD_PIPES : QUEUED_PIPES;
    uint64_t window = queue_is_standing(congestion, path) ? QUEUE_SHARE + scale(pipe, queued_pipes)
                                                          : first_window + scale(pipe, CLEAR_PIPES);
    window = mct_min(window, congestion->ramp);
    return (uint32_t)(congestion->ceiling == 0 ? window : mct_min(window, congestion->ceiling));
}

/* ---- A remembered path ---- */

struct mctiny_path_memory mct_congestion_remember(const struct congestion *congestion,
                                                  const struct path *path)
{
    if (congestion->has_lost || !path->measured) {
        return (struct mctiny_path_memory){0};
    }
    /* What waited in a queue was not carried. */
    uint64_t packets = congestion->most_carried;
    if (congestion->has_queued) {
        packets = mct_min(packets, packets_in(path->min_rtt, best_rate(congestion)));
    }
    return (struct mctiny_path_memory){(uint32_t)path->min_rtt, (uint32_t)packets};
}

void mct_congestion_recall(struct congestion *congestion, const struct path *path,
                           const struct mctiny_path_memory *memory)
{
    uint64_t jump = mct_min(scale(memory->packets, JUMP), MAX_RAMP);
    bool similar = path->measured && path->min_rtt <= scale(memory->round_trip_us, SIMILAR_RTT) &&
                   memory->round_trip_us <= scale(path->min_rtt, SIMILAR_RTT);
    if (similar && congestion->delivered == 1 && jump > FIRST_WINDOW) {
        congestion->jump = congestion->ramp = (uint32_t)jump;
    }
}

/* Start again as a first contact, to which the replies of the refuted jump add nothing. */
static void retreat(struct congestion *congestion, uint64_t now)
{
    congestion->jump = 0;
    congestion->ramp = FIRST_WINDOW;
    congestion->retreated_at = now;
}

/* ---- Pacing ---- */

uint64_t mct_congestion_next_send(const struct congestion *congestion)
{
    return congestion->next_send_ns / NANOSECONDS;
}

static uint64_t pacing_gap_ns(const struct congestion *congestion, const struct path *path)
{
    if (mct_path_is_reliable(path)) {
        return 0;
    }
    bool growing = congestion->ceiling == 0 && !queue_is_standing(congestion, path);
    /* A jump takes the whole round trip. */
    uint64_t spread = congestion->ramp == congestion->jump ? WHOLE : GROWING_SPREAD;
    uint64_t spread_ns = growing ? scale(NANOSECONDS * path->min_rtt, spread)
                                 : scale(NANOSECONDS * path->smoothed_rtt, STEADY_SPREAD);
    return spread_ns / mct_congestion_window(congestion, path);
}

static void limit_credit(struct congestion *congestion, uint64_t credit, uint64_t now)
{
    congestion->next_send_ns =
        mct_max(congestion->next_send_ns, NANOSECONDS * (now - mct_min(now, credit)));
}

struct departure mct_congestion_sent(struct congestion *congestion, const struct path *path,
                                     bool idle, uint64_t now)
{
    limit_credit(congestion, idle ? 0 : PACING_CREDIT, now);
    congestion->next_send_ns += pacing_gap_ns(congestion, path);
    if (idle) {
        congestion->last_delivery_at = now;
    }
    return (struct departure){now, congestion->last_delivery_at, congestion->delivered};
}

/* ---- The ceiling ---- */

/* Never below the pipe, so that random loss cannot starve the client. */
static void slow_down(struct congestion *congestion, const struct path *path, uint64_t window,
                      uint64_t now)
{
    uint64_t pipe = packets_in(path->min_rtt, best_rate(congestion));
    congestion->ceiling = (uint32_t)mct_min(mct_max(mct_max(pipe, window), MIN_WINDOW), MAX_RAMP);
    congestion->growth = 0;
    congestion->clear_rounds = 0;
    congestion->recent_loss = 0;
    congestion->slowed_at = now;
}

static void start_sample(struct congestion *congestion)
{
    congestion->sample_start = congestion->delivered;
    congestion->sample_losses = 0;
}

/* Sending more has only lost more: a policer, or a queue too short to stand. */
static void overflow(struct congestion *congestion, const struct path *path, uint64_t now)
{
    uint64_t window = mct_max(packets_in(path->smoothed_rtt, rate_of_round(congestion, 0)),
                              MIN_WINDOW_WITHOUT_DELAY);
    if (is_bloated(path)) {
        /* The link is full, so any higher rate was a token bucket's burst. */
        window = congestion->carried;
        uint64_t rate = window * SECOND / mct_max(path->smoothed_rtt, 1);
        for (size_t i = 0; i < RATE_ROUNDS; i++) {
            congestion->rates[i] = mct_min(congestion->rates[i], rate);
        }
    }
    congestion->overflows++;
    slow_down(congestion, path, queue_is_standing(congestion, path) ? 0 : window, now);
    start_sample(congestion);
}

/* An outage looks like an overflow too, so the growth doubles for as long as it pays. */
static void choose_growth(struct congestion *congestion, bool clear)
{
    congestion->clear_rounds = clear ? congestion->clear_rounds + 1 : 0;
    bool bold = clear && (congestion->overflows <= EXCUSED_OVERFLOWS ||
                          congestion->clear_rounds >= PATIENT_ROUNDS);
    bool paying = congestion->growth > 0 &&
                  rate_of_round(congestion, 0) > scale(rate_of_round(congestion, 1), PAYING_ROUND);
    uint32_t growth = paying ? (uint32_t)mct_min(2 * congestion->growth, WHOLE) : FIRST_GROWTH;
    congestion->growth = bold ? growth : 0;
}

/* What is lost while the window fits the pipe is not lost to our own queue. */
static bool loss_is_random(const struct congestion *congestion, const struct path *path)
{
    uint64_t held = packets_in(path->smoothed_rtt, best_rate(congestion));
    return !queue_is_standing(congestion, path) && !is_bloated(path) &&
           congestion->ceiling <= mct_max(held, MIN_WINDOW_WITHOUT_DELAY);
}

static void adjust_ceiling(struct congestion *congestion, const struct path *path, uint64_t now)
{
    uint64_t losses = congestion->sample_losses;
    uint64_t resolved = congestion->delivered - congestion->sample_start + losses;
    uint32_t loss = (uint32_t)(WHOLE * losses / mct_max(resolved, 1));
    bool sampled = resolved >= LOSS_SAMPLES;
    bool limited = congestion->ceiling != 0 && congestion->ceiling < congestion->ramp;

    if (limited && loss_is_random(congestion, path)) {
        congestion->random_loss = (congestion->random_loss + loss) / 2;
    }
    uint64_t usual = scale(congestion->random_loss, USUAL_LOSS);
    if (sampled && loss > usual + OVERFLOW_LOSS &&
        rate_of_round(congestion, 0) < scale(rate_of_round(congestion, 1), FASTER_ROUND)) {
        overflow(congestion, path, now);
    } else if (limited) {
        choose_growth(congestion,
                      !queue_is_standing(congestion, path) && loss <= usual + CLEAR_LOSS);
        /* Where replies are held, a loss shows late, so none so far is no reason to grow. */
        if (sampled || (losses == 0 && !path->holds_replies)) {
            congestion->ceiling +=
                1 + (uint32_t)scale(congestion->ceiling, STEADY_GROWTH + congestion->growth);
        }
    }
    if (sampled) {
        start_sample(congestion);
    }
}

/* ---- Replies and losses ---- */

static void end_round(struct congestion *congestion, const struct path *path, uint64_t now)
{
    adjust_ceiling(congestion, path, now);
    congestion->round = (congestion->round + 1) % RATE_ROUNDS;
    congestion->round_start = congestion->delivered;
    congestion->rates[congestion->round] = 0;
}

void mct_congestion_answered(struct congestion *congestion, const struct path *path,
                             const struct departure *departure, bool bulk, uint64_t now)
{
    congestion->delivered++;
    congestion->last_delivery_at = now;
    congestion->recent_loss -= congestion->recent_loss / RECENT_PACKETS;
    bool refuted = departure != NULL && departure->sent_at < congestion->retreated_at;
    if (bulk && !refuted && congestion->ramp < MAX_RAMP) {
        congestion->ramp += RAMP_STEP;
    }
    if (departure == NULL) {
        return;
    }
    if (departure->delivered >= congestion->round_start) {
        end_round(congestion, path, now);
    }
    congestion->carried = congestion->delivered - departure->delivered;
    congestion->most_carried = mct_max(congestion->most_carried, congestion->carried);
    uint64_t rate = congestion->carried * SECOND / mct_max(now - departure->last_delivery_at, 1);
    congestion->rates[congestion->round] = mct_max(congestion->rates[congestion->round], rate);

    bool delayed = is_delayed(path, now - departure->sent_at);
    congestion->delayed_in_a_row =
        delayed ? (uint32_t)mct_min(congestion->delayed_in_a_row + 1, QUEUE_SAMPLES) : 0;
    congestion->has_queued |= queue_is_standing(congestion, path);
}

void mct_congestion_lost(struct congestion *congestion, const struct path *path, uint64_t sent_at,
                         uint64_t now)
{
    /* Losses are found in batches, and their copies must be paced like the rest. */
    limit_credit(congestion, 0, now);
    congestion->has_lost = true;
    if (congestion->jump != 0) {
        retreat(congestion, now);
    }
    /* A packet sent before the last slow-down says nothing about the present window. */
    if (sent_at < congestion->slowed_at) {
        return;
    }
    congestion->sample_losses++;
    congestion->recent_loss += WHOLE - congestion->recent_loss / RECENT_PACKETS;
    uint64_t window = mct_congestion_window(congestion, path);
    if (congestion->recent_loss / RECENT_PACKETS >
        scale(congestion->random_loss, USUAL_LOSS) + FLOOD_LOSS) {
        overflow(congestion, path, now);
    } else if (queue_is_standing(congestion, path)) {
        uint64_t held = packets_in(path->smoothed_rtt, best_rate(congestion));
        uint64_t kept = path->holds_ground && is_bloated(path) ? scale(held, HELD_GROUND) : 0;
        slow_down(congestion, path, mct_max(scale(window, BACK_OFF), kept), now);
    } else if (path->holds_replies && is_delayed(path, path->smoothed_rtt)) {
        /* The delay may be the handlers', so keep all that is being delivered. */
        uint64_t served = packets_in(path->smoothed_rtt, rate_of_round(congestion, 0));
        slow_down(congestion, path, mct_min(window, served), now);
    }
}

void mct_congestion_reordered(struct congestion *congestion)
{
    congestion->recent_loss = 0;
}
