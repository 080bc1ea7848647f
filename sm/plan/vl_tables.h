/* sm/plan/vl_tables.h - the SL2VL and VLArb tables that each port is to hold, and the channel maps
 * and buffers of a family that needs them before a link carries any data.
 *
 * Routes on one lane are free of credit loops whatever SL2VL says. So with one lane and only SL 0
 * these tables, which grow with the square of a switch's ports, are left alone, unless an earlier
 * SM has left SL 0 on other VLs. */
#ifndef FM_SM_PLAN_VL_TABLES_H
#define FM_SM_PLAN_VL_TABLES_H

#include "sm/plan/plan.h"

/* A block that the port is not known to hold. */
struct sm_block_change {
    struct fabric_block_id id;
    bool is_live;        /* traffic uses it, so it is worth reading first */
    bool is_fixed;       /* it is only to be read */
    bool admits_traffic; /* it is written last */
    bool for_all_inputs; /* one Set could give this SL2VL table to every input of its port */
    union fabric_block wanted;
};

/* Starts zeroed. The caller frees 'items'. */
struct sm_block_changes {
    struct sm_block_change *items;
    size_t count, room;
};

/* Takes as many of the configured lanes as every link between switches has for each class. */
void sm_plan_lanes(struct sm_plan *plan);
/* In a family that has SCs, once the live hosts' channel maps are read. */
void sm_plan_scs(struct sm_plan *plan);
bool sm_manages_sl2vl(const struct sm_plan *plan);
bool sm_manages_vl_tables(const struct sm_plan *plan);

/* Each replaces the list with one node's differences. Blocks that can share a request are
 * neighbours in it. */
void sm_plan_vl_tables(const struct sm_plan *plan, const struct fabric_node *node,
                       struct sm_block_changes *changes);
void sm_plan_channels(const struct sm_plan *plan, const struct fabric_node *node,
                      struct sm_block_changes *changes);

/* Whether the change would move traffic between switches to another lane. */
bool sm_changes_lanes(const struct sm_plan *plan, const struct sm_block_change *change);
/* Names the links on which some service class has no VL of its own. */
void sm_report_narrow_links(struct sm_plan *plan);

#endif
