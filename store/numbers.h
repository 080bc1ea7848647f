/* store/numbers.h - records whose value is a row of 64-bit numbers. */
#ifndef FM_STORE_NUMBERS_H
#define FM_STORE_NUMBERS_H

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

#endif
