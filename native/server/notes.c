#include "server/notes.h"

#include <stdarg.h>
#include <stdio.h>

bool mct_tell(const struct mct_notes *notes, enum mct_note_kind kind, const char *format, ...)
{
    char message[MCT_NOTE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    notes->hear(notes->context, kind, message);
    return false;
}
