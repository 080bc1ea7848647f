/* sa/exchange.h - what passes between the SA and the sweep, apart from snapshots of the fabric.
 * Safe from any thread. */
#ifndef FM_SA_EXCHANGE_H
#define FM_SA_EXCHANGE_H

#include "cs/machine.h"
#include "fabric/blocks.h"

#include <stdatomic.h>
#include <stddef.h>

enum {
    SA_FIRST_MLID = 0xc000,
    SA_MLIDS = 0xffff - SA_FIRST_MLID,
    SA_TRAP_SIZE = 96, /* as much as either family's Notice takes */
};

/* What one end port has registered that the sweep is to program. Each table is NULL or one block.
 */
struct sa_registered {
    uint64_t guid;                    /* never an alias; 0 if there is nothing */
    struct fabric_table *memberships; /* see fabric_joins() */
    struct fabric_table *aliases;     /* by index in the port's GUID table, with 0 for none */
};

/* A batch never changes once it is posted. It shares with the last one what has not changed. */
struct sa_updates {
    atomic_uint references;
    struct fabric_pages ports; /* of struct sa_registered, in no order */
    size_t ports_with_aliases;
};

/* Puts a port at 'slot' of a draft, which starts zeroed and ends by fabric_pages_free() of its
 * ports. It takes over the tables. */
void sa_draft_put(struct sa_updates *draft, uint32_t slot, struct sa_registered port);
struct sa_updates *sa_updates_of(struct sa_updates *draft);
/* Accepts NULL. */
void sa_updates_release(struct sa_updates *updates);
/* Any slot may be asked for, and 'updates' may be NULL. */
struct sa_registered sa_updates_at(const struct sa_updates *updates, uint32_t slot);

struct sa_exchange;
struct store;

/* 'wakeup' is the SA's. It is signalled for each snapshot, trap and offer. */
struct sa_exchange *sa_exchange_create(struct cs_wakeup *wakeup);
void sa_exchange_destroy(struct sa_exchange *exchange);

/* ---- For the sweep ---- */

/* 'wakeup' is signalled for each new batch. NULL ends that. */
void sa_exchange_watch_updates(struct sa_exchange *exchange, struct cs_wakeup *wakeup);
/* The latest batch, for the caller to release; NULL before the first. */
struct sa_updates *sa_exchange_updates(struct sa_exchange *exchange);
/* Call it after each change of the slot that the SA serves from. */
void sa_exchange_announce_snapshot(struct sa_exchange *exchange);
/* Hands on a trap's Notice, as it was on the wire, for subscribers. Dropped if too many wait. */
void sa_exchange_post_trap(struct sa_exchange *exchange, const uint8_t notice[SA_TRAP_SIZE]);

/* Takes over the state of a master that has given way; see sm_election_take_offer(). */
void sa_exchange_post_offer(struct sa_exchange *exchange, struct store *offer);

/* ---- For the SA ---- */

/* Takes over the caller's reference. */
void sa_exchange_post_updates(struct sa_exchange *exchange, struct sa_updates *updates);
/* For the caller to free; NULL if none waits. */
uint8_t *sa_exchange_take_trap(struct sa_exchange *exchange);

/* For the caller to destroy; NULL if there is none. */
struct store *sa_exchange_take_offer(struct sa_exchange *exchange);

#endif
