/* store/follow.h - hands out a store's records, and then each change. A record that changes again
 * before it is taken comes once. Each follower belongs to one thread. */
#ifndef FM_STORE_FOLLOW_H
#define FM_STORE_FOLLOW_H

#include "cs/machine.h"
#include "store/store.h"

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

/* For the disk: all before 'mark' is saved, and 'later' is the safety of the rest. */
void store_set_saved(struct store *store, uint64_t mark, enum store_safety later);

#endif
