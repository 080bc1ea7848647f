/* store/store.h - what must outlive this process or this master: records by kind and key.
 * All of it is in memory, so no call waits for a disk. Followers carry the changes to the state
 * directory and to standbys (sm/sync/sync.h). Safe from any thread.
 *
 * A record may come from a damaged file or another SM: check its sizes and values before use.
 * Keys and values are a stored format and cross the fabric: lay them out byte by byte, big-endian,
 * and let readers accept a value that has grown at its end. */
#ifndef FM_STORE_STORE_H
#define FM_STORE_STORE_H

#include "cs/error.h"
#include "cs/log.h"
#include "cs/machine.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The numbers are part of the file's format and of the replication's. */
enum store_kind {
    STORE_LEASE = 0,
    STORE_GROUP = 1,
    STORE_MEMBER = 2,
    STORE_SERVICE = 3,
    STORE_SUBSCRIPTION = 4,
    STORE_ALIAS = 5,
    STORE_HOLD = 6, /* drains and quarantines */
    STORE_SEALED_KEYS = 7,
    STORE_NEIGHBOURS = 8,
    STORE_KEYS = 9,
    STORE_EVENT = 10,
    STORE_POLICY = 11,
    STORE_FACT = 12,
    STORE_FILE = 13, /* what this host's config file held when it was last read */
    STORE_TRIAL = 14,
    STORE_LOSS = 15,
    STORE_ERRORS = 16,
    STORE_DROPS = 17,
    STORE_VOUCHED = 18, /* see sm/plan/pkeys.h */
    STORE_NODE = 19,    /* these two: see sm/stored_model/ */
    STORE_LFTS = 20,
    STORE_WORKLOAD = 21, /* see sm/workload/records.h */
    STORE_KINDS,
};

/* Sets of kinds. */
#define STORE_BIT(kind) (1U << (kind))
#define STORE_ALL (STORE_BIT(STORE_KINDS) - 1)
#define STORE_MODEL (STORE_BIT(STORE_NODE) | STORE_BIT(STORE_LFTS))
/* On a standby, the master's records of these kinds replace its own. */
#define STORE_REPLICATED                                                                    \
    (STORE_ALL & ~(STORE_BIT(STORE_KEYS) | STORE_BIT(STORE_EVENT) | STORE_BIT(STORE_FILE) | \
                   STORE_BIT(STORE_TRIAL)))

enum {
    STORE_LONGEST_KEY = 64,
    STORE_LONGEST_VALUE = 4096,
};

struct store_bytes {
    const void *data;
    size_t size;
};

/* For an array or a struct of bytes. */
#define STORE_BYTES(array) ((struct store_bytes){&(array), sizeof(array)})

struct store;

/* An empty one, in memory only until a disk is attached. */
struct store *store_create(void);
/* Accepts NULL. */
void store_destroy(struct store *store);

/* Adds or replaces; putting what is there already costs no write. False if the key is empty, if
 * either is too long, or if the kind is full (store.c has the limits). */
bool store_put(struct store *store, enum store_kind kind, struct store_bytes key,
               struct store_bytes value);
void store_remove(struct store *store, enum store_kind kind, struct store_bytes key);
/* Copies the first 'size' bytes of the value. False if there is none, or it is shorter. */
bool store_get(struct store *store, enum store_kind kind, struct store_bytes key, void *value,
               size_t size);

/* Visits a copy of the kind's records, in the order of their keys; 'visit' may use the store. */
typedef void store_visitor(void *context, struct store_bytes key, struct store_bytes value);
void store_each(struct store *store, enum store_kind kind, store_visitor *visit, void *context);
size_t store_count(struct store *store, enum store_kind kind);
/* Puts every record of those kinds into another store. */
void store_copy(struct store *from, unsigned kinds, struct store *to);

/* Grows with each change of the kind, whoever made it: a cheap way to see that a copy is stale. */
uint64_t store_version(struct store *store, enum store_kind kind);

/* To replace whole kinds: take a mark, put what is to stay, and remove the rest. */
uint64_t store_mark(struct store *store);
void store_remove_older(struct store *store, unsigned kinds, uint64_t mark);

enum store_durability {
    STORE_SAVED,   /* a crash would not lose it */
    STORE_SAVING,  /* ask again in a few milliseconds */
    STORE_UNSAVED, /* there is no disk, or it fails */
};

/* Of all changes that were made before the mark was taken. */
enum store_durability store_durability(struct store *store, uint64_t mark);

/* For one who waits for that: the disk is to write at once, and not gather more changes first. */
void store_hurry(struct store *store);

/* ---- Followers ----
 * Each is handed the records, and then each change. A record that changes again before it is taken
 * comes once. Each follower belongs to one thread. */

enum {
    STORE_MOST_FOLLOWERS = 8
};

struct store_change {
    enum store_kind kind;
    bool removed;
    size_t key_size, value_size;
    uint8_t key[STORE_LONGEST_KEY];
    uint8_t value[STORE_LONGEST_VALUE];
};

struct store_follower;

/* 'wakeup' is signalled when there is something to take again. */
struct store_follower *store_follow(struct store *store, unsigned kinds, struct cs_wakeup *wakeup);
/* Accepts NULL. */
void store_unfollow(struct store_follower *follower);
/* False if nothing waits. */
bool store_take(struct store_follower *follower, struct store_change *change);
size_t store_waiting(struct store_follower *follower);

/* For the disk: whether store_hurry() was called since the last time. */
bool store_take_hurry(struct store *store);
/* For the disk: all before 'mark' is saved, and 'later' is the durability of the rest. */
void store_set_saved(struct store *store, uint64_t mark, enum store_durability later);

/* ---- The state directory ----
 * It is written from a thread of its own. A disk that fails or a file that is damaged is logged and
 * worked around, never fatal. */

struct store_disk;

/* Fills 'store' from the directory, which it makes if need be. NULL only if another process has
 * the directory, or a later fm has written the file. It logs from its own thread too. */
struct store_disk *store_disk_open(struct store *store, const char *directory,
                                   const struct cs_log *log, struct cs_error *error);
/* Writes what is left. Accepts NULL. */
void store_disk_close(struct store_disk *disk);

/* False while changes are not being saved; 'trouble' then says why. Safe from any thread. */
bool store_disk_is_sound(struct store_disk *disk, struct cs_error *trouble);

/* ---- Two forms of value: rows of 64-bit numbers, and texts of any length ---- */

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

void store_remove_text(struct store *store, enum store_kind kind, struct store_text name);
/* Removes all other texts of the kind. */
void store_keep_texts(struct store *store, enum store_kind kind, const struct store_text *names,
                      size_t count);

#endif
