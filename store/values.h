/* store/values.h - two forms of value: rows of 64-bit numbers, and texts of any length. */
#ifndef FM_STORE_VALUES_H
#define FM_STORE_VALUES_H

#include "store/store.h"

#define STORE_KEY(byte) ((struct store_bytes){&(uint8_t){byte}, 1})

/* 'row' is a struct or an array of nothing but uint64_t, and 'size' its size in bytes. */
void store_put_numbers(struct store *store, enum store_kind kind, struct store_bytes key,
                       const void *row, size_t size);

/* Gives zeroes, and false, if there is no such record. */
bool store_get_numbers(struct store *store, enum store_kind kind, struct store_bytes key, void *row,
                       size_t size);

/* The same from a value that is at hand. */
bool store_read_numbers(struct store_bytes value, void *row, size_t size);

/* A text is stored in pieces, under its digest. Its kind may hold other records too, with keys of
 * another size. This names it, and is all zero for none. */
struct store_text {
    uint64_t digest;
    uint32_t size;
};

struct store_text store_name_text(const char *text);
void store_put_text(struct store *store, enum store_kind kind, const char *text);

/* Whether its last piece is there. A follower gets them in order. */
bool store_has_text(struct store *store, enum store_kind kind, struct store_text name);

/* For the caller to free. NULL if it is incomplete or damaged. */
char *store_get_text(struct store *store, enum store_kind kind, struct store_text name);

/* Removes all other texts of the kind. */
void store_keep_texts(struct store *store, enum store_kind kind, const struct store_text *names,
                      size_t count);

#endif
