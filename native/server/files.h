/*
 * A server's files. The loops check each look-up and read, and post it here. Other threads then
 * wait for the disk, seal the replies and send them, so a slow disk delays only downloads.
 *
 * No name from the network reaches the file system: each path here is made from a hash.
 */
#ifndef MCT_SERVER_FILES_H
#define MCT_SERVER_FILES_H

#include <stdatomic.h>

#include "core/files/file_responder.h"
#include "platform/files.h"
#include "platform/net.h"
#include "server/counters.h"
#include "server/mailbox.h"
#include "server/notes.h"

/* Secret. */
struct mct_file_task {
    struct file_request request;
    struct mct_origin origin;
    bool is_refused;
};

struct mct_file_settings {
    const char *store;
    uint64_t max_rate; /* in bytes a second, for all clients together; 0 for no cap */
    uint32_t readers;
    bool confines_readers; /* to the store */
    struct mct_notes notes;
    /* As mct_return_packets(), on a reader's thread. */
    size_t (*send)(void *context, struct mct_packet *packets, size_t count, bool *offload);
    /* If set, it takes each task from the loops, and posts it later. False if it has no room. */
    bool (*authorise)(void *context, const struct mct_file_task *task);
    void *context;
};

/* Three runs are as many as the system takes in one message. */
enum { MCT_TASKS_PER_SEND = 3 };

/* What one thread needs to serve a task. Secret. */
struct mct_file_reader {
    struct mct_files *files;
    struct mct_thread thread;
    struct mct_file_task task;
    bool is_checking_store; /* since the task's file is missing */

    /* What to read next, and where to. */
    char path[MCT_PATH_BYTES];
    uint64_t offset;
    uint32_t length;
    uint8_t bytes[RUN_BYTES];

    struct mct_packet replies[MCT_TASKS_PER_SEND * BLOCKS_PER_RUN];
    uint32_t reply_count;
    uint32_t tasks_unsent;
    bool offload;
};

struct mct_files {
    struct mct_file_settings settings;
    struct mct_mailbox tasks;
    atomic_bool stopping;
    uint32_t threads;
    _Atomic uint64_t paid_until_ns; /* the cap has been spent up to this time */
    _Atomic uint64_t quiet_until_us;
    _Atomic uint64_t sent_bytes;
    _Atomic uint64_t outcomes[MCT_FILE_OUTCOMES];
    struct mct_file_reader readers[];
};

MCTINY_MUST_CHECK bool mct_check_store(const char *store, const struct mct_notes *notes);

/* Checks the store, and claims all the memory that serving takes. NULL after a note. */
struct mct_files *mct_open_files(const struct mct_file_settings *settings);

/* Gives each reader a thread, or says why it cannot. */
MCTINY_MUST_CHECK bool mct_start_readers(struct mct_files *files);
void mct_stop_readers(struct mct_files *files);

/* After a batch. Woken for each task, a reader would open the file and send for each too. */
void mct_wake_readers(struct mct_files *files, uint32_t tasks);

/* For a program without threads, which reads by itself. False when no task is left. */
MCTINY_MUST_CHECK bool mct_next_read(struct mct_file_reader *reader, uint64_t now_us);
void mct_finish_read(struct mct_file_reader *reader, enum mct_file_error error, uint32_t length,
                     uint64_t now_us);

/* Both take NULL, for a server without files. Close them once the readers have stopped. */
struct mct_file_counts mct_file_counts(const struct mct_files *files);
void mct_close_files(struct mct_files *files);

#endif
