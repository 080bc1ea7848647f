/* Reads a user's file. */
#include "cs/text.h"

#include "cs/alloc.h"

#include <errno.h>
#include <iconv.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UTF8_BOM "\xef\xbb\xbf"

enum {
    READ_SIZE = 1 << 16
};

char *cs_file_read(const char *path, size_t limit, size_t *size, struct cs_error *error)
{
    FILE *file = fopen(path, "re");
    char *bytes = NULL;
    size_t capacity = 0;

    if (!file) {
        cs_fail(error, "%s: %s", path, strerror(errno));
        return NULL;
    }
    *size = 0;
    do {
        bytes = cs_grow(bytes, &capacity, *size + READ_SIZE + 1, 1);
        *size += fread(bytes + *size, 1, READ_SIZE, file);
    } while (!feof(file) && !ferror(file) && *size <= limit);

    bool good = true;
    if (ferror(file))
        good = cs_fail(error, "%s: %s", path, strerror(errno));
    else if (*size > limit)
        good = cs_fail(error, "%s: larger than the limit of %zu MiB", path, limit >> 20);
    fclose(file);
    if (good)
        return bytes;
    free(bytes);
    return NULL;
}

static bool from_utf16(const char *bytes, size_t size, char **end, size_t room)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");

    if ((intptr_t)converter == -1)
        return false;

    bool converted = iconv(converter, (char **)&bytes, &size, end, &room) != (size_t)-1;
    iconv_close(converter);
    return converted;
}

/* CRs before a LF end one line with it; one on its own ends a line too. */
static void unify_line_ends(char *text, const char *from)
{
    while (*from) {
        size_t returns = *from == '\r' ? strspn(from, "\r") : 0;

        from += returns;
        if (!returns)
            *text++ = *from++;
        else if (*from != '\n')
            text = (char *)memset(text, '\n', returns) + returns;
    }
    *text = '\0';
}

char *cs_file_decode(const char *bytes, size_t size, const char *name, struct cs_error *error)
{
    bool is_utf16 =
        size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0);
    size_t room = is_utf16 ? size / 2 * 3 : size;
    char *text = cs_alloc(room + 1, 1);
    char *end = is_utf16 ? text : mempcpy(text, bytes, size);
    bool is_broken = is_utf16 && !from_utf16(bytes, size, &end, room);
    bool has_nul = text + strlen(text) != end;
    size_t line = 1;

    unify_line_ends(text,
                    text + (strncmp(text, UTF8_BOM, strlen(UTF8_BOM)) == 0 ? strlen(UTF8_BOM) : 0));
    if (!is_broken && !has_nul)
        return text;
    for (const char *at = text; *at; at++)
        line += *at == '\n';
    cs_fail(error, "%s:%zu: not text: %s", name, line,
            has_nul ? "it holds a NUL byte; is it compressed, or UTF-16 without a byte-order mark?"
                    : "its UTF-16 is broken; is it cut short?");
    free(text);
    return NULL;
}

char *cs_file_read_text(const char *path, size_t limit, struct cs_error *error)
{
    size_t size;
    char *bytes = cs_file_read(path, limit, &size, error);
    char *text = bytes ? cs_file_decode(bytes, size, path, error) : NULL;

    free(bytes);
    return text;
}
