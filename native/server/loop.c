/*
 * A first query costs a McEliece decapsulation, and anyone can make one up. So first
 * queries wait in a queue of fixed size and are answered one at a time, when nothing else is in
 * hand: a flood of them delays new clients, but not exchanges that are under way.
 */
#include "server/loop.h"

#include <stdlib.h>
#include <string.h>

#include "core/handshake/wire.h"
#include "crypto/secrets.h"

enum {
    /* An idle loop wakes this often, to drop old keys and to notice a stop. */
    IDLE_MS = 100,
    /* What a decapsulation uses, and the stack that is wiped below it. */
    ANSWER_STACK_BYTES = 80 * 1024,
    /* Endless other traffic must not shut new clients out altogether. */
    BATCHES_PER_FIRST_QUERY = 4,
    WAITING_FIRST_QUERIES = 128,
};

struct first_query {
    struct mct_origin origin;
    struct hello hello;
};

struct mct_loop {
    struct mct_server *server;
    struct mct_thread thread;
    struct mct_port port;
    uint32_t key_version;
    struct mct_identity_set identities;
    struct mctiny_responder *responder;
    struct mctiny_response response;
    struct mct_file_task file_task;
    uint32_t unannounced_tasks;
    uint32_t now; /* in seconds since 1970, for address tokens */
    struct mct_packet batch[MCT_BATCH_PACKETS];

    struct first_query waiting[WAITING_FIRST_QUERIES];
    uint32_t waiting_head;
    uint32_t waiting_count;
    uint32_t turns;

    _Atomic uint64_t counters[MCT_COUNTERS];
};

static size_t receive_from_socket(struct mct_port *port,
                                  struct mct_packet packets[MCT_BATCH_PACKETS])
{
    return port->receiver ? mct_receive_runs(port->socket, packets, port->receiver)
                          : mct_receive_packets(port->socket, packets);
}

static size_t send_to_socket(struct mct_port *port, struct mct_packet *packets, size_t count)
{
    return mct_return_packets(port->socket, packets, count, &port->offload);
}

static void wait_for_socket(struct mct_port *port, uint32_t timeout_ms)
{
    mct_wait_readable(&port->socket, 1, UINT64_C(1000) * timeout_ms);
}

struct mct_port mct_socket_port(mct_socket socket, bool offload)
{
    return (struct mct_port){receive_from_socket, send_to_socket, wait_for_socket, .socket = socket,
                             .offload = offload};
}

uint64_t mct_loop_count(const struct mct_loop *loop, unsigned counter)
{
    return atomic_load_explicit(&loop->counters[counter], memory_order_relaxed);
}

/* Only this thread writes its counters, so the addition need not be atomic. */
static void count(struct mct_loop *loop, unsigned counter, uint64_t amount)
{
    atomic_store_explicit(&loop->counters[counter], mct_loop_count(loop, counter) + amount,
                          memory_order_relaxed);
}

void mct_key_loop(struct mct_loop *loop, const uint8_t seed[MCTINY_SEED_BYTES])
{
    struct mct_server *server = loop->server;
    const struct mct_key_settings *settings = &server->keys.settings;
    struct mctiny_responder *responder = loop->responder;
    mct_lock(&server->lock);
    struct mctiny_ring ring = server->view.tickets.ring;
    loop->key_version = server->key_version;
    mct_replace_identities(&loop->identities, server->identities.identities,
                           server->identities.count);
    mct_unlock(&server->lock);
    /* An empty ring is refused, and a wiped responder answers nothing. */
    if (mctiny_responder_start(responder, &ring, settings->require_hybrid, seed) != MCTINY_OK) {
        mctiny_wipe(responder, mctiny_responder_bytes());
    } else if (!settings->runs_once) {
        mctiny_responder_allow_replays(responder);
    }
    WIPE(ring);
}

/* A socket's `control` is the server's own address, which replicas need not share. */
static struct span address_of(uint8_t room[sizeof(struct mct_origin)],
                              const struct mct_origin *origin)
{
    const struct span place = origin->channel == 0
                                  ? (struct span){origin->peer.bytes, origin->peer.length}
                                  : (struct span){origin->control, origin->control_length};
    memcpy(room, &origin->channel, sizeof origin->channel);
    memcpy(room + sizeof origin->channel, place.bytes, place.length);
    return (struct span){room, sizeof origin->channel + place.length};
}

static bool pass_to_readers(struct mct_loop *loop, const struct mct_origin *origin)
{
    struct mct_files *files = loop->server->files;
    const struct mct_file_settings *settings = &files->settings;
    loop->file_task.origin = *origin;
    const bool taken = settings->authorise
                           ? settings->authorise(settings->context, &loop->file_task)
                           : mct_post_quietly(&files->tasks, &loop->file_task);
    loop->unannounced_tasks += settings->authorise == NULL;
    WIPE(loop->file_task);
    return taken;
}

static unsigned respond(struct mct_loop *loop, const struct mct_packet *packet)
{
    uint8_t room[sizeof packet->origin];
    const struct file_turn files = {address_of(room, &packet->origin), loop->now,
                                    &loop->file_task.request};
    const enum mctiny_outcome outcome = mct_respond_with_files(
        &loop->response, loop->responder, loop->identities.identities, loop->identities.count,
        (struct span){packet->bytes, packet->length}, loop->server->files ? &files : NULL);
    const bool needs_disk = loop->response.length == 0 &&
                            (outcome == MCTINY_ANSWERED_LOOKUP || outcome == MCTINY_ANSWERED_READ);
    return needs_disk && !pass_to_readers(loop, &packet->origin) ? MCT_DROPPED_OVERLOAD : outcome;
}

/* Replaces a query with its reply, which may be empty. */
static void answer(struct mct_loop *loop, struct mct_packet *packet)
{
    const struct mct_request_handler *handler = &loop->server->handler;
    struct mctiny_response *response = &loop->response;
    unsigned outcome = respond(loop, packet);
    packet->length = response->length;
    memcpy(packet->bytes, response->reply, response->length);
    if (outcome == MCTINY_ACCEPTED_REQUEST &&
        !handler->take(handler->context, &response->request, packet)) {
        outcome = MCT_DROPPED_OVERLOAD;
    }
    count(loop, outcome, 1);
    if (response->identity &&
        (outcome == MCTINY_ANSWERED_PHASE_0 || outcome == MCTINY_ANSWERED_PHASE_3)) {
        mct_count_use(loop->server, response->identity, outcome == MCTINY_ANSWERED_PHASE_3);
    }
}

static void postpone(struct mct_loop *loop, struct mct_packet *packet)
{
    if (loop->waiting_count == WAITING_FIRST_QUERIES) {
        count(loop, MCT_DROPPED_OVERLOAD, 1);
    } else {
        const uint32_t tail = loop->waiting_head + loop->waiting_count++;
        struct first_query *query = &loop->waiting[tail % WAITING_FIRST_QUERIES];
        query->origin = packet->origin;
        memcpy(&query->hello, packet->bytes, sizeof query->hello);
    }
    packet->length = 0;
}

static void send_and_forget(struct mct_loop *loop, struct mct_packet *packets, size_t packet_count)
{
    const struct mct_request_handler *handler = &loop->server->handler;
    struct mct_port *port = &loop->port;
    count(loop, MCT_DROPPED_UNSENDABLE, port->send_back(port, packets, packet_count));
    if (loop->unannounced_tasks > 0) {
        mct_wake_readers(loop->server->files, loop->unannounced_tasks);
        loop->unannounced_tasks = 0;
    }
    if (handler->end_batch) {
        handler->end_batch(handler->context);
    }
    mctiny_responder_forget(loop->responder);
}

/* A client's packets are answered together, so that they share the opening of its cookie. */
static void serve_batch(struct mct_loop *loop, size_t received)
{
    struct mct_packet *grouped[MCT_BATCH_PACKETS];
    mct_group_packets(grouped, loop->batch, received);
    for (size_t i = 0; i < received; i++) {
        struct mct_packet *packet = grouped[i];
        if (mctiny_is_first_query(packet->bytes, packet->length)) {
            postpone(loop, packet);
        } else {
            answer(loop, packet);
        }
    }
    if (received > 0) {
        send_and_forget(loop, loop->batch, received);
    }
}

static void serve_first_query(struct mct_loop *loop)
{
    struct first_query *query = &loop->waiting[loop->waiting_head];
    struct mct_packet *packet = loop->batch;
    packet->origin = query->origin;
    packet->length = sizeof query->hello;
    memcpy(packet->bytes, &query->hello, sizeof query->hello);
    WIPE(*query);
    loop->waiting_head = (loop->waiting_head + 1) % WAITING_FIRST_QUERIES;
    loop->waiting_count--;
    answer(loop, packet);
    send_and_forget(loop, packet, 1);
    WIPE(*packet);
}

/* Returns whether there may be more to do at once. */
static bool serve(struct mct_loop *loop, size_t received, int64_t wall_ms)
{
    loop->now = (uint32_t)(wall_ms / 1000);
    const bool drained = received < MCT_BATCH_PACKETS;
    const bool is_due = loop->turns++ % BATCHES_PER_FIRST_QUERY == 0;
    serve_batch(loop, received);
    if (loop->waiting_count > 0 && (drained || is_due)) {
        serve_first_query(loop);
        return true;
    }
    return !drained;
}

bool mct_turn_loop(struct mct_loop *loop, int64_t wall_ms)
{
    return serve(loop, loop->port.receive(&loop->port, loop->batch), wall_ms);
}

void mct_release_loop(struct mct_loop *loop)
{
    mct_release_identities(&loop->identities);
    if (loop->responder) {
        mctiny_wipe(loop->responder, mctiny_responder_bytes());
    }
    free(loop->responder);
    free(loop->port.receiver);
    WIPE(*loop);
    free(loop);
}

/* Touches every page now, so that a flood cannot make the process grow. */
static void *claim(size_t bytes)
{
    void *memory = malloc(bytes);
    if (memory) {
        mctiny_wipe(memory, bytes);
    }
    return memory;
}

struct mct_loop *mct_add_loop(struct mct_server *server, struct mct_port port)
{
    struct mct_loop *loop = claim(sizeof *loop);
    if (loop) {
        loop->server = server;
        loop->port = port;
        loop->responder = claim(mctiny_responder_bytes());
        if (loop->responder && mct_reserve_identities(&loop->identities)) {
            return server->loops[server->loop_count++] = loop;
        }
        mct_release_loop(loop);
    }
    mct_tell(&server->keys.settings.notes, MCT_NOTE_MEMORY_FAILED, NO_THREAD);
    return NULL;
}

/* ---- On a thread of its own ---- */

static bool follow_keys(struct mct_loop *loop)
{
    if (mct_is_stuck(loop->server)) {
        mctiny_wipe(loop->responder, mctiny_responder_bytes());
        loop->key_version = UINT32_MAX; /* No keys have it, so it takes them again afterwards. */
        return true;
    }
    if (loop->key_version == loop->server->key_version) {
        return true;
    }
    uint8_t seed[MCTINY_SEED_BYTES];
    if (!mct_draw_seed(seed, loop->server)) {
        return false;
    }
    mct_key_loop(loop, seed);
    WIPE(seed);
    return true;
}

/* Touches that stack now, so that the first client does not make the process grow. */
__attribute__((noinline)) static void claim_answer_stack(void)
{
    uint8_t room[ANSWER_STACK_BYTES];
    WIPE(room);
}

static void run(void *argument)
{
    claim_answer_stack();
    struct mct_loop *loop = argument;
    struct mct_server *server = loop->server;
    struct mct_port *port = &loop->port;
    while (!server->stopping) {
        const size_t received = port->receive(port, loop->batch);
        if (!follow_keys(loop)) {
            server->failed = true;
            server->stopping = true;
        } else if (!serve(loop, received, mct_wall_ms())) {
            port->wait(port, IDLE_MS);
        }
    }
}

static bool claim_receiver(struct mct_port *port)
{
    return !port->offload || !mct_start_offload(port->socket) ||
           (port->receiver = claim(sizeof *port->receiver)) != NULL;
}

bool mct_start_loop(struct mct_server *server, struct mct_port port)
{
    struct mct_loop *loop = mct_add_loop(server, port);
    if (loop && !(claim_receiver(&loop->port) && mct_thread_start(&loop->thread, run, loop))) {
        mct_release_loop(server->loops[--server->loop_count]);
        return mct_tell(&server->keys.settings.notes, MCT_NOTE_MEMORY_FAILED, NO_THREAD);
    }
    return loop != NULL;
}

void mct_stop_loops(struct mct_server *server)
{
    server->stopping = true;
    for (uint32_t i = 0; i < server->loop_count; i++) {
        mct_thread_join(&server->loops[i]->thread);
    }
    if (server->files) {
        mct_stop_readers(server->files);
    }
}
