/*
 * A first query costs a McEliece decapsulation, and anyone can make one up. So first
 * queries wait in a queue of fixed size and are answered one at a time, when nothing else is in
 * hand: a flood of them delays new clients, but not exchanges that are under way.
 */
#include "server/worker.h"

#include <stdlib.h>
#include <string.h>

#include "core/handshake/wire.h"
#include "crypto/secrets.h"

enum {
    /* An idle worker wakes this often, to drop old keys and to notice a stop. */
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

struct mct_worker {
    struct mct_server *server;
    struct mct_thread thread;
    struct mct_port port;
    struct mct_key_copy keys;
    struct mctiny_responder *responder;
    struct mctiny_response response;
    struct mct_packet batch[MCT_BATCH_PACKETS];

    struct first_query waiting[WAITING_FIRST_QUERIES];
    uint32_t waiting_head;
    uint32_t waiting_count;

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

uint64_t mct_worker_count(const struct mct_worker *worker, unsigned counter)
{
    return atomic_load_explicit(&worker->counters[counter], memory_order_relaxed);
}

/* Only this thread writes its counters, so the addition need not be atomic. */
static void count(struct mct_worker *worker, unsigned counter, uint64_t amount)
{
    atomic_store_explicit(&worker->counters[counter], mct_worker_count(worker, counter) + amount,
                          memory_order_relaxed);
}

static bool follow_keys(struct mct_worker *worker)
{
    if (!mct_update_key_copy(&worker->keys, worker->server)) {
        return true;
    }
    uint8_t seed[MCTINY_SEED_BYTES];
    if (!mct_draw_seed(seed, worker->server)) {
        return false;
    }
    mct_key_responder(worker->responder, &worker->keys.ring, &worker->server->keys.settings, seed);
    WIPE(seed);
    return true;
}

/* Replaces a query with its reply, which may be empty. */
static void answer(struct mct_worker *worker, struct mct_packet *packet)
{
    const struct mct_request_handler *handler = &worker->server->handler;
    struct mctiny_response *response = &worker->response;
    unsigned outcome = mctiny_respond(response, worker->responder, worker->keys.identities,
                                      worker->keys.identity_count, packet->bytes, packet->length);
    packet->length = response->length;
    memcpy(packet->bytes, response->reply, response->length);
    if (outcome == MCTINY_ACCEPTED_REQUEST &&
        !handler->take(handler->context, &response->request, packet)) {
        outcome = MCT_DROPPED_OVERLOAD;
    }
    count(worker, outcome, 1);
}

static void postpone(struct mct_worker *worker, struct mct_packet *packet)
{
    if (worker->waiting_count == WAITING_FIRST_QUERIES) {
        count(worker, MCT_DROPPED_OVERLOAD, 1);
    } else {
        const uint32_t tail = worker->waiting_head + worker->waiting_count++;
        struct first_query *query = &worker->waiting[tail % WAITING_FIRST_QUERIES];
        query->origin = packet->origin;
        memcpy(&query->hello, packet->bytes, sizeof query->hello);
    }
    packet->length = 0;
}

static void send_and_forget(struct mct_worker *worker, struct mct_packet *packets,
                            size_t packet_count)
{
    const struct mct_request_handler *handler = &worker->server->handler;
    struct mct_port *port = &worker->port;
    count(worker, MCT_DROPPED_UNSENDABLE, port->send_back(port, packets, packet_count));
    if (handler->end_batch) {
        handler->end_batch(handler->context);
    }
    mctiny_responder_forget(worker->responder);
}

/* A client's packets are answered together, so that they share the opening of its cookie. */
static void serve_batch(struct mct_worker *worker, size_t received)
{
    struct mct_packet *grouped[MCT_BATCH_PACKETS];
    mct_group_packets(grouped, worker->batch, received);
    for (size_t i = 0; i < received; i++) {
        struct mct_packet *packet = grouped[i];
        if (mctiny_is_first_query(packet->bytes, packet->length)) {
            postpone(worker, packet);
        } else {
            answer(worker, packet);
        }
    }
    if (received > 0) {
        send_and_forget(worker, worker->batch, received);
    }
}

static void serve_first_query(struct mct_worker *worker)
{
    struct first_query *query = &worker->waiting[worker->waiting_head];
    struct mct_packet *packet = worker->batch;
    packet->origin = query->origin;
    packet->length = sizeof query->hello;
    memcpy(packet->bytes, &query->hello, sizeof query->hello);
    WIPE(*query);
    worker->waiting_head = (worker->waiting_head + 1) % WAITING_FIRST_QUERIES;
    worker->waiting_count--;
    answer(worker, packet);
    send_and_forget(worker, packet, 1);
    WIPE(*packet);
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
    struct mct_worker *worker = argument;
    struct mct_server *server = worker->server;
    struct mct_port *port = &worker->port;
    for (uint32_t round = 0; !server->stopping; round++) {
        const size_t received = port->receive(port, worker->batch);
        if (!follow_keys(worker)) {
            server->failed = true;
            server->stopping = true;
            return;
        }
        serve_batch(worker, received);
        const bool drained = received < MCT_BATCH_PACKETS;
        if (worker->waiting_count > 0 && (drained || round % BATCHES_PER_FIRST_QUERY == 0)) {
            serve_first_query(worker);
        } else if (drained) {
            port->wait(port, IDLE_MS);
        }
    }
}

void mct_release_worker(struct mct_worker *worker)
{
    mct_release_key_copy(&worker->keys);
    if (worker->responder) {
        mctiny_wipe(worker->responder, mctiny_responder_bytes());
    }
    free(worker->responder);
    free(worker->port.receiver);
    WIPE(*worker);
    free(worker);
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

static bool claim_receiver(struct mct_port *port)
{
    return !port->offload || !mct_start_offload(port->socket) ||
           (port->receiver = claim(sizeof *port->receiver)) != NULL;
}

bool mct_start_worker(struct mct_server *server, struct mct_port port)
{
    struct mct_worker *worker = claim(sizeof *worker);
    if (worker) {
        worker->server = server;
        worker->port = port;
        worker->responder = claim(mctiny_responder_bytes());
        if (worker->responder && claim_receiver(&worker->port) &&
            mct_reserve_key_copy(&worker->keys) && mct_thread_start(&worker->thread, run, worker)) {
            server->workers[server->worker_count++] = worker;
            return true;
        }
        mct_release_worker(worker);
    }
    return mct_tell(&server->keys.settings.notes, MCT_NOTE_MEMORY_FAILED, NO_THREAD);
}

void mct_join_worker(struct mct_worker *worker)
{
    mct_thread_join(&worker->thread);
}
