#include "sa/exchange.h"

#include "cs/alloc.h"
#include "cs/machine.h"
#include "store/store.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_TRAPS = 1024
};

struct sa_exchange {
    pthread_mutex_t lock; /* also keeps a wakeup from being signalled after its owner withdrew it */
    struct cs_wakeup *sweep_wakeup;
    struct cs_wakeup *sa_wakeup;
    struct sa_updates *updates;
    struct store *_Atomic offer;
    struct cs_queue *traps;
};

static void count_registered(const void *item, bool more)
{
    const struct sa_registered *port = item;

    if (more) {
        fabric_table_share(port->memberships);
        fabric_table_share(port->aliases);
    } else {
        fabric_table_release(port->memberships);
        fabric_table_release(port->aliases);
    }
}

static const struct fabric_item_type registered_type = {sizeof(struct sa_registered),
                                                        count_registered};

/* Takes over 'table'. One that is as before keeps its address, by which the sweep tells. */
static void replace(struct fabric_table **home, struct fabric_table *table)
{
    size_t size = fabric_table_block_size(table);
    bool is_same = size && size == fabric_table_block_size(*home) &&
                   memcmp(fabric_table_get(table, 0), fabric_table_get(*home, 0), size) == 0;

    fabric_table_release(is_same ? table : *home);
    if (!is_same)
        *home = table;
}

void sa_draft_put(struct sa_updates *draft, uint32_t slot, struct sa_registered port)
{
    if (!port.memberships && !port.aliases && !sa_updates_at(draft, slot).guid)
        return;
    fabric_pages_grow(&draft->ports, &registered_type, slot + 1);

    struct sa_registered *home = fabric_edit_item(&draft->ports, slot, sizeof(*home));
    draft->ports_with_aliases += port.aliases != NULL;
    draft->ports_with_aliases -= home->aliases != NULL;
    home->guid = port.memberships || port.aliases ? port.guid : 0;
    replace(&home->memberships, port.memberships);
    replace(&home->aliases, port.aliases);
}

struct sa_updates *sa_updates_of(struct sa_updates *draft)
{
    struct sa_updates *updates = cs_alloc(1, sizeof(*updates));

    atomic_init(&updates->references, 1);
    updates->ports = fabric_pages_freeze(&draft->ports);
    updates->ports_with_aliases = draft->ports_with_aliases;
    return updates;
}

void sa_updates_release(struct sa_updates *updates)
{
    if (!updates || atomic_fetch_sub(&updates->references, 1) != 1)
        return;
    fabric_pages_free(&updates->ports);
    free(updates);
}

struct sa_registered sa_updates_at(const struct sa_updates *updates, uint32_t slot)
{
    if (!updates || slot / FABRIC_PAGE_ITEMS >= updates->ports.count)
        return (struct sa_registered){0};
    return *(const struct sa_registered *)fabric_item(&updates->ports, slot,
                                                      sizeof(struct sa_registered));
}

struct sa_exchange *sa_exchange_create(struct cs_wakeup *wakeup)
{
    struct sa_exchange *exchange = cs_alloc(1, sizeof(*exchange));

    pthread_mutex_init(&exchange->lock, NULL);
    exchange->sa_wakeup = wakeup;
    exchange->traps = cs_queue_create(MOST_TRAPS, wakeup);
    return exchange;
}

void sa_exchange_destroy(struct sa_exchange *exchange)
{
    sa_updates_release(exchange->updates);
    store_destroy(exchange->offer);
    cs_queue_destroy(exchange->traps, free);
    pthread_mutex_destroy(&exchange->lock);
    free(exchange);
}

void sa_exchange_watch_updates(struct sa_exchange *exchange, struct cs_wakeup *wakeup)
{
    pthread_mutex_lock(&exchange->lock);
    exchange->sweep_wakeup = wakeup;
    pthread_mutex_unlock(&exchange->lock);
}

struct sa_updates *sa_exchange_updates(struct sa_exchange *exchange)
{
    pthread_mutex_lock(&exchange->lock);
    struct sa_updates *updates = exchange->updates;
    if (updates)
        atomic_fetch_add(&updates->references, 1);
    pthread_mutex_unlock(&exchange->lock);
    return updates;
}

void sa_exchange_post_updates(struct sa_exchange *exchange, struct sa_updates *updates)
{
    pthread_mutex_lock(&exchange->lock);
    struct sa_updates *old = exchange->updates;
    exchange->updates = updates;
    if (exchange->sweep_wakeup)
        cs_wakeup_signal(exchange->sweep_wakeup);
    pthread_mutex_unlock(&exchange->lock);
    sa_updates_release(old);
}

void sa_exchange_announce_snapshot(struct sa_exchange *exchange)
{
    cs_wakeup_signal(exchange->sa_wakeup);
}

void sa_exchange_post_trap(struct sa_exchange *exchange, const uint8_t notice[SA_TRAP_SIZE])
{
    uint8_t *copy = cs_copy(notice, SA_TRAP_SIZE, 1);

    if (!cs_queue_push(exchange->traps, copy))
        free(copy);
}

uint8_t *sa_exchange_take_trap(struct sa_exchange *exchange)
{
    return cs_queue_pop(exchange->traps);
}

void sa_exchange_post_offer(struct sa_exchange *exchange, struct store *offer)
{
    store_destroy(atomic_exchange(&exchange->offer, offer));
    sa_exchange_announce_snapshot(exchange);
}

struct store *sa_exchange_take_offer(struct sa_exchange *exchange)
{
    return exchange->offer ? atomic_exchange(&exchange->offer, NULL) : NULL;
}
