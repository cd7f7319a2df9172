/* A running server, server/service.h, and the view of the keys that it lends. */
#include "binding/binding.h"

#include "crypto/secrets.h"
#include "server/service.h"

#include <stddef.h>
#include <stdio.h>
#include <string.h>

/* Enough of a request's id that no two collide. */
enum { REQUEST_ID_BYTES = 16 };

#define SHAPE_SERVICE SHAPE_STRUCT("service", struct service_handle)
#define SHAPE_REQUEST SHAPE_STRUCT("request", struct mct_waiting_request)
#define SHAPE_FIGURES SHAPE_STRUCT("figures", struct mct_figures)

/* The first buffer of each operation that is named for it. */
#define SERVICE (((struct service_handle *)BUFFER(0))->service)

LIMIT(refreshMs, MCT_REFRESH_MS);
LIMIT(minuteMs, MCT_MINUTE_MS);
LIMIT(ringSlots, MCTINY_RING_SLOTS);
LIMIT(requestOriginAt, offsetof(struct mct_waiting_request, origin));

OPERATION(service_create, SHAPE_SERVICE, SHAPE_ANY, SHAPE_ANY)
{
    struct mct_service_settings settings = {
        .keys = {.is_supplied = NUMBER(0), .runs_once = NUMBER(1), .require_hybrid = NUMBER(2)},
        .has_channels = NUMBER(3),
        .port = (uint16_t)NUMBER(4),
        .shares_port = NUMBER(5),
    };
    snprintf(settings.directory, sizeof settings.directory, "%.*s", (int)LENGTH(1),
             (const char *)BUFFER(1));
    snprintf(settings.host, sizeof settings.host, "%.*s", (int)LENGTH(2), (const char *)BUFFER(2));
    SERVICE = mct_new_service(&settings);
    RESULTS(SERVICE != NULL);
}

/* Before it is opened or run. */
OPERATION(service_use_store, SHAPE_SERVICE, SHAPE_ANY)
{
    struct mct_service_settings *settings = &SERVICE->settings;
    snprintf(settings->store, sizeof settings->store, "%.*s", (int)LENGTH(1),
             (const char *)BUFFER(1));
    settings->max_file_rate = NUMBER(0);
    settings->authorises_files = NUMBER(1);
}

/* Gives the phase, and takes one note if there is any. */
OPERATION(service_look, SHAPE_SERVICE, SHAPE_TEXT)
{
    SERVICE->woken = false;
    const enum mct_service_phase phase = SERVICE->phase;
    struct mct_note note;
    if (mct_collect(&note, 1, &SERVICE->notes) == 0) {
        RESULTS(phase);
        return;
    }
    snprintf(BUFFER(1), TEXT_BYTES, "%s", note.message);
    RESULTS(phase, true, note.kind);
}

OPERATION(service_address, SHAPE_SERVICE, SHAPE_TEXT)
{
    mct_add_text(BUFFER(1), "%s", SERVICE->address.host);
    RESULTS(SERVICE->address.port);
}

#ifndef __EMSCRIPTEN__
/* Gives the port, or 0 if the request came by a channel. */
OPERATION(request_sender, SHAPE_TEXT, SHAPE_REQUEST)
{
    const struct mct_waiting_request *waiting = BUFFER(1);
    if (waiting->origin.channel == 0) {
        const struct mct_address_text sender = mct_describe_address(&waiting->origin.peer);
        mct_add_text(BUFFER(0), "%s", sender.host);
        RESULTS(sender.port);
    }
}
#endif

OPERATION(service_stop, SHAPE_SERVICE)
{
    SERVICE->server.stopping = true;
}

OPERATION(service_close, SHAPE_SERVICE)
{
    mct_close_service(SERVICE);
}

/* ---- Where the program turns the loop ---- */

OPERATION(service_open, SHAPE_SERVICE)
{
    RESULTS(mct_open_service(SERVICE));
}

OPERATION(service_check, SHAPE_SERVICE)
{
    RESULTS(mct_check_keys(&SERVICE->server.keys));
}

OPERATION(service_turn, SHAPE_SERVICE)
{
    RESULTS(mct_turn_loop(SERVICE->turned_loop, (int64_t)NUMBER(0)));
}

/* Gives whether the store is to be read, with the path, the offset and the length. */
OPERATION(service_next_read, SHAPE_SERVICE, SHAPE_TEXT)
{
    struct mct_files *files = SERVICE->server.files;
    if (files && mct_next_read(files->readers, NUMBER(0))) {
        snprintf(BUFFER(1), TEXT_BYTES, "%s", files->readers->path);
        RESULTS(true, (double)files->readers->offset, files->readers->length);
    }
}

OPERATION(service_finish_read, SHAPE_SERVICE, SHAPE_ANY)
{
    struct mct_file_reader *reader = SERVICE->server.files->readers;
    const uint32_t length = (uint32_t)(LENGTH(1) < reader->length ? LENGTH(1) : reader->length);
    memcpy(reader->bytes, BUFFER(1), length);
    mct_finish_read(reader, (enum mct_file_error)NUMBER(0), length, NUMBER(1));
}

OPERATION(service_count_loss, SHAPE_SERVICE)
{
    SERVICE->lost++;
}

/* ---- Keys. A service with threads keeps to the system's clocks, and draws its own seeds. ---- */

OPERATION(service_refresh, SHAPE_SERVICE, SHAPE_KEY, SHAPE_KEY)
{
    struct mct_server *server = &SERVICE->server;
    if (!SERVICE->turned_loop) {
        RESULTS(mct_keep_keys(server));
        return;
    }
    RESULTS(mct_keep_keys_at(server, (int64_t)NUMBER(0), (int64_t)NUMBER(1), BUFFER(1)));
    mct_key_loop(SERVICE->turned_loop, BUFFER(2));
}

OPERATION(service_supply_identities, SHAPE_SERVICE, SHAPE_IDENTITY)
{
    struct mct_server *server = &SERVICE->server;
    const size_t count = LENGTH(1) / sizeof(struct mctiny_identity);
    mct_lock(&server->keys_lock);
    RESULTS(mct_supply_identities(&server->keys, BUFFER(1), count));
    mct_unlock(&server->keys_lock);
}

OPERATION(service_supply_schedule, SHAPE_SERVICE, SHAPE_SCHEDULE)
{
    struct mct_server *server = &SERVICE->server;
    const int64_t steady_ms = SERVICE->turned_loop ? (int64_t)NUMBER(1) : mct_steady_ms();
    mct_lock(&server->keys_lock);
    mct_supply_schedule(&server->keys, BUFFER(1), (int64_t)NUMBER(0), steady_ms);
    mct_unlock(&server->keys_lock);
}

OPERATION(service_view, SHAPE_SERVICE, SHAPE_KEY_VIEW)
{
    mct_copy_view(BUFFER(1), &SERVICE->server);
}

/* ---- Datagrams on the program's channels, each with any return address ---- */

OPERATION(service_query, SHAPE_SERVICE, SHAPE_ANY, SHAPE_ANY)
{
    struct mct_packet packet = {
        .origin = {.channel = (uint32_t)NUMBER(0), .control_length = (uint32_t)LENGTH(2)},
        .length = (uint32_t)(LENGTH(1) < sizeof packet.bytes ? LENGTH(1) : sizeof packet.bytes),
    };
    const bool fits = LENGTH(2) <= sizeof packet.origin.control;
    memcpy(packet.origin.control, BUFFER(2), fits ? LENGTH(2) : 0);
    memcpy(packet.bytes, BUFFER(1), packet.length);
    SERVICE->lost += !fits || !mct_post(&SERVICE->queries, &packet);
}

/* Gives the channel, or 0 if no reply is waiting, and the two lengths. */
OPERATION(service_next_reply, SHAPE_SERVICE, SHAPE_DATAGRAM,
          SHAPE_BYTES("returnAddress", sizeof((struct mct_origin *)0)->control))
{
    struct mct_packet packet;
    if (mct_collect(&packet, 1, &SERVICE->replies) > 0) {
        memcpy(BUFFER(1), packet.bytes, packet.length);
        memcpy(BUFFER(2), packet.origin.control, sizeof packet.origin.control);
        RESULTS(packet.origin.channel, packet.length, packet.origin.control_length);
    }
}

/* ---- Requests ---- */

_Static_assert(offsetof(struct mct_waiting_request, request.peer) == 0, "it also serves as a peer");

OPERATION(service_next_request, SHAPE_SERVICE, SHAPE_REQUEST, SHAPE_PAYLOAD, SHAPE_KEY, SHAPE_KEY,
          SHAPE_BYTES("requestId", REQUEST_ID_BYTES))
{
    const struct mct_waiting_request *waiting = BUFFER(1);
    const struct mctiny_request *request = &waiting->request;
    if (mct_collect(BUFFER(1), 1, &SERVICE->requests) == 0) {
        return;
    }
    if (waiting->is_for_files) {
        memcpy(BUFFER(4), waiting->file_request.caller.fingerprint, MCTINY_HASH_BYTES);
        mct_wipe_registers();
        RESULTS(true, 0, 0, waiting->file_request.caller.has_key, 0, 0, true);
        return;
    }
    struct mctiny_caller caller;
    mctiny_request_caller(&caller, request);
    memcpy(BUFFER(2), request->payload, sizeof request->payload);
    memcpy(BUFFER(3), request->peer.fingerprint, MCTINY_HASH_BYTES);
    memcpy(BUFFER(4), caller.fingerprint, MCTINY_HASH_BYTES);
    memcpy(BUFFER(5), request->id, REQUEST_ID_BYTES);
    mct_wipe_registers();
    RESULTS(true, request->length, request->peer.mode, caller.has_key, request->key_minute,
            request->minute);
}

/* Says whether the reply is for a channel. */
OPERATION(service_answer, SHAPE_SERVICE, SHAPE_REQUEST, SHAPE_ANY)
{
    /* The first is for a payload, and the rest are REFUSALS in service.ts. */
    static const enum mctiny_status statuses[] = {MCTINY_OK, MCTINY_HANDLER_FAILED,
                                                  MCTINY_NOT_AUTHORIZED, MCTINY_OUTCOME_UNKNOWN};
    struct mct_waiting_request *waiting = BUFFER(1);
    const size_t index = NUMBER(0);
    const enum mctiny_status status =
        index < sizeof statuses / sizeof statuses[0] ? statuses[index] : MCTINY_HANDLER_FAILED;
    mct_answer(SERVICE, waiting, status, BUFFER(2), LENGTH(2));
    RESULTS(waiting->origin.channel != 0);
}

OPERATION(service_send_answers, SHAPE_SERVICE)
{
    mct_send_answers(SERVICE);
}

/* ---- Figures ---- */

OPERATION(service_figures, SHAPE_SERVICE, SHAPE_FIGURES)
{
    struct mct_figures *figures = BUFFER(1);
    *figures = mct_server_figures(&SERVICE->server);
    figures->counts[MCT_DROPPED_UNSENDABLE] += SERVICE->lost;
    RESULTS(SERVICE->server.key_version);
}

OPERATION(describe_figures, SHAPE_TEXT, SHAPE_FIGURES)
{
    const struct mct_figures *figures = BUFFER(1);
    const struct mct_key_status *keys = &figures->keys;
    struct mct_text text = {BUFFER(0), TEXT_BYTES, 0};
    mct_append(&text,
               "{\"identities\":%u,\"cookieKeyAgeMs\":%u,\"cookieKeyMinute\":%u,"
               "\"cookieKeyMode\":\"%s\",\"stateDirectoryOk\":%s",
               keys->identities, keys->age_ms, keys->minute,
               mct_key_mode_name(keys->mode % MCT_KEY_MODES), keys->healthy ? "true" : "false");
    mct_append_counts(&text, figures->counts);
    mct_append_file_counts(&text, &figures->files);
    mct_append(&text, "}");
}

/* Gives one identity's fingerprint, hellos and exchanges. */
OPERATION(identity_use, SHAPE_KEY, SHAPE_FIGURES)
{
    const struct mct_figures *figures = BUFFER(1);
    const struct mct_identity_use *use = &figures->uses[NUMBER(0) % MCT_MAX_IDENTITIES];
    memcpy(BUFFER(0), use->fingerprint, MCTINY_HASH_BYTES);
    RESULTS(use->hellos, use->exchanges);
}

/* ---- A view of the keys, which is the first buffer ---- */

OPERATION(view_schedule, SHAPE_KEY_VIEW, SHAPE_SCHEDULE)
{
    const struct mct_key_view *view = BUFFER(0);
    memcpy(BUFFER(1), &view->schedule, sizeof view->schedule);
    mct_wipe_registers();
}

/* Gives the generation, and the fingerprints with their count. */
OPERATION(view_names, SHAPE_KEY_VIEW, SHAPE_BYTES("generation", MCT_GENERATION_BYTES),
          SHAPE_BYTES("fingerprints", sizeof(uint8_t[MCT_MAX_IDENTITIES][HASH_BYTES])))
{
    const struct mct_key_view *view = BUFFER(0);
    memcpy(BUFFER(1), view->schedule.generation, MCT_GENERATION_BYTES);
    memcpy(BUFFER(2), view->tickets.fingerprints, sizeof view->tickets.fingerprints);
    RESULTS(view->tickets.identity_count);
}

static bool serves(const struct ticket_keys *keys, const uint8_t fingerprint[MCTINY_HASH_BYTES])
{
    for (uint32_t i = 0; i < keys->identity_count && i < MCT_MAX_IDENTITIES; i++) {
        if (memcmp(keys->fingerprints[i], fingerprint, MCTINY_HASH_BYTES) == 0) {
            return true;
        }
    }
    return false;
}

/* Writes the key, the peer and the client's fingerprint. */
OPERATION(view_open_ticket, SHAPE_KEY_VIEW, SHAPE_KEY, SHAPE_PEER, SHAPE_KEY, SHAPE_ANY)
{
    const struct ticket_keys *keys = BUFFER(0);
    struct mctiny_peer *peer = BUFFER(2);
    struct mctiny_caller caller = {0};
    enum mctiny_status status = mctiny_open_any_ticket(BUFFER(1), peer, &caller, &keys->ring,
                                                       BUFFER(4), LENGTH(4), NUMBER(0) != 0);
    if (status == MCTINY_OK && peer->mode == MCTINY_MODE_HYBRID &&
        !serves(keys, peer->fingerprint)) {
        mctiny_wipe(BUFFER(1), MCTINY_KEY_BYTES);
        WIPE(*peer);
        status = MCTINY_TICKET_INVALID;
    }
    memcpy(BUFFER(3), caller.fingerprint, sizeof caller.fingerprint);
    RESULTS(status, caller.has_key);
}
