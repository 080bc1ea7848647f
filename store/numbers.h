/* store/numbers.h - records with a key of one byte, whose value is a row of 64-bit numbers. */
#ifndef FM_STORE_NUMBERS_H
#define FM_STORE_NUMBERS_H

#include "store/store.h"

/* 'row' is a struct or an array of nothing but uint64_t, and 'size' its size in bytes. */
void store_put_numbers(struct store *store, enum store_kind kind, uint8_t key, const void *row,
                       size_t size);

/* Gives zeroes, and false, if there is no such record. */
bool store_get_numbers(struct store *store, enum store_kind kind, uint8_t key, void *row,
                       size_t size);

#endif
