/*
 * The responder under server/keys.h, one datagram at a time, and requests. An operation with a text
 * buffer writes its notes there: each is a digit for its kind, the message and a form feed.
 */
#include "binding/binding.h"

#include "crypto/secrets.h"
#include "server/counters.h"

#include <stddef.h>
#include <stdio.h>
#include <string.h>

/* Enough of a request's id that no two collide. */
enum { REQUEST_ID_BYTES = 16 };

struct server {
    struct mct_keys keys;
    char directory[MCT_PATH_BYTES];
    struct mctiny_identity identities[MCT_MAX_IDENTITIES];
    uint64_t responder[];
};

static size_t server_bytes(void)
{
    return sizeof(struct server) + mctiny_responder_bytes();
}

#define SHAPE_SERVER SHAPE_OPAQUE("server", server_bytes)
#define SHAPE_KEY_CHECK SHAPE_STRUCT("keyCheck", struct mct_public_key_buffer)
#define SHAPE_REQUEST SHAPE_STRUCT("request", struct mctiny_request)

static struct mctiny_responder *responder_of(struct server *server)
{
    return (struct mctiny_responder *)server->responder;
}

/* ---- Keys. Each operation takes the text, then the server. ---- */

static void write_note(void *text, enum mct_note_kind kind, const char *message)
{
    mct_add_text(text, "%d%s\f", (int)kind, message);
}

static struct server *server_with_notes(const struct call *call)
{
    struct server *server = BUFFER(1);
    server->keys.settings.notes = (struct mct_notes){write_note, BUFFER(0)};
    return server;
}

/* An empty directory means that the identities are supplied. */
static void server_open(struct call *call)
{
    struct server *server = server_with_notes(call);
    snprintf(server->directory, sizeof server->directory, "%.*s", (int)LENGTH(2),
             (const char *)BUFFER(2));
    const struct mct_key_settings settings = {
        .directory = LENGTH(2) > 0 ? server->directory : NULL,
        .is_supplied = NUMBER(0) != 0,
        .runs_once = NUMBER(1) != 0,
        .require_hybrid = NUMBER(2) != 0,
        .notes = server->keys.settings.notes,
    };
    RESULTS(mct_open_keys(&server->keys, &settings, server->identities));
}

static void server_check(struct call *call)
{
    RESULTS(mct_check_keys(&server_with_notes(call)->keys, BUFFER(2)));
}

static void server_refresh(struct call *call)
{
    struct server *server = server_with_notes(call);
    struct mct_keys *keys = &server->keys;
    const bool usable = mct_refresh_keys(keys, (int64_t)NUMBER(0), (int64_t)NUMBER(1), BUFFER(2));
    const struct mct_key_status status = mct_key_status(keys);
    mct_key_responder(responder_of(server), &keys->ring, &keys->settings, BUFFER(3));
    RESULTS(usable, mct_key_version(keys), status.identities, status.age_ms, status.minute,
            status.mode, status.healthy);
}

static void server_supply_identities(struct call *call)
{
    const size_t count = LENGTH(2) / sizeof(struct mctiny_identity);
    RESULTS(mct_supply_identities(&server_with_notes(call)->keys, BUFFER(2), count));
}

/* ---- The schedule, and the view that a server lends ---- */

static void server_supply_schedule(struct call *call)
{
    struct server *server = BUFFER(0);
    mct_supply_schedule(&server->keys, BUFFER(1), (int64_t)NUMBER(0), (int64_t)NUMBER(1));
}

static void server_view(struct call *call)
{
    const struct server *server = BUFFER(1);
    mct_view_keys(BUFFER(0), &server->keys);
}

static void view_schedule(struct call *call)
{
    const struct mct_key_view *view = BUFFER(1);
    memcpy(BUFFER(0), &view->schedule, sizeof view->schedule);
    mct_wipe_registers();
}

/* Gives the generation, and the fingerprints with their count. */
static void describe_view(struct call *call)
{
    const struct mct_key_view *view = BUFFER(2);
    memcpy(BUFFER(0), view->schedule.generation, MCT_GENERATION_BYTES);
    memcpy(BUFFER(1), view->tickets.fingerprints, sizeof view->tickets.fingerprints);
    RESULTS(view->tickets.identity_count);
}

/* ---- Datagrams ---- */

static void server_respond(struct call *call)
{
    struct server *server = BUFFER(2);
    struct mctiny_response response;
    enum mctiny_outcome outcome =
        mctiny_respond(&response, responder_of(server), server->identities,
                       server->keys.identities.count, BUFFER(3), LENGTH(3));
    mctiny_responder_forget(responder_of(server));
    memcpy(BUFFER(0), response.reply, response.length);
    if (outcome == MCTINY_ACCEPTED_REQUEST) {
        memcpy(BUFFER(1), &response.request, sizeof response.request);
        WIPE(response.request);
    }
    RESULTS(response.length, outcome == MCTINY_ACCEPTED_REQUEST, outcome);
}

static void is_first_query(struct call *call)
{
    RESULTS(mctiny_is_first_query(BUFFER(0), LENGTH(0)));
}

/* A line for each: its number, its group and its name. */
static void describe_counters(struct call *call)
{
    for (size_t i = 0; i < MCT_COUNTERS; i++) {
        const struct mct_counter_label *label = &MCT_COUNTER_LABELS[i];
        mct_add_text(BUFFER(0), "%u %s %s\n", label->counter,
                     label->answered ? "answered" : "dropped", label->name);
    }
}

/* ---- Requests ---- */

_Static_assert(offsetof(struct mctiny_request, peer) == 0, "a request also serves as its peer");

static void describe_request(struct call *call)
{
    const struct mctiny_request *request = BUFFER(3);
    struct mctiny_caller caller;
    mctiny_request_caller(&caller, request);
    memcpy(BUFFER(0), request->payload, sizeof request->payload);
    memcpy(BUFFER(1), request->peer.fingerprint, MCTINY_HASH_BYTES);
    memcpy(BUFFER(2), caller.fingerprint, MCTINY_HASH_BYTES);
    memcpy(BUFFER(4), request->id, REQUEST_ID_BYTES);
    RESULTS(request->length, request->peer.mode, caller.has_key, request->key_minute,
            request->minute);
}

static void answer_request(struct call *call)
{
    /* The first is for a payload, and the rest are REFUSALS in operations/responder.ts. */
    static const enum mctiny_status statuses[] = {MCTINY_OK, MCTINY_HANDLER_FAILED,
                                                  MCTINY_NOT_AUTHORIZED, MCTINY_OUTCOME_UNKNOWN};
    const size_t index = NUMBER(0);
    const enum mctiny_status status =
        index < sizeof statuses / sizeof statuses[0] ? statuses[index] : MCTINY_HANDLER_FAILED;
    RESULTS((double)mctiny_answer_request(BUFFER(0), BUFFER(1), status, BUFFER(2), LENGTH(2)));
}

static const struct operation OPERATIONS[] = {
    OPERATION(server_open, SHAPE_TEXT, SHAPE_SERVER, SHAPE_ANY),
    OPERATION(server_check, SHAPE_TEXT, SHAPE_SERVER, SHAPE_KEY_CHECK),
    OPERATION(server_refresh, SHAPE_TEXT, SHAPE_SERVER, SHAPE_KEY, SHAPE_KEY),
    OPERATION(server_supply_identities, SHAPE_TEXT, SHAPE_SERVER, SHAPE_IDENTITY),
    OPERATION(server_supply_schedule, SHAPE_SERVER, SHAPE_SCHEDULE),
    OPERATION(server_view, SHAPE_KEY_VIEW, SHAPE_SERVER),
    OPERATION(view_schedule, SHAPE_SCHEDULE, SHAPE_KEY_VIEW),
    OPERATION(describe_view, SHAPE_BYTES("generation", MCT_GENERATION_BYTES),
              SHAPE_BYTES("fingerprints", sizeof(uint8_t[MCT_MAX_IDENTITIES][HASH_BYTES])),
              SHAPE_KEY_VIEW),
    OPERATION(server_respond, SHAPE_DATAGRAM, SHAPE_REQUEST, SHAPE_SERVER, SHAPE_ANY),
    OPERATION(is_first_query, SHAPE_ANY),
    OPERATION(describe_counters, SHAPE_TEXT),
    OPERATION(describe_request, SHAPE_PAYLOAD, SHAPE_KEY, SHAPE_KEY, SHAPE_REQUEST,
              SHAPE_BYTES("requestId", REQUEST_ID_BYTES)),
    OPERATION(answer_request, SHAPE_DATAGRAM, SHAPE_REQUEST, SHAPE_ANY),
    {0},
};

static const struct limit LIMITS[] = {
    {"refreshMs", MCT_REFRESH_MS},
    {"minuteMs", MCT_MINUTE_MS},
    {"ringSlots", MCTINY_RING_SLOTS},
    {"counters", MCT_COUNTERS},
    {"overloadCounter", MCT_DROPPED_OVERLOAD},
    {"unsendableCounter", MCT_DROPPED_UNSENDABLE},
    {0},
};

const struct subject MCT_RESPONDER_SUBJECT = {OPERATIONS, LIMITS};
