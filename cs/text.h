/* cs/text.h - handling text that came from a user or from the fabric. */
#ifndef FM_CS_TEXT_H
#define FM_CS_TEXT_H

#include "cs/error.h"

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Copies up to 'length' bytes, or up to a NUL, as valid UTF-8 that is safe in a terminal or a log:
 * control characters, direction overrides and broken sequences each become '?'. */
void cs_text_clean(char *out, size_t size, const char *raw, size_t length);

/* The same into new memory, of at most 'longest' bytes and a NUL. */
char *cs_text_clean_copy(const char *raw, size_t longest);
/* Text from a web page or word processor may hold what only looks like a space, a quote or nothing,
 * and would silently become part of a name. Returns the first such character, or NULL, and sets
 * 'cause' to a phrase that names it. With 'skips_quoted', what stands in double quotes is taken as
 * meant. */
const char *cs_text_find_lookalike(const char *text, size_t length, bool skips_quoted,
                                   const char **cause);

/* Cuts a pair of single or double quotes from the ends, in place. */
char *cs_text_unquote(char *text);

/* Cuts white space from both ends, in place. */
char *cs_text_trim(char *text);

/* The whole of 'text' as a decimal or 0x-hexadecimal number. A leading 0 does not mean octal. */
bool cs_parse_number(const char *text, uint64_t *number);

struct cs_range {
    uint64_t least;
    uint64_t most;
};

/* A number, or two with a dash between them. */
bool cs_parse_range(const char *text, struct cs_range *range);

/* The whole of 'text' as a GUID: hexadecimal after 0x, 16 bare digits, or groups with colons.
 * Leading zeros may be left out, as ibnetdiscover does, if a letter shows that it is hexadecimal.
 */
bool cs_parse_guid(const char *text, uint64_t *guid);

/* Whose file it is decides what a word of decimal digits alone means. */
enum cs_guid_dialect {
    CS_GUID_FM,     /* decimal, but refused if it could as well be hexadecimal */
    CS_GUID_OPENSM, /* decimal, or octal after a 0; hexadecimal only as 16 digits that start with 0
                     */
    CS_GUID_DIAGS,  /* of infiniband-diags: hexadecimal as 16 digits, else decimal; may be 0 */
};

/* Where a file must have a GUID: the forms above, or a number. Refuses 0, and what looks like a
 * GUID that has lost a digit, such as 001175010170123. */
bool cs_read_guid(const char *text, enum cs_guid_dialect dialect, uint64_t *guid,
                  struct cs_error *error);

/* A list of names, GUIDs or other words. */
struct cs_names {
    size_t count;
    const char *const *items;
};

/* Copies the list and its words into one block, which is freed through 'items'. */
struct cs_names cs_names_copy(struct cs_names names);

/* Finds the name that a misspelling most likely meant. Start from {.typed = ...}, offer each valid
 * name, then read 'best'. */
struct cs_nearest {
    const char *typed;
    const char *best;
    size_t distance;
};

void cs_nearest_offer(struct cs_nearest *nearest, const char *name);
/* Whether the best name is near enough to be worth suggesting. */
bool cs_nearest_is_close(const struct cs_nearest *nearest);

/* "" for one, else "s". */
const char *cs_plural(uint64_t count);

/* Sorts 'names', and writes each once, as in login,node[01-04,07]. They must hold no comma or
 * bracket. */
void cs_hostlist_write(const char **names, size_t count, FILE *out);

#define CS_HOSTLIST_SEPARATORS ", \t\r\n"

enum {
    CS_LONGEST_HOST_NAME = 127,
    CS_MOST_HOST_NAMES = 65536,
};

struct cs_host_name {
    char text[CS_LONGEST_HOST_NAME + 1];
};

/* The names of such a list, in its order and safe to print, for the caller to free. A name may have
 * several pairs of brackets, as in rack[1-2]n[01-04]. NULL if the list is bad or empty. */
struct cs_host_name *cs_hostlist_read(const char *text, size_t *count, struct cs_error *error);

/* ---- A user's file, whole, and as people save text. Errors begin with its name. ---- */

/* The bytes, with a NUL after them, for the caller to free. 'limit' is a whole number of MiB. */
char *cs_file_read(const char *path, size_t limit, size_t *size, struct cs_error *error);
/* UTF-16 with a byte-order mark becomes UTF-8, a mark is dropped, and every line ends in LF alone.
 */
char *cs_file_decode(const char *bytes, size_t size, const char *name, struct cs_error *error);
/* Both in one. */
char *cs_file_read_text(const char *path, size_t limit, struct cs_error *error);

#endif
