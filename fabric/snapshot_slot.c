/* Hands the latest snapshot of a fabric from one thread to others. */
#include "fabric/fabric.h"

#include "cs/alloc.h"

#include <pthread.h>
#include <stdlib.h>

struct fabric_snapshot_slot {
    pthread_mutex_t lock;
    struct fabric *snapshot;
};

struct fabric_snapshot_slot *fabric_snapshot_slot_create(void)
{
    struct fabric_snapshot_slot *slot = cs_alloc(1, sizeof(*slot));

    pthread_mutex_init(&slot->lock, NULL);
    return slot;
}

void fabric_snapshot_slot_destroy(struct fabric_snapshot_slot *slot)
{
    fabric_release(slot->snapshot);
    pthread_mutex_destroy(&slot->lock);
    free(slot);
}

void fabric_snapshot_slot_put(struct fabric_snapshot_slot *slot, struct fabric *snapshot)
{
    pthread_mutex_lock(&slot->lock);
    struct fabric *old = slot->snapshot;
    slot->snapshot = fabric_share(snapshot);
    pthread_mutex_unlock(&slot->lock);
    fabric_release(old);
}

struct fabric *fabric_snapshot_slot_get(struct fabric_snapshot_slot *slot)
{
    pthread_mutex_lock(&slot->lock);
    struct fabric *snapshot = fabric_share(slot->snapshot);
    pthread_mutex_unlock(&slot->lock);
    return snapshot;
}
