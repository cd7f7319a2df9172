#include "server/files.h"

#include <stdlib.h>
#include <string.h>

#include "crypto/hex.h"
#include "crypto/secrets.h"
#include "platform/confine.h"

#define MARK_NAME "/mctiny-store"
#define MARK "mctiny file store 1\n"

enum {
    WAITING_TASKS = 512,
    IDLE_MS = 100,
    /* Under a cap, a quiet server may send this much of a second's bytes at once. */
    BURST_NS = 50 * 1000 * 1000,
    WARNING_INTERVAL_US = 10 * 1000 * 1000,
    LONGEST_NAME = sizeof "/objects//" + 2 * HASH_BYTES,
};

bool mct_check_store(const char *store, const struct mct_notes *notes)
{
    char path[MCT_PATH_BYTES];
    uint8_t mark[sizeof MARK];
    uint32_t length = 0;
    if (store[0] == '\0' || strlen(store) + LONGEST_NAME > sizeof path) {
        return mct_tell(notes, MCT_NOTE_STORE_FAILED, "the file store's path is empty or too long");
    }
    mct_append(&TEXT_IN(path), "%s" MARK_NAME, store);
    const enum mct_file_error error = mct_file_read(path, mark, sizeof mark, &length);
    if (error == MCT_FILE_MISSING || error == MCT_FILE_NOT_DIRECTORY) {
        return mct_tell(notes, MCT_NOTE_STORE_FAILED,
                        "%s: it is not a file store; make one with: mctiny publish SOURCE STORE",
                        store);
    }
    if (error != MCT_FILE_OK && error != MCT_FILE_TOO_LARGE) {
        return mct_tell(notes, MCT_NOTE_STORE_FAILED, "%s: %s", path, mct_file_error_text(error));
    }
    return (length == strlen(MARK) && memcmp(mark, MARK, length) == 0) ||
           mct_tell(notes, MCT_NOTE_STORE_FAILED,
                    "%s: the file store is damaged, or was made by a later version of mctiny",
                    store);
}

/* ---- Replies ---- */

static void count(struct mct_file_reader *reader, enum mct_file_outcome outcome)
{
    atomic_fetch_add_explicit(&reader->files->outcomes[outcome], 1, memory_order_relaxed);
}

static struct file_reply *add_reply(struct mct_file_reader *reader)
{
    struct mct_packet *packet = &reader->replies[reader->reply_count++];
    packet->origin = reader->task.origin;
    packet->length = sizeof(struct file_reply);
    return (struct file_reply *)packet->bytes;
}

static void send_replies(struct mct_file_reader *reader)
{
    struct mct_files *files = reader->files;
    if (reader->reply_count > 0) {
        const size_t failed = files->settings.send(files->settings.context, reader->replies,
                                                   reader->reply_count, &reader->offload);
        files->sent_bytes += (reader->reply_count - failed) * sizeof(struct file_reply);
    }
    reader->reply_count = reader->tasks_unsent = 0;
}

static void end_task(struct mct_file_reader *reader, enum mct_file_outcome outcome)
{
    count(reader, outcome);
    WIPE(reader->task);
    reader->is_checking_store = false;
    if (++reader->tasks_unsent == MCT_TASKS_PER_SEND) {
        send_replies(reader);
    }
}

static void notify(struct mct_file_reader *reader, enum notice_status status,
                   enum mct_file_outcome outcome)
{
    const void *record = status == NOTICE_RECORD ? reader->bytes : NULL;
    mct_seal_notice(add_reply(reader), &reader->task.request, status, record);
    end_task(reader, outcome);
}

static void send_blocks(struct mct_file_reader *reader)
{
    const struct file_request *request = &reader->task.request;
    struct file_reply *replies[BLOCKS_PER_RUN];
    for (uint32_t i = 0; i < mct_count_blocks(request->blocks); i++) {
        replies[i] = add_reply(reader);
    }
    memset(reader->bytes + request->length, 0, RUN_BYTES - request->length);
    mct_seal_blocks(replies, request, reader->bytes);
    end_task(reader, MCT_FILES_SENT);
}

/* Any client can ask for a damaged file again and again, so the log hears of it only now and then.
 */
static void report_damage(struct mct_file_reader *reader, const char *cause, uint64_t now_us)
{
    struct mct_files *files = reader->files;
    if (now_us >= files->quiet_until_us) {
        files->quiet_until_us = now_us + WARNING_INTERVAL_US;
        mct_tell(&files->settings.notes, MCT_NOTE_STORE_WARNING, "%s: %s", reader->path, cause);
    }
    notify(reader, NOTICE_DAMAGED, MCT_FILES_DAMAGED);
}

/* ---- Tasks ---- */

/* What would exceed the cap is dropped, and clients slow down as for any loss. */
static bool spend(struct mct_files *files, uint32_t replies, uint64_t now_us)
{
    if (files->settings.max_rate == 0) {
        return true;
    }
    const uint64_t now = 1000 * now_us;
    const uint64_t cost =
        UINT64_C(1000000000) * replies * sizeof(struct file_reply) / files->settings.max_rate;
    uint64_t paid = files->paid_until_ns;
    while (paid <= now + BURST_NS) {
        if (atomic_compare_exchange_weak(&files->paid_until_ns, &paid,
                                         (paid > now ? paid : now) + cost)) {
            return true;
        }
    }
    return false;
}

static void plan_read(struct mct_file_reader *reader)
{
    const struct file_request *request = &reader->task.request;
    char name[2 * HASH_BYTES + 1];
    mct_to_hex(name, request->name, HASH_BYTES);
    mct_append(&TEXT_IN(reader->path), "%s/%s/%.2s/%s", reader->files->settings.store,
               request->is_lookup ? "paths" : "objects", name, name + 2);
    reader->offset = request->offset;
    /* One byte more shows a record that is too long. */
    reader->length = request->is_lookup ? sizeof(struct file_record) + 1 : request->length;
}

bool mct_next_read(struct mct_file_reader *reader, uint64_t now_us)
{
    const struct file_request *request = &reader->task.request;
    if (reader->is_checking_store) {
        return true;
    }
    while (mct_collect(&reader->task, 1, &reader->files->tasks) > 0) {
        const uint32_t replies = request->is_lookup ? 1 : mct_count_blocks(request->blocks);
        if (reader->task.is_refused) {
            notify(reader, NOTICE_NOT_AUTHORIZED, MCT_FILES_NOT_AUTHORIZED);
        } else if (!spend(reader->files, replies, now_us)) {
            end_task(reader, MCT_FILES_OVER_RATE);
        } else {
            plan_read(reader);
            return true;
        }
    }
    send_replies(reader);
    WIPE(reader->bytes);
    WIPE(reader->path);
    mct_wipe_shallow_stack();
    return false;
}

static bool is_record(const uint8_t *bytes, uint32_t length)
{
    return length == sizeof(struct file_record) &&
           memcmp(bytes, RECORD_MAGIC, strlen(RECORD_MAGIC)) == 0;
}

void mct_finish_read(struct mct_file_reader *reader, enum mct_file_error error, uint32_t length,
                     uint64_t now_us)
{
    const bool is_lookup = reader->task.request.is_lookup;
    if (error == MCT_FILE_MISSING && !reader->is_checking_store) {
        /* A store that is not mounted must not pass for an empty one. */
        reader->is_checking_store = true;
        mct_append(&TEXT_IN(reader->path), "%s" MARK_NAME, reader->files->settings.store);
        reader->offset = 0;
        reader->length = 1;
    } else if (error == MCT_FILE_TOO_MANY) {
        end_task(reader, MCT_FILES_BUSY);
    } else if (error == MCT_FILE_DENIED && reader->files->settings.confines_readers) {
        report_damage(
            reader, "permission is denied; if the store's folder was replaced, restart the server",
            now_us);
    } else if (error != MCT_FILE_OK) {
        report_damage(reader, mct_file_error_text(error), now_us);
    } else if (reader->is_checking_store) {
        notify(reader, NOTICE_MISSING, is_lookup ? MCT_FILES_NOT_FOUND : MCT_FILES_GONE);
    } else if (is_lookup && is_record(reader->bytes, length)) {
        notify(reader, NOTICE_RECORD, MCT_FILES_FOUND);
    } else if (!is_lookup && length == reader->length) {
        send_blocks(reader);
    } else if (is_lookup) {
        report_damage(reader, "it is cut short or damaged; publish again", now_us);
    } else {
        report_damage(reader, "it is cut short or damaged, or a client has read past its end",
                      now_us);
    }
}

/* ---- Threads ---- */

/* Reads come in bursts for one object, and opening it for each would cost a sixth of the whole. */
struct open_file {
    intptr_t handle;
    char path[MCT_PATH_BYTES]; /* empty for none */
};

static void close_file(struct open_file *file)
{
    if (file->path[0] != '\0') {
        mct_file_close(file->handle);
        WIPE(*file);
    }
}

static void read_from_store(struct mct_file_reader *reader, struct open_file *file)
{
    enum mct_file_error error = MCT_FILE_OK;
    uint32_t length = 0;
    /* Only an object never changes. */
    if (reader->task.request.is_lookup || strcmp(file->path, reader->path) != 0) {
        close_file(file);
        error = mct_file_open(&file->handle, reader->path);
    }
    if (error == MCT_FILE_OK) {
        memcpy(file->path, reader->path, strlen(reader->path) + 1);
        error =
            mct_file_read_at(file->handle, reader->offset, reader->bytes, reader->length, &length);
    }
    mct_finish_read(reader, error, length, mct_steady_us());
}

static void run(void *argument)
{
    struct mct_file_reader *reader = argument;
    struct mct_files *files = reader->files;
    if (files->settings.confines_readers) {
        /* No link in the store then leads to a secret. Its program says where this cannot work. */
        mct_confine(&(const struct mct_allowance){files->settings.store, false}, 1);
    }
    /* Touches the stack now, so that the first client does not make the process grow. */
    mct_wipe_stack();
    struct open_file file = {0};
    while (!files->stopping) {
        if (mct_next_read(reader, mct_steady_us())) {
            read_from_store(reader, &file);
        } else {
            close_file(&file);
            mct_await_mail(&files->tasks, IDLE_MS);
        }
    }
    close_file(&file);
    mct_wipe_stack();
}

bool mct_start_readers(struct mct_files *files)
{
    for (; files->threads < files->settings.readers; files->threads++) {
        struct mct_file_reader *reader = &files->readers[files->threads];
        if (!mct_thread_start(&reader->thread, run, reader)) {
            return mct_tell(&files->settings.notes, MCT_NOTE_MEMORY_FAILED, NO_THREAD);
        }
    }
    return true;
}

void mct_wake_readers(struct mct_files *files, uint32_t tasks)
{
    for (uint32_t i = 0; i < tasks && i < files->settings.readers; i++) {
        mct_announce_mail(&files->tasks);
    }
}

void mct_stop_readers(struct mct_files *files)
{
    files->stopping = true;
    mct_wake_readers(files, files->threads);
    while (files->threads > 0) {
        mct_thread_join(&files->readers[--files->threads].thread);
    }
}

/* ---- Opening and closing ---- */

static size_t bytes_for(uint32_t readers)
{
    return sizeof(struct mct_files) + readers * sizeof(struct mct_file_reader);
}

struct mct_files *mct_open_files(const struct mct_file_settings *settings)
{
    if (!mct_check_store(settings->store, &settings->notes)) {
        return NULL;
    }
    struct mct_files *files = malloc(bytes_for(settings->readers));
    if (files) {
        /* Wiping touches every page, so that a crowd cannot make the process grow. */
        mctiny_wipe(files, bytes_for(settings->readers));
        files->settings = *settings;
        for (uint32_t i = 0; i < settings->readers; i++) {
            files->readers[i].files = files;
            files->readers[i].offload = true;
        }
        if (mct_open_mailbox(&files->tasks, sizeof(struct mct_file_task), WAITING_TASKS)) {
            mctiny_wipe(files->tasks.records, WAITING_TASKS * sizeof(struct mct_file_task));
            return files;
        }
        mct_close_files(files);
    }
    mct_tell(&settings->notes, MCT_NOTE_MEMORY_FAILED, NO_MEMORY);
    return NULL;
}

struct mct_file_counts mct_file_counts(const struct mct_files *files)
{
    struct mct_file_counts counts = {.has_store = files != NULL};
    for (size_t i = 0; files && i < MCT_FILE_OUTCOMES; i++) {
        counts.outcomes[i] = files->outcomes[i];
        counts.sent_bytes = files->sent_bytes;
    }
    return counts;
}

void mct_close_files(struct mct_files *files)
{
    if (files) {
        mct_close_mailbox(&files->tasks);
        mctiny_wipe(files, bytes_for(files->settings.readers));
        free(files);
    }
}
