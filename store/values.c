/* Rows of numbers and long texts, as records. */
#include "store/store.h"

#include "cs/alloc.h"

#include <endian.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>

static void swap_bytes(uint64_t *numbers, size_t size)
{
    for (size_t i = 0; i < size / sizeof(*numbers); i++)
        numbers[i] = htobe64(numbers[i]);
}

void store_put_numbers(struct store *store, enum store_kind kind, struct store_bytes key,
                       const void *row, size_t size)
{
    uint64_t *value = cs_copy(row, size, 1);

    swap_bytes(value, size);
    store_put(store, kind, key, (struct store_bytes){value, size});
    free(value);
}

bool store_get_numbers(struct store *store, enum store_kind kind, struct store_bytes key, void *row,
                       size_t size)
{
    memset(row, 0, size);

    bool found = store_get(store, kind, key, row, size);
    swap_bytes(row, size);
    return found;
}

bool store_read_numbers(struct store_bytes value, void *row, size_t size)
{
    if (value.size < size)
        return false;
    swap_bytes(memcpy(row, value.data, size), size);
    return true;
}

struct piece_key {
    uint64_t digest, offset;
};

static struct piece_key key_of(struct store_text name, size_t offset)
{
    return (struct piece_key){htobe64(name.digest), htobe64(offset)};
}

static size_t size_of_piece(struct store_text name, size_t offset)
{
    return CS_MIN(name.size - offset, STORE_LONGEST_VALUE);
}

struct store_text store_name_text(const char *text)
{
    unsigned char whole[SHA256_DIGEST_LENGTH];
    size_t size = strlen(text);
    uint64_t digest;

    memcpy(&digest, SHA256((const unsigned char *)text, size, whole), sizeof(digest));
    return (struct store_text){be64toh(digest), (uint32_t)size};
}

void store_put_text(struct store *store, enum store_kind kind, const char *text)
{
    struct store_text name = store_name_text(text);

    for (size_t at = 0; at < name.size; at += STORE_LONGEST_VALUE) {
        struct piece_key key = key_of(name, at);

        store_put(store, kind, STORE_BYTES(key),
                  (struct store_bytes){text + at, size_of_piece(name, at)});
    }
}

void store_remove_text(struct store *store, enum store_kind kind, struct store_text name)
{
    for (size_t at = 0; at < name.size; at += STORE_LONGEST_VALUE) {
        struct piece_key key = key_of(name, at);

        store_remove(store, kind, STORE_BYTES(key));
    }
}

bool store_has_text(struct store *store, enum store_kind kind, struct store_text name)
{
    struct piece_key last =
        key_of(name, (size_t)(name.size - 1) / STORE_LONGEST_VALUE * STORE_LONGEST_VALUE);

    return name.size && store_get(store, kind, STORE_BYTES(last), NULL, 0);
}

char *store_get_text(struct store *store, enum store_kind kind, struct store_text name)
{
    if (!store_has_text(store, kind, name) ||
        name.size > store_count(store, kind) * STORE_LONGEST_VALUE)
        return NULL;

    char *text = cs_alloc((size_t)name.size + 1, 1);
    for (size_t at = 0; at < name.size; at += STORE_LONGEST_VALUE) {
        struct piece_key key = key_of(name, at);

        store_get(store, kind, STORE_BYTES(key), text + at, size_of_piece(name, at));
    }
    if (store_name_text(text).digest == name.digest)
        return text;
    free(text);
    return NULL;
}

struct weeding {
    struct store *store;
    enum store_kind kind;
    const struct store_text *names;
    size_t count;
};

static void weed(void *context, struct store_bytes key, struct store_bytes value)
{
    const struct weeding *weeding = context;
    bool stays = key.size != sizeof(struct piece_key);

    (void)value;
    for (size_t i = 0; !stays && i < weeding->count; i++) {
        struct piece_key first = key_of(weeding->names[i], 0);

        stays = memcmp(key.data, &first.digest, sizeof(first.digest)) == 0;
    }
    if (!stays)
        store_remove(weeding->store, weeding->kind, key);
}

void store_keep_texts(struct store *store, enum store_kind kind, const struct store_text *names,
                      size_t count)
{
    store_each(store, kind, weed, &(struct weeding){store, kind, names, count});
}
