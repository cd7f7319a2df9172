#include "server/service.h"

#include <stdio.h>
#include <stdlib.h>

#include "crypto/secrets.h"

enum {
    /* Each is about what a socket's buffer would hold. */
    WAITING_REQUESTS = 1024,
    WAITING_PACKETS = 2048,
    WAITING_NOTES = 16,
    NAP_MS = 25,
};

static void wake(struct mct_service *service)
{
    if (service->waker.wake && !atomic_exchange(&service->woken, true)) {
        service->waker.wake(service->waker.context);
    }
}

static void hear(void *context, enum mct_note_kind kind, const char *message)
{
    struct mct_service *service = context;
    struct mct_note note = {.kind = kind};
    snprintf(note.message, sizeof note.message, "%s", message);
    mct_post(&service->notes, &note);
    wake(service);
}

/* Wipes `waiting`. */
static bool pass_to_program(struct mct_service *service, struct mct_waiting_request *waiting)
{
    const bool taken = mct_post(&service->requests, waiting);
    service->has_news = true;
    WIPE(*waiting);
    return taken;
}

static bool take_request(void *context, struct mctiny_request *request, struct mct_packet *packet)
{
    struct mct_waiting_request waiting = {.request = *request, .origin = packet->origin};
    WIPE(*request);
    return pass_to_program(context, &waiting);
}

static bool authorise_files(void *context, const struct mct_file_task *task)
{
    struct mct_waiting_request waiting = {
        .file_request = task->request, .is_for_files = true, .origin = task->origin};
    return pass_to_program(context, &waiting);
}

static void end_batch(void *context)
{
    struct mct_service *service = context;
    if (atomic_exchange(&service->has_news, false)) {
        wake(service);
    }
}

/* ---- The program's channels, as a loop's port ---- */

static size_t receive_queries(struct mct_port *port, struct mct_packet packets[MCT_BATCH_PACKETS])
{
    struct mct_service *service = port->context;
    return mct_collect(packets, MCT_BATCH_PACKETS, &service->queries);
}

/* Empties the packets that are for channels, and returns how many of them found no room. */
static size_t post_replies(struct mct_service *service, struct mct_packet *packets, size_t count)
{
    size_t failed = 0;
    for (size_t i = 0; i < count; i++) {
        if (packets[i].length > 0 && packets[i].origin.channel != 0) {
            failed += !mct_post(&service->replies, &packets[i]);
            packets[i].length = 0;
            service->has_news = true;
        }
    }
    return failed;
}

static size_t send_replies(struct mct_port *port, struct mct_packet *packets, size_t count)
{
    return post_replies(port->context, packets, count);
}

static void wait_for_queries(struct mct_port *port, uint32_t timeout_ms)
{
    struct mct_service *service = port->context;
    mct_await_mail(&service->queries, timeout_ms);
}

/* ---- Answers ---- */

static size_t send_file_replies(void *context, struct mct_packet *packets, size_t count,
                                bool *offload)
{
    struct mct_service *service = context;
    const size_t failed = post_replies(service, packets, count);
    end_batch(service);
    return service->socket == MCT_NO_SOCKET
               ? failed
               : failed + mct_return_packets(service->socket, packets, count, offload);
}

static void answer_for_files(struct mct_service *service, struct mct_waiting_request *waiting,
                             bool is_admitted)
{
    struct mct_file_task task = {waiting->file_request, waiting->origin, !is_admitted};
    service->lost += !service->server.files || !mct_post(&service->server.files->tasks, &task);
    WIPE(task);
    WIPE(*waiting);
    mct_wipe_registers();
}

void mct_answer(struct mct_service *service, struct mct_waiting_request *waiting,
                enum mctiny_status status, const uint8_t *payload, size_t length)
{
    if (waiting->is_for_files) {
        answer_for_files(service, waiting, status == MCTINY_OK);
        return;
    }
    struct mct_packet *packet = &service->answers[service->answer_count];
    packet->origin = waiting->origin;
    packet->length =
        (uint32_t)mctiny_answer_request(packet->bytes, &waiting->request, status, payload, length);
    if (packet->origin.channel != 0) {
        service->lost += !mct_post(&service->replies, packet);
    } else if (++service->answer_count == MCT_ANSWERS_PER_BURST) {
        mct_send_answers(service);
    }
}

void mct_send_answers(struct mct_service *service)
{
    if (service->answer_count > 0) {
        service->lost += mct_return_packets(service->socket, service->answers,
                                            service->answer_count, &service->offload);
    }
    service->answer_count = 0;
}

/* ---- Without threads ---- */

static bool open_server(struct mct_service *service)
{
    const struct mct_service_settings *settings = &service->settings;
    const struct mct_file_settings files = {
        .store = settings->store,
        .max_rate = settings->max_file_rate,
        .readers = 1,
        .notes = settings->keys.notes,
        .send = send_file_replies,
        .authorise = settings->authorises_files ? authorise_files : NULL,
        .context = service,
    };
    const struct mct_request_handler handler = {take_request, end_batch, service};
    return mct_open_server(&service->server, &settings->keys, &handler) &&
           (files.store[0] == '\0' || (service->server.files = mct_open_files(&files)) != NULL);
}

bool mct_open_service(struct mct_service *service)
{
    const struct mct_port channels = {receive_queries, send_replies, .context = service};
    return open_server(service) &&
           (service->turned_loop = mct_add_loop(&service->server, channels)) != NULL;
}

/* ---- With threads: the keeper of the keys, which starts one for each loop ---- */

static bool listen_for_packets(struct mct_service *service)
{
    const struct mct_service_settings *settings = &service->settings;
    struct mct_address address;
    const char *cause = NULL;
    if (mct_resolve(&address, 1, settings->host, settings->port, &cause) > 0) {
        service->socket = mct_udp_listen(&address, settings->shares_port);
        cause = mct_net_error();
    }
    if (service->socket == MCT_NO_SOCKET) {
        return mct_tell(&settings->keys.notes, MCT_NOTE_LISTEN_FAILED, "%s", cause);
    }
    service->address = mct_describe_address(&address);
    return mct_start_loop(&service->server, mct_socket_port(service->socket, true));
}

static bool start(struct mct_service *service)
{
    const struct mct_service_settings *settings = &service->settings;
    struct mct_server *server = &service->server;
    const struct mct_port channels = {receive_queries, send_replies, wait_for_queries,
                                      .context = service};
    return open_server(service) && mct_check_keys(&server->keys) && mct_keep_keys(server) &&
           (settings->host[0] == '\0' || listen_for_packets(service)) &&
           (!settings->has_channels || mct_start_loop(server, channels)) &&
           (!server->files || mct_start_readers(server->files));
}

static void keep(void *argument)
{
    struct mct_service *service = argument;
    struct mct_server *server = &service->server;
    bool good = start(service);
    if (good) {
        service->phase = MCT_SERVICE_RUNNING;
        wake(service);
    }
    for (uint32_t naps = 1; good && !server->stopping; naps++) {
        mct_sleep_ms(NAP_MS);
        if (naps % (MCT_REFRESH_MS / NAP_MS) == 0) {
            good = mct_keep_keys(server);
        }
    }
    mct_stop_loops(server);
    mct_wipe_stack();
    service->phase = MCT_SERVICE_ENDED;
    wake(service);
}

bool mct_run_service(struct mct_service *service, struct mct_waker waker)
{
    service->waker = waker;
    if (!mct_thread_start(&service->keeper, keep, service)) {
        service->waker = (struct mct_waker){0};
        return false;
    }
    return true;
}

/* ---- Making and closing ---- */

static void release(struct mct_service *service)
{
    mct_close_mailbox(&service->notes);
    mct_close_mailbox(&service->requests);
    mct_close_mailbox(&service->queries);
    mct_close_mailbox(&service->replies);
    free(service);
}

struct mct_service *mct_new_service(const struct mct_service_settings *settings)
{
    struct mct_service *service = calloc(1, sizeof *service);
    if (!service) {
        return NULL;
    }
    service->settings = *settings;
    service->settings.keys.directory = settings->directory[0] ? service->settings.directory : NULL;
    service->settings.keys.notes = (struct mct_notes){hear, service};
    service->socket = MCT_NO_SOCKET;
    service->offload = true;

    const size_t packets = settings->has_channels ? WAITING_PACKETS : 1;
    bool good = mct_open_mailbox(&service->notes, sizeof(struct mct_note), WAITING_NOTES);
    good &=
        mct_open_mailbox(&service->requests, sizeof(struct mct_waiting_request), WAITING_REQUESTS);
    good &= mct_open_mailbox(&service->queries, sizeof(struct mct_packet), packets);
    good &= mct_open_mailbox(&service->replies, sizeof(struct mct_packet), packets);
    if (!good) {
        release(service);
        return NULL;
    }
    return service;
}

void mct_close_service(struct mct_service *service)
{
    if (!service) {
        return;
    }
    if (service->waker.wake) {
        service->server.stopping = true;
        mct_thread_join(&service->keeper);
        mct_close(service->socket);
        service->waker.let_go(service->waker.context);
    }
    mct_close_server(&service->server);
    release(service);
}
