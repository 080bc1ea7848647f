/* The lines, words and numbers of other managers' files. */
#include "import/private.h"

#include "cs/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Or the line's end. A node's name in double quotes may hold a '#'. */
static char *find_comment(char *line)
{
    char *at = line + strcspn(line, "#\"");

    while (*at == '"') {
        char *closing = strchr(at + 1, '"');

        at = (closing ? closing : at) + 1;
        at += strcspn(at, "#\"");
    }
    return at;
}

char *import_next_line(struct import_lines *lines)
{
    for (char *line; (line = strsep(&lines->rest, "\n"));) {
        lines->place.line++;
        *find_comment(line) = '\0';
        line = cs_text_trim(line);
        if (*line)
            return line;
    }
    return NULL;
}

char *import_cut(char **rest, const char *separators)
{
    char *word = strsep(rest, separators);

    return word ? cs_text_trim(word) : NULL;
}

char *import_unquote(char *text)
{
    return *text == '"' ? cs_text_trim(cs_text_unquote(text)) : text;
}

bool import_parse_number(const char *text, uint64_t *number)
{
    char *end;

    if (!isdigit((unsigned char)*text))
        return false;
    errno = 0;
    *number = strtoull(text, &end, 0);
    return !errno && !*end;
}

bool import_parse_guid(const char *text, uint64_t *guid)
{
    struct cs_error unused;

    return cs_read_guid(text, CS_GUID_OPENSM, guid, &unused);
}

bool import_is_prose(const char *line)
{
    bool is_rule = !line[strspn(line, "=-*_ ")];

    return is_rule || (!strpbrk(line, "=;") && !strcasestr(line, "0x") &&
                       (!strchr(line, ':') || strpbrk(line, "@$")));
}

bool import_refuse(struct cs_error *error, struct import_place place, const char *format, ...)
{
    struct cs_error cause;
    va_list args;

    va_start(args, format);
    vsnprintf(cause.message, sizeof(cause.message), format, args);
    va_end(args);
    return cs_fail(error, "%s:%ld: %s", place.file, place.line, cause.message);
}
