/* Lists of names as cluster tools write them: login,node[01-04,07]. */
#include "cs/text.h"

#include "cs/alloc.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_DIGITS = 9
};

struct parts {
    const char *name;
    int stem;   /* the length without the number at its end */
    int digits; /* 0 if it has no number */
    unsigned number;
};

static struct parts split(const char *name)
{
    int length = (int)strlen(name);
    int stem = length;

    while (stem > 0 && isdigit((unsigned char)name[stem - 1]))
        stem--;
    if (length - stem > MOST_DIGITS)
        stem = length;
    return (struct parts){name, stem, length - stem, (unsigned)strtoul(name + stem, NULL, 10)};
}

static int compare_stems(struct parts a, struct parts b)
{
    int order = strncmp(a.name, b.name, (size_t)CS_MIN(a.stem, b.stem));

    if (!order)
        order = a.stem - b.stem;
    return order ? order : !!a.digits - !!b.digits;
}

static int in_order(const void *left, const void *right)
{
    struct parts a = split(*(const char *const *)left);
    struct parts b = split(*(const char *const *)right);
    int order = compare_stems(a, b);

    if (!order)
        order = a.digits - b.digits;
    return order ? order : CS_COMPARE(a.number, b.number);
}

/* A range pads all its numbers to the width of the first. */
static bool continues(struct parts first, size_t place, struct parts next)
{
    return next.number == first.number + place &&
           next.digits == snprintf(NULL, 0, "%0*u", first.digits, next.number);
}

static void write_family(const char **names, size_t count, FILE *out)
{
    if (count == 1) {
        fputs(names[0], out);
        return;
    }

    int stem = split(names[0]).stem;
    fprintf(out, "%.*s[", stem, names[0]);
    for (size_t first = 0, end; first < count; first = end) {
        end = first + 1;
        while (end < count && continues(split(names[first]), end - first, split(names[end])))
            end++;
        fprintf(out, "%s%s", first ? "," : "", names[first] + stem);
        if (end - first > 1)
            fprintf(out, "-%s", names[end - 1] + stem);
    }
    fputc(']', out);
}

static size_t drop_repeats(const char **names, size_t count)
{
    size_t kept = 0;

    for (size_t i = 0; i < count; i++) {
        if (!kept || strcmp(names[i], names[kept - 1]) != 0)
            names[kept++] = names[i];
    }
    return kept;
}

void cs_hostlist_write(const char **names, size_t count, FILE *out)
{
    qsort(names, count, sizeof(*names), in_order);
    count = drop_repeats(names, count);
    for (size_t first = 0, end; first < count; first = end) {
        end = first + 1;
        while (end < count && compare_stems(split(names[first]), split(names[end])) == 0)
            end++;
        if (first)
            fputc(',', out);
        write_family(names + first, end - first, out);
    }
}

/* ---- Reading ---- */

#define DIGITS "0123456789"

struct reader {
    const char *item; /* that is being expanded */
    size_t length;
    char name[CS_LONGEST_HOST_NAME + 1];
    struct cs_host_name *names;
    size_t count, room;
    struct cs_error *error;
};

static bool refuse(const struct reader *reader, const char *cause)
{
    enum {
        SHOWN = 80
    };

    return cs_fail(reader->error, "\"%.*s%s\" %s", (int)CS_MIN(reader->length, SHOWN), reader->item,
                   reader->length > SHOWN ? "..." : "", cause);
}

static bool read_number(const char **text, unsigned long *number)
{
    size_t digits = strspn(*text, DIGITS);

    *number = strtoul(*text, NULL, 10);
    *text += digits;
    return digits && digits <= MOST_DIGITS;
}

static bool expand(struct reader *reader, const char *rest, size_t used);

/* 'text' follows the opening bracket, and 'rest' the closing one. */
static bool expand_ranges(struct reader *reader, const char *text, const char *rest, size_t used)
{
    while (text < rest) {
        unsigned long first, last;

        text += strspn(text, " ");

        int width = (int)strspn(text, DIGITS);
        bool is_valid = read_number(&text, &first);
        last = first;
        if (*text == '-') {
            text++;
            is_valid &= read_number(&text, &last);
        }
        text += strspn(text, " ");
        if (!is_valid || (*text != ',' && *text != ']'))
            return refuse(reader,
                          "must have numbers and ranges in its brackets, such as [01-04,07]");
        if (last < first)
            return refuse(reader, "has a range that runs backwards");
        for (unsigned long number = first; number <= last; number++) {
            int digits =
                snprintf(reader->name + used, sizeof(reader->name) - used, "%0*lu", width, number);

            if (!expand(reader, rest, used + (size_t)digits))
                return false;
        }
        text++;
    }
    return true;
}

/* The first 'used' bytes of the name are there, and 'rest' is what is left of the item. */
static bool expand(struct reader *reader, const char *rest, size_t used)
{
    size_t plain = strcspn(rest, "[]" CS_HOSTLIST_SEPARATORS);

    if (used + plain > CS_LONGEST_HOST_NAME)
        return refuse(reader, "is too long for a host's name");
    memcpy(reader->name + used, rest, plain);
    rest += plain;
    used += plain;
    if (*rest == '[') {
        const char *end = memchr(rest, ']', (size_t)(reader->item + reader->length - rest));

        return end ? expand_ranges(reader, rest + 1, end + 1, used)
                   : refuse(reader, "lacks a closing bracket");
    }
    if (*rest == ']')
        return refuse(reader, "lacks an opening bracket");
    if (reader->count == CS_MOST_HOST_NAMES)
        return cs_fail(reader->error, "the list has more than %d names", CS_MOST_HOST_NAMES);
    cs_text_clean(CS_APPEND(reader->names, reader->count, reader->room)->text,
                  sizeof(reader->names->text), reader->name, used);
    return true;
}

static size_t length_of_item(const char *text)
{
    const char *end = text;

    for (bool is_inside = false; *end && (is_inside || !strchr(CS_HOSTLIST_SEPARATORS, *end));
         end++)
        is_inside = *end == '[' || (is_inside && *end != ']');
    return (size_t)(end - text);
}

struct cs_host_name *cs_hostlist_read(const char *text, size_t *count, struct cs_error *error)
{
    struct reader reader = {.error = error};
    const char *cause;
    bool is_valid = !cs_text_find_lookalike(text, strlen(text), false, &cause) ||
                    cs_fail(error, "the list of hosts has %s", cause);

    while (is_valid && *(text += strspn(text, CS_HOSTLIST_SEPARATORS))) {
        reader.item = text;
        reader.length = length_of_item(text);
        is_valid = expand(&reader, text, 0);
        text += reader.length;
    }
    *count = reader.count;
    if (is_valid && (reader.count || cs_fail(error, "the list of hosts is empty")))
        return reader.names;
    free(reader.names);
    return NULL;
}
