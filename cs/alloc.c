#include "cs/alloc.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum {
    LEAST_CAPACITY = 8
};

static void *or_abort(void *memory)
{
    if (!memory) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *cs_alloc(size_t count, size_t size)
{
    return or_abort(calloc(CS_MAX(count, 1), CS_MAX(size, 1)));
}

void *cs_alloc_raw(size_t count, size_t size)
{
    return or_abort(reallocarray(NULL, CS_MAX(count, 1), CS_MAX(size, 1)));
}

void *cs_copy(const void *items, size_t count, size_t size)
{
    void *copy = cs_alloc_raw(count, size);

    if (count)
        memcpy(copy, items, count * size);
    return copy;
}

char *cs_strdup(const char *text)
{
    return or_abort(strdup(text));
}

char *cs_format(const char *format, ...)
{
    char *text;
    va_list args;

    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return or_abort(length < 0 ? NULL : text);
}

FILE *cs_stream_open(char **text, size_t *size)
{
    return or_abort(open_memstream(text, size));
}

void cs_stream_close(FILE *stream)
{
    if (fclose(stream) != 0)
        or_abort(NULL);
}

void *cs_grow_raw(void *items, size_t *capacity, size_t needed, size_t size)
{
    if (items && needed <= *capacity)
        return items;
    *capacity = CS_MAX(needed, *capacity + *capacity / 2 + LEAST_CAPACITY);
    return or_abort(reallocarray(items, *capacity, CS_MAX(size, 1)));
}

void *cs_grow(void *items, size_t *capacity, size_t needed, size_t size)
{
    size_t had = *capacity;
    char *bytes = cs_grow_raw(items, capacity, needed, size);

    if (*capacity > had)
        memset(bytes + had * size, 0, (*capacity - had) * size);
    return bytes;
}
