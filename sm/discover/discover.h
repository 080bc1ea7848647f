/* sm/discover/discover.h - the stages that observe the fabric, in the order in which they run. */
#ifndef FM_SM_DISCOVER_DISCOVER_H
#define FM_SM_DISCOVER_DISCOVER_H

#include "sm/discover/traps.h"
#include "sm/stage/sweep.h"

/* What this SM has learnt of who has led the subnet. Starts zeroed. */
struct sm_mastership {
    uint64_t led_term;       /* the last in which the election let a sweep write */
    uint64_t succeeded_term; /* the last in which the store was held against the fabric */
    uint64_t announced_term; /* the last in which hosts got ClientReregister with its LID at once */
    uint64_t policy_serial, policy_digest; /* of the policy that it would lead by */
    bool follows_fm;                       /* the last other master that it saw is an fm */
    fabric_lid
        stranger_lid;      /* of a rival in this term that has no copy of the state to go on from */
    unsigned blind_sweeps; /* in a row, that could not see every place where a master might be */
};

/* Brings the model's nodes, links and PortInfo up to date, and adds what it read to the changes. */
extern const struct sm_stage sm_discover;
/* Asks Mellanox's devices what another SM has left on, and QDR links whether they are FDR10. */
extern const struct sm_stage sm_read_vendor;
/* Shows the election the other SMs, and waits for its word. A standby's sweep stops here. */
extern const struct sm_stage sm_elect;
bool sm_is_other_sm(const struct sm_sweep *sweep, fabric_port_id port);
/* Forgets what may have changed since the last sweep wrote it. */
extern const struct sm_stage sm_invalidate;
/* An observer's sweep stops after this. */
extern const struct sm_stage sm_read_lfts;

/* After the writes: did any link change unnoticed, and is every link Active? */
extern const struct sm_stage sm_confirm;
extern const struct sm_stage sm_reread_vendor;

/* These look for changes that no trap announced. They write nothing, not even to the model. */
extern const struct sm_stage sm_check_local_port;
extern const struct sm_stage sm_check_switches;
extern const struct sm_stage sm_check_trunks; /* asks one end of each link between switches */
/* Asks those whose LFTs are about to be written, and ends the job at any surprise. */
extern const struct sm_stage sm_check_planned_switches;
extern const struct sm_stage sm_check_hosts;

/* ---- vendor.c ---- */

/* Whether the node's word on planes counts. A host's alone must not stop a subnet. */
bool sm_may_have_planes(const struct fabric *fabric, fabric_port_id end_port);
/* The one vendor Set: tells a switch to forward by its LFT alone. Only on a person's order. */
void sm_end_adaptive_routing(struct sm_sweep *sweep, fabric_node_id id);

/* ---- inherited.c: what another SM has left in the hardware, and what fm cannot manage there ----
 */

/* An end port of a node that shows the fabric to have several planes, or FABRIC_NONE. */
fabric_port_id sm_find_planes(const struct sm_sweep *sweep);
/* Adds to the findings of a sweep that has discovered the fabric, wherever it has stopped. */
void sm_report_inherited(struct sm_sweep *sweep);

#endif
