#include "cs/error.h"

#include "cs/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool cs_fail(struct cs_error *error, const char *format, ...)
{
    /* A second buffer lets the arguments quote the previous message. */
    char raw[sizeof(error->message)];
    va_list args;

    va_start(args, format);
    vsnprintf(raw, sizeof(raw), format, args);
    va_end(args);
    cs_text_clean(error->message, sizeof(error->message), raw, strlen(raw));
    return false;
}
