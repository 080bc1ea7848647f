/* cs/alloc.h - memory that never comes back NULL.
 * Running out aborts: the fabric keeps forwarding, and a restart recovers more surely than
 * error paths that never run. Release everything with free(). */
#ifndef FM_CS_ALLOC_H
#define FM_CS_ALLOC_H

#include <stdio.h>

#define CS_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CS_MIN(a, b) ((a) < (b) ? (a) : (b))
#define CS_MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, as qsort() wants. */
#define CS_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Zeroed room for 'count' items. */
void *cs_alloc(size_t count, size_t size) __attribute__((returns_nonnull));
/* The same, for items that are about to be written: they are not zeroed. */
void *cs_alloc_raw(size_t count, size_t size) __attribute__((returns_nonnull));
void *cs_copy(const void *items, size_t count, size_t size) __attribute__((returns_nonnull));
char *cs_strdup(const char *text) __attribute__((returns_nonnull));
char *cs_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* A stream into memory. Once it is closed, '*text' holds what was written, and a NUL. */
FILE *cs_stream_open(char **text, size_t *size) __attribute__((returns_nonnull));
void cs_stream_close(FILE *stream);

/* Returns the array with room for at least 'needed' items; the added ones are zeroed. */
void *cs_grow(void *items, size_t *capacity, size_t needed, size_t size)
    __attribute__((returns_nonnull));
/* The same without zeroing, so that room which is never used takes no memory. */
void *cs_grow_raw(void *items, size_t *capacity, size_t needed, size_t size)
    __attribute__((returns_nonnull));

/* Adds an item at the end of such an array, and gives its address. The arguments are variables, and
 * are evaluated more than once. */
#define CS_APPEND(items, count, capacity)                                              \
    ((items) = cs_grow(items, &(capacity), (count) + 1, sizeof(__typeof__(*(items)))), \
     &(items)[(count)++])

#endif
