#include "cs/file.h"

#include "cs/alloc.h"
#include "cs/text.h"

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

/* Without a mark, UTF-16 shows by the zero halves of its first two letters. NULL for UTF-8. */
static const char *wide_encoding(const char *bytes, size_t size)
{
    if (size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0))
        return "UTF-16";
    if (size < 4)
        return NULL;
    if (bytes[0] && !bytes[1] && bytes[2] && !bytes[3])
        return "UTF-16LE";
    return !bytes[0] && bytes[1] && !bytes[2] && bytes[3] ? "UTF-16BE" : NULL;
}

static bool convert(const char *encoding, const char *bytes, size_t size, char **end, size_t room)
{
    iconv_t converter = iconv_open("UTF-8", encoding);

    if ((intptr_t)converter == -1)
        return false;

    bool converted = iconv(converter, (char **)&bytes, &size, end, &room) != (size_t)-1;
    iconv_close(converter);
    return converted;
}

/* CRs before a LF end one line with it; one on its own ends a line too. */
static void tidy(char *text)
{
    const char *from = text;

    if (strncmp(text, UTF8_BOM, strlen(UTF8_BOM)) == 0)
        from += strlen(UTF8_BOM);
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
    const char *encoding = wide_encoding(bytes, size);
    size_t room = encoding ? size / 2 * 3 : size;
    char *text = cs_alloc(room + 1, 1);
    char *end = encoding ? text : mempcpy(text, bytes, size);

    if ((encoding && !convert(encoding, bytes, size, &end, room)) || text + strlen(text) != end) {
        cs_fail(error, "%s: not text: it holds a NUL byte or broken UTF-16; is it compressed?",
                name);
        free(text);
        return NULL;
    }
    tidy(text);
    return cs_text_mend_spaces(text);
}

char *cs_file_read_text(const char *path, size_t limit, struct cs_error *error)
{
    size_t size;
    char *bytes = cs_file_read(path, limit, &size, error);
    char *text = bytes ? cs_file_decode(bytes, size, path, error) : NULL;

    free(bytes);
    return text;
}
