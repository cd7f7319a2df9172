/*
 * A first query costs a McEliece decapsulation, and anyone can make one up. So first
 * queries wait in a queue of fixed size and are answered one at a time, when nothing else is in
 * hand: a flood of them delays new clients, but not exchanges that are under way.
 */
#include "worker.h"

#include <stdlib.h>
#include <string.h>

#include "crypto/secrets.h"
#include "platform/command.h"

enum {
    /* An idle worker wakes this often, to drop old keys and to notice a stop. */
    IDLE_US = 100000,
    /* Endless other traffic must not shut new clients out altogether. */
    BATCHES_PER_FIRST_QUERY = 4,
};

/* Only this thread writes its counters, so the addition need not be atomic. */
static void count(struct worker *worker, unsigned counter, uint64_t amount)
{
    _Atomic uint64_t *total = &worker->counters[counter];
    atomic_store_explicit(total, atomic_load_explicit(total, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

static bool follow_keys(struct worker *worker)
{
    if (!mct_update_key_copy(&worker->keys, &worker->server->keys)) {
        return true;
    }
    uint8_t seed[MCTINY_SEED_BYTES];
    if (!mct_random_seed(seed)) {
        return mct_fail(NO_RANDOMNESS);
    }
    const enum mctiny_status status = mctiny_responder_start(worker->responder, &worker->keys.ring,
                                                             worker->server->require_hybrid, seed);
    WIPE(seed);
    return status == MCTINY_OK || mct_fail("%s", mctiny_status_text(status));
}

/* Replaces a query with its reply, which may be empty. */
static void answer(struct worker *worker, struct mct_packet *packet)
{
    struct mctiny_response *response = &worker->response;
    const enum mctiny_outcome outcome =
        mctiny_respond(response, worker->responder, worker->keys.identities,
                       worker->keys.identity_count, packet->bytes, packet->length);
    count(worker, outcome, 1);
    if (outcome == MCTINY_ACCEPTED_REQUEST) {
        struct mctiny_request *echoed = &response->request;
        packet->length = (uint32_t)mctiny_answer_request(packet->bytes, echoed, MCTINY_OK,
                                                         echoed->payload, echoed->length);
    } else {
        packet->length = response->length;
        memcpy(packet->bytes, response->reply, response->length);
    }
}

static void postpone(struct worker *worker, struct mct_packet *packet)
{
    if (worker->waiting_count == WAITING_FIRST_QUERIES) {
        count(worker, DROPPED_OVERLOAD, 1);
    } else {
        const uint32_t tail = worker->waiting_head + worker->waiting_count++;
        worker->waiting[tail % WAITING_FIRST_QUERIES] = *packet;
    }
    packet->length = 0;
}

static void send_and_forget(struct worker *worker, struct mct_packet *packets, size_t packet_count)
{
    count(worker, DROPPED_UNSENDABLE, mct_return_packets(worker->socket, packets, packet_count));
    mctiny_responder_forget(worker->responder);
}

static size_t serve_batch(struct worker *worker)
{
    const size_t received = mct_receive_packets(worker->socket, worker->batch);
    for (size_t i = 0; i < received; i++) {
        struct mct_packet *packet = &worker->batch[i];
        if (mctiny_is_first_query(packet->bytes, packet->length)) {
            postpone(worker, packet);
        } else {
            answer(worker, packet);
        }
    }
    if (received > 0) {
        send_and_forget(worker, worker->batch, received);
    }
    return received;
}

static void serve_first_query(struct worker *worker)
{
    struct mct_packet *packet = &worker->waiting[worker->waiting_head];
    worker->waiting_head = (worker->waiting_head + 1) % WAITING_FIRST_QUERIES;
    worker->waiting_count--;
    answer(worker, packet);
    send_and_forget(worker, packet, 1);
    WIPE(*packet);
}

static void run(void *argument)
{
    struct worker *worker = argument;
    struct server *server = worker->server;
    for (uint32_t round = 0; !server->stopping; round++) {
        if (!follow_keys(worker)) {
            server->failed = true;
            server->stopping = true;
            return;
        }
        const bool drained = serve_batch(worker) < MCT_BATCH_PACKETS;
        if (worker->waiting_count > 0 && (drained || round % BATCHES_PER_FIRST_QUERY == 0)) {
            serve_first_query(worker);
        } else if (drained) {
            mct_wait_readable(&worker->socket, 1, IDLE_US);
        }
    }
}

static void release(struct worker *worker)
{
    mct_wipe_key_copy(&worker->keys);
    free(worker->keys.identities);
    if (worker->responder) {
        mctiny_wipe(worker->responder, mctiny_responder_bytes());
    }
    free(worker->responder);
    WIPE(*worker);
    free(worker);
}

bool mct_start_worker(struct server *server, mct_socket socket)
{
    struct worker *worker = malloc(sizeof *worker);
    if (!worker) {
        return mct_fail("there is not enough memory");
    }
    WIPE(*worker); /* Touches every page now, so that a flood cannot make the process grow. */
    worker->server = server;
    worker->socket = socket;
    worker->responder = calloc(1, mctiny_responder_bytes());
    if (!worker->responder || !mct_reserve_key_copy(&worker->keys) ||
        !mct_thread_start(&worker->thread, run, worker)) {
        release(worker);
        return mct_fail("there is not enough memory for another thread");
    }
    server->workers[server->worker_count++] = worker;
    return true;
}

void mct_stop_workers(struct server *server)
{
    while (server->worker_count > 0) {
        struct worker *worker = server->workers[--server->worker_count];
        mct_thread_join(&worker->thread);
        release(worker);
    }
}
