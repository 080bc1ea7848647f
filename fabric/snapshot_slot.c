#include "fabric/snapshot_slot.h"

#include "cs/alloc.h"

#include <pthread.h>
#include <stdlib.h>

struct fabric_shelf {
    pthread_mutex_t lock;
    struct fabric *snapshot;
};

struct fabric_shelf *fabric_shelf_create(void)
{
    struct fabric_shelf *shelf = cs_alloc(1, sizeof(*shelf));

    pthread_mutex_init(&shelf->lock, NULL);
    return shelf;
}

void fabric_shelf_destroy(struct fabric_shelf *shelf)
{
    fabric_release(shelf->snapshot);
    pthread_mutex_destroy(&shelf->lock);
    free(shelf);
}

void fabric_shelf_put(struct fabric_shelf *shelf, struct fabric *snapshot)
{
    pthread_mutex_lock(&shelf->lock);
    struct fabric *old = shelf->snapshot;
    shelf->snapshot = fabric_share(snapshot);
    pthread_mutex_unlock(&shelf->lock);
    fabric_release(old);
}

struct fabric *fabric_shelf_get(struct fabric_shelf *shelf)
{
    pthread_mutex_lock(&shelf->lock);
    struct fabric *snapshot = fabric_share(shelf->snapshot);
    pthread_mutex_unlock(&shelf->lock);
    return snapshot;
}
