/* cs/error.h - why a call failed, in words for a person. */
#ifndef FM_CS_ERROR_H
#define FM_CS_ERROR_H

#include <stdbool.h>

struct cs_error {
    char message[512];
};

/* Sets the message, made safe to print. Returns false, for `return cs_fail(...)`. */
bool cs_fail(struct cs_error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
