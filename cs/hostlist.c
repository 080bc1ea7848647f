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
