#include "core/recovery/flight.h"

enum {
    NO_SLOT = UINT16_MAX,
    /* A timeout resends up to this many: a whole tail, or enough to learn that the path is back. */
    MAX_PROBES = 8,
    /* A packet takes along those due this soon, since a server answers a run for less. */
    RUN_TIME = MILLISECOND,
};

/* Added to the rank of a bulk packet, so that it sorts after every urgent one. */
static const uint64_t BULK_RANK = UINT64_C(1) << 63;

/* ---- The two lists ---- */

static void unlink_slot(struct slot_list *list, struct slot *slots, const struct slot *slot)
{
    *(slot->before == NO_SLOT ? &list->first : &slots[slot->before].after) = slot->after;
    *(slot->after == NO_SLOT ? &list->last : &slots[slot->after].before) = slot->before;
    list->length--;
}

static void link_slot(struct slot_list *list, struct slot *slots, uint32_t number, uint16_t after)
{
    uint16_t *back = after == NO_SLOT ? &list->last : &slots[after].before;
    slots[number].after = after;
    slots[number].before = *back;
    *(*back == NO_SLOT ? &list->first : &slots[*back].after) = (uint16_t)number;
    *back = (uint16_t)number;
    list->length++;
}

/* New bulk packets belong at the end, and the others near the front. */
static uint16_t first_ranked_after(const struct slot_list *due, const struct slot *slots,
                                   uint64_t rank)
{
    if (due->length == 0 || slots[due->last].rank < rank) {
        return NO_SLOT;
    }
    uint16_t number = due->first;
    while (slots[number].rank < rank) {
        number = slots[number].after;
    }
    return number;
}

static void set_state(struct flight *flight, struct slot *slots, uint32_t number,
                      enum slot_state state)
{
    struct slot *slot = &slots[number];
    if (slot->state == IN_FLIGHT) {
        unlink_slot(&flight->in_flight, slots, slot);
        flight->timed_out -= slot->order <= flight->timed_out_order;
    } else if (slot->state == DUE) {
        unlink_slot(&flight->due, slots, slot);
    }
    slot->state = (uint8_t)state;
    if (state == IN_FLIGHT) {
        link_slot(&flight->in_flight, slots, number, NO_SLOT);
    } else if (state == DUE) {
        link_slot(&flight->due, slots, number, first_ranked_after(&flight->due, slots, slot->rank));
    }
}

void mct_flight_start(struct flight *flight, const struct path *path)
{
    const struct slot_list empty = {0, NO_SLOT, NO_SLOT};
    *flight = (struct flight){.path = *path, .due = empty, .in_flight = empty};
    mct_congestion_start(&flight->congestion, 0);
}

void mct_flight_take_over(struct flight *flight, const struct flight *earlier)
{
    mct_flight_start(flight, &earlier->path);
    flight->path.holds_replies = true;
    flight->congestion = earlier->congestion;
    flight->congestion.jump = 0;
}

void mct_flight_queue(struct flight *flight, struct slot *slots, uint32_t number,
                      enum urgency urgency)
{
    if (slots[number].state == UNUSED) {
        slots[number].rank = flight->queued++ + (urgency == BULK ? BULK_RANK : 0);
        set_state(flight, slots, number, DUE);
    }
}

void mct_flight_release(struct flight *flight, struct slot *slots, uint32_t number)
{
    set_state(flight, slots, number, UNUSED);
    slots[number] = (struct slot){0};
    flight->probes = (uint32_t)mct_min(flight->probes, flight->due.length);
}

/* ---- Loss ---- */

/* As in RACK (RFC 8985): a packet is lost once a later one is answered and its reply is overdue. */
static uint64_t loss_deadline(const struct flight *flight, const struct slot *slots)
{
    if (flight->in_flight.length == 0) {
        return MCTINY_NEVER;
    }
    const struct slot *oldest = &slots[flight->in_flight.first];
    if (oldest->order > flight->latest_answered_order) {
        return MCTINY_NEVER;
    }
    uint64_t wait = flight->latest_rtt + mct_path_reordering(&flight->path, flight->reordering);
    if (flight->path.holds_replies) {
        /* Handlers finish in any order, so being overtaken proves little. */
        wait = mct_max(wait, mct_path_timeout(&flight->path, 0));
    }
    return oldest->departure.sent_at + wait;
}

/* While replies keep coming, the rest may only be waiting in a queue. */
static uint64_t timeout_deadline(const struct flight *flight)
{
    if (flight->in_flight.length == 0) {
        return MCTINY_NEVER;
    }
    uint64_t since = mct_max(flight->last_sent_at, flight->congestion.last_delivery_at);
    return since + mct_path_timeout(&flight->path, flight->timeouts);
}

static uint32_t window_of(const struct flight *flight)
{
    return mct_congestion_window(&flight->congestion, &flight->path);
}

/* Resends the oldest few and the newest, whose reply shows that all before it are lost. */
static void time_out(struct flight *flight, struct slot *slots, uint64_t now)
{
    struct slot_list *in_flight = &flight->in_flight;
    flight->timeouts++;
    /* Half of the window stays free, or a few long waits would shut out every new packet. */
    uint64_t allowed = mct_min(MAX_PROBES, window_of(flight) / 2);
    flight->probes = (uint32_t)mct_min(allowed, in_flight->length);
    for (uint32_t i = 1; i < flight->probes; i++) {
        set_state(flight, slots, in_flight->first, DUE);
    }
    set_state(flight, slots, in_flight->last, DUE);
    flight->timed_out_order = flight->sent;
    flight->timed_out = in_flight->length;
    mct_path_timed_out(&flight->path, now);
}

static void give_up_overtaken(struct flight *flight, struct slot *slots, uint64_t now)
{
    while (loss_deadline(flight, slots) <= now) {
        uint32_t lost = flight->in_flight.first;
        /*
         * An overflow lets some packets through, so what a silence swallowed was lost to an outage.
         * And a held reply looks like a loss, which counts only once a copy confirms it.
         */
        if (slots[lost].order > flight->timed_out_order && !flight->path.holds_replies) {
            mct_congestion_lost(&flight->congestion, &flight->path, slots[lost].departure.sent_at,
                                now);
        }
        set_state(flight, slots, lost, DUE);
    }
}

/* ---- Sending ---- */

/* A packet whose reply may be held backs off by itself, while others are answered around it. */
static uint64_t resting_until(const struct flight *flight, const struct slot *slot)
{
    if (!flight->path.holds_replies || slot->copies == 0 || flight->probes > 0) {
        return 0;
    }
    return slot->departure.sent_at + mct_path_timeout(&flight->path, slot->copies);
}

static uint64_t send_deadline(const struct flight *flight, const struct slot *slots, uint64_t early)
{
    uint64_t rested = MCTINY_NEVER;
    for (uint32_t i = flight->due.first; i != NO_SLOT && rested > 0; i = slots[i].after) {
        rested = mct_min(rested, resting_until(flight, &slots[i]));
    }
    if (flight->probes > 0) {
        return rested;
    }
    /* Packets that a timeout found are with their handlers, or lost: not in the network. */
    uint32_t absent = flight->path.holds_replies ? flight->timed_out : 0;
    bool room = flight->in_flight.length - absent < window_of(flight);
    uint64_t paced = mct_congestion_next_send(&flight->congestion);
    return room ? mct_max(rested, paced - mct_min(paced, early)) : MCTINY_NEVER;
}

bool mct_flight_next(uint32_t *number, struct mctiny_datagram *datagram, struct flight *flight,
                     struct slot *slots, uint64_t now)
{
    if (!flight->path.holds_replies) {
        give_up_overtaken(flight, slots, now);
    }
    if (flight->probes == 0 && timeout_deadline(flight) <= now) {
        time_out(flight, slots, now);
    }
    if (send_deadline(flight, slots, flight->last_sent_at == now ? RUN_TIME : 0) > now) {
        return false;
    }
    *number = flight->due.first;
    while (resting_until(flight, &slots[*number]) > now) {
        *number = slots[*number].after;
    }
    struct slot *slot = &slots[*number];
    bool idle = flight->in_flight.length == 0 && flight->probes == 0;
    bool overtaken = slot->order <= flight->latest_answered_order;

    mct_path_address(datagram, &flight->path, idle, now);
    slot->departure = mct_congestion_sent(&flight->congestion, &flight->path, idle, now);
    if (slot->copies == 0) {
        slot->first_sent_at = now;
    }
    slot->order = ++flight->sent;
    if (overtaken) {
        slot->earliest_order = slot->order;
    }
    slot->copies++;
    set_state(flight, slots, *number, IN_FLIGHT);
    flight->last_sent_at = now;
    if (flight->probes > 0) {
        flight->probes--;
    }
    return true;
}

uint64_t mct_flight_deadline(const struct flight *flight, const struct slot *slots)
{
    uint64_t loss = flight->path.holds_replies ? MCTINY_NEVER : loss_deadline(flight, slots);
    return mct_min(send_deadline(flight, slots, 0), mct_min(loss, timeout_deadline(flight)));
}

/* ---- Replies ---- */

/* A packet was given up too early, so wait longer from now on. */
static void note_false_loss(struct flight *flight)
{
    flight->reordering = mct_path_more_reordering(&flight->path, flight->reordering);
    mct_congestion_reordered(&flight->congestion);
}

/*
 * Once every copy of a resent packet is answered, this reply is to the last one. If the path has
 * become so slow that every packet is resent, no other sample can say so.
 */
static void note_last_reply(struct flight *flight, uint64_t rtt)
{
    /* The copy may have been lost and the reply a late replay, so a sample may only double. */
    if (flight->path.measured && rtt > flight->path.smoothed_rtt) {
        mct_path_measure(&flight->path, mct_min(rtt, 2 * flight->path.smoothed_rtt));
    }
}

/* Less than three quarters of the least round trip is too soon for an answer to the latest copy. */
static bool may_answer_latest_copy(const struct path *path, uint64_t rtt)
{
    return path->measured && 4 * rtt >= 3 * path->min_rtt;
}

static void note_first_reply(struct flight *flight, const struct slot *slot, uint64_t now)
{
    struct path *path = &flight->path;
    uint64_t rtt = now - slot->departure.sent_at;
    bool plausible = slot->copies == 1 || may_answer_latest_copy(path, rtt);
    bool earlier_copies_lost = slot->earliest_order == slot->order;
    bool certain = slot->copies == 1 || (plausible && earlier_copies_lost && !path->holds_replies);
    bool prompt = rtt <= mct_path_usual_rtt(path);

    if (slot->state == DUE) {
        note_false_loss(flight);
    }
    if (certain) {
        mct_path_measure(path, slot->copies == 1 ? rtt : mct_max(rtt, path->min_rtt));
    } else {
        mct_path_guess(path, rtt, now - slot->first_sent_at);
    }
    if ((plausible || !path->measured) && slot->earliest_order >= flight->latest_answered_order) {
        flight->latest_answered_order = slot->earliest_order;
        flight->latest_rtt = certain ? rtt : mct_max(rtt, path->smoothed_rtt);
    }
    if (earlier_copies_lost || (plausible && prompt)) {
        flight->timeouts = 0;
    }
    mct_congestion_answered(&flight->congestion, path, certain ? &slot->departure : NULL,
                            slot->rank >= BULK_RANK, now);
    /* A slow handler answers at any time, and a lost packet's copy is answered promptly. */
    if (path->holds_replies && slot->copies > 1 && plausible && prompt) {
        mct_congestion_lost(&flight->congestion, path, slot->first_sent_at, now);
    }
}

void mct_flight_heard(struct flight *flight, uint32_t route, uint64_t now)
{
    if (mct_path_answered(&flight->path, route)) {
        /* It may be a new path, so measure it afresh. */
        mct_congestion_start(&flight->congestion, now);
    }
}

bool mct_flight_answered(struct flight *flight, struct slot *slots, uint32_t number, uint32_t route,
                         uint64_t now)
{
    struct slot *slot = &slots[number];
    /* More replies than copies are replays, and must not move any estimate. */
    if (slot->replies == slot->copies) {
        return false;
    }
    slot->replies++;
    if (slot->state == ANSWERED) {
        note_false_loss(flight);
        if (slot->replies == slot->copies) {
            note_last_reply(flight, now - slot->departure.sent_at);
        }
        return false;
    }
    mct_flight_heard(flight, route, now);
    note_first_reply(flight, slot, now);
    set_state(flight, slots, number, ANSWERED);
    flight->probes = 0;
    /* A reply has just made room in the queue. A copy sent on a timer would find it full again. */
    if (flight->path.holds_replies) {
        give_up_overtaken(flight, slots, now);
    }
    return true;
}
