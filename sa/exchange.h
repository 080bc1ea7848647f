/* sa/exchange.h - what passes between the SA and the sweep, apart from snapshots of the fabric.
 * Safe from any thread. */
#ifndef FM_SA_EXCHANGE_H
#define FM_SA_EXCHANGE_H

#include "cs/machine.h"

#include <stdatomic.h>
#include <stddef.h>

enum {
    SA_FIRST_MLID = 0xc000,
    SA_MLIDS = 0xffff - SA_FIRST_MLID,
    SA_TRAP_SIZE = 96, /* as much as either family's Notice takes */
};

struct sa_mcast_port {
    uint64_t guid; /* of an end port; never an alias */
    bool receives; /* otherwise it only sends */
};

/* The ports that use one MLID, each once, in no order. */
struct sa_mcast_members {
    atomic_uint references;
    size_t count;
    struct sa_mcast_port ports[];
};

struct sa_alias {
    uint64_t port_guid;
    uint64_t guid;
    uint8_t index; /* in the port's GUID table; never 0 */
};

/* The multicast members and alias GUIDs that the sweep is to program. A batch never changes once it
 * is posted. A member list that has not changed since the previous batch has the same address. */
struct sa_updates {
    atomic_uint references;
    size_t mlid_count;
    struct sa_mcast_members **members; /* by MLID - SA_FIRST_MLID; NULL where nobody has joined */
    uint64_t alias_version;            /* changes when the aliases do */
    size_t alias_count;
    struct sa_alias *aliases; /* a slot that is not listed is to be empty */
};

/* Both accept NULL. */
void sa_mcast_members_release(struct sa_mcast_members *members);
void sa_updates_release(struct sa_updates *updates);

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
