/* import/text.h - the lines, words and numbers of other managers' files. */
#ifndef FM_IMPORT_TEXT_H
#define FM_IMPORT_TEXT_H

#include "cs/error.h"

#include <stddef.h>
#include <stdint.h>

#define IMPORT_SPACES " \t"

struct import_place {
    const char *file;
    long line;
};

/* A file's text, which reading cuts up. 'place' is that of the line last read. */
struct import_lines {
    char *rest;
    struct import_place place;
};

/* The next line that has more than a comment, without that and without spaces at its ends. */
char *import_next_line(struct import_lines *lines);
/* Cuts off what comes before any of 'separators', trimmed; NULL once 'rest' is used up. */
char *import_cut(char **rest, const char *separators);
/* Takes off a pair of double quotes. */
char *import_unquote(char *text);

/* As OpenSM reads numbers: a leading 0 means octal. */
bool import_parse_number(const char *text, uint64_t *number);
/* A number, or a GUID as the diagnostics print it. Never 0. */
bool import_parse_guid(const char *text, uint64_t *guid);

/* Whether a line is like a title or a shell's prompt, and unlike a setting. */
bool import_is_prose(const char *line);

/* Returns false, with the message "FILE:LINE: ...". */
bool import_refuse(struct cs_error *error, struct import_place place, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
