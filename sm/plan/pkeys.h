/* sm/plan/pkeys.h - the P_Key table that each endpoint is to hold, and the switch port that faces
 * it.
 *
 * In a family with management keys, indexes 1 and 2 hold the limited and, for a port that may
 * manage, the full one. Planning does not see those two, and sees the family's partition for
 * applications as the default one, unless the policy names it. */
#ifndef FM_SM_PLAN_PKEYS_H
#define FM_SM_PLAN_PKEYS_H

#include "policy/policy.h"
#include "sm/facts.h"
#include "sm/plan/ports.h"

enum {
    SM_MOST_PKEYS = 2048 /* far above any adapter's; the rest of a longer table is left alone */
};

struct sm_pkey_change {
    fabric_port_id port;
    struct fabric_table *table;     /* as for fabric_set_pkeys() */
    bool waits;                     /* until other ports have lost a key that it gains */
    struct fabric_table *meanwhile; /* if it also has such a key to lose; otherwise NULL */
};

/* For sm_pkey_plan_free(). */
struct sm_pkey_plan {
    struct sm_pkey_change *changes; /* the tables that differ */
    size_t count, room;
    struct sm_ports complete; /* end ports that then have all that the policy gives them */
    struct sm_ports vouched;  /* see sm_doubt_after_check() */
    enum sm_tenants tenants;
};

/* The tables that must be read before planning. */
struct sm_ports sm_unknown_pkey_tables(const struct sm_plan *plan);
/* Leaves out the ports whose tables are still not known. It also plans their enforcement. */
struct sm_pkey_plan sm_plan_pkeys(struct sm_plan *plan);
void sm_pkey_plan_free(struct sm_pkey_plan *pkeys);

/* While another master may have had a later policy, this one's holds only for the ports that are
 * vouched for: found live with the keys that it gives them. Others keep theirs, and gain none.
 * This holds a new doubt against the live ports' tables, and returns what is left of it. */
enum sm_doubt sm_doubt_after_check(const struct sm_plan *plan);
void sm_vouch_for(struct store *store, uint64_t guid);

/* 0 for an external port that cannot enforce partitions. */
uint16_t sm_pkeys_capacity(const struct fabric *fabric, fabric_port_id port);
/* A table for the port with no key in it. */
struct fabric_table *sm_pkeys_empty(const struct fabric *fabric, fabric_port_id port);
/* Copies a table as planning sees it into 'keys', which has room for SM_MOST_PKEYS. Returns its
 * size. */
size_t sm_pkeys_view(const struct sm_plan *plan, const uint16_t *table, size_t size,
                     uint16_t *keys);

/* ---- For the files that plan ---- */

/* Says which changes wait. */
void sm_pkeys_put_in_order(const struct fabric *fabric, struct sm_pkey_plan *pkeys);
/* Whether it is an end port that answers and has a LID. */
bool sm_pkeys_are_writable(const struct fabric *fabric, fabric_port_id port);
/* sm_pkeys_view() of the port's known table. */
size_t sm_pkeys_held(const struct sm_plan *plan, fabric_port_id port, uint16_t *keys);
/* Whether the policy's default partition is one that ports hold. */
bool sm_pkeys_have_default(const struct sm_plan *plan);
/* Adds a change, unless the port's known table is as 'keys' would make it. */
void sm_pkeys_want(const struct sm_plan *plan, struct sm_pkey_plan *pkeys, fabric_port_id port,
                   const uint16_t *keys);
void sm_pkeys_enforce(struct sm_plan *plan, fabric_port_id id, enum fabric_enforcement enforcement);

/* By the policy's partitions (partitions.c), or for a policy with none (default_partition.c). */
bool sm_partitions_need_table(const struct sm_plan *plan, fabric_port_id port);
void sm_plan_partitions(struct sm_plan *plan, struct sm_pkey_plan *pkeys);
bool sm_default_partition_needs_table(const struct sm_plan *plan, fabric_port_id port);
void sm_plan_default_partition(struct sm_plan *plan, struct sm_pkey_plan *pkeys);

/* ---- pkey_layout.c ---- */

/* The membership bit counts. */
bool sm_keys_have(const uint16_t *table, size_t size, uint16_t key);

/* Fills 'table', which like 'present' has 'size' entries. Returns the first wanted key that found
 * no room, or 0. The default partition's always does, in a table of two or more. */
uint16_t sm_keys_arrange(const struct policy_port_keys *wanted, const uint16_t *present,
                         uint16_t *table, size_t size);

#endif
