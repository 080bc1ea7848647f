/* cs/file.h - reads a user's file whole, and as people save text. Errors begin with its name. */
#ifndef FM_CS_FILE_H
#define FM_CS_FILE_H

#include "cs/error.h"

#include <stddef.h>

/* The bytes, with a NUL after them, for the caller to free. 'limit' is a whole number of MiB. */
char *cs_file_read(const char *path, size_t limit, size_t *size, struct cs_error *error);
/* UTF-16 with a byte-order mark becomes UTF-8, a mark is dropped, and every line ends in LF alone.
 */
char *cs_file_decode(const char *bytes, size_t size, const char *name, struct cs_error *error);
/* Both in one. */
char *cs_file_read_text(const char *path, size_t limit, struct cs_error *error);

#endif
