/* What a server has to say. Nothing in this folder prints: its program decides where notes go. */
#ifndef MCT_NOTES_H
#define MCT_NOTES_H

#include "state/directory.h"

enum { MCT_NOTE_BYTES = MCT_PATH_BYTES + 512 };

/* service.ts has the same order. After a failure the server cannot go on. */
enum mct_note_kind {
    MCT_NOTE_RECOVERY,
    MCT_NOTE_WARNING,
    MCT_NOTE_STORE_WARNING,
    MCT_NOTE_STORE_FAILED,
    MCT_NOTE_KEYS_FAILED,
    MCT_NOTE_LISTEN_FAILED,
    MCT_NOTE_RANDOM_FAILED,
    MCT_NOTE_MEMORY_FAILED,
};

/* `hear` may be called on any of the server's threads. No message holds a secret. */
struct mct_notes {
    void (*hear)(void *context, enum mct_note_kind kind, const char *message);
    void *context;
};

/* Returns false, for the caller that fails. */
__attribute__((format(printf, 3, 4))) bool
mct_tell(const struct mct_notes *notes, enum mct_note_kind kind, const char *format, ...);

#endif
