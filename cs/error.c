#include "cs/error.h"

#include "cs/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define GAP "..."

/* The middle goes, since a long path comes first and the cause last. */
static void shorten(char *text, size_t size)
{
    size_t length = strlen(text);
    size_t kept = (size - sizeof(GAP)) / 2;

    if (length < size)
        return;
    memcpy(text + kept, GAP, sizeof(GAP) - 1);
    memmove(text + kept + sizeof(GAP) - 1, text + length - kept, kept + 1);
}

bool cs_fail(struct cs_error *error, const char *format, ...)
{
    /* A second buffer lets the arguments quote the previous message. */
    char *raw;
    va_list args;

    va_start(args, format);
    if (vasprintf(&raw, format, args) < 0)
        abort();
    va_end(args);
    shorten(raw, sizeof(error->message));
    cs_text_clean(error->message, sizeof(error->message), raw, strlen(raw));
    free(raw);
    return false;
}
