/* sm/plan/plan.h - what the fabric is to hold, worked out from the model and the config.
 *
 * Nothing in this folder sends anything. A sweep writes the differences that it returns, and
 * `fmctl plan` prints them. Of the model it changes only the 'wanted' fields, and what it finds to
 * be right already. The parts run in the order of this header. */
#ifndef FM_SM_PLAN_PLAN_H
#define FM_SM_PLAN_PLAN_H

#include "cs/error.h"
#include "fabric/changes.h"
#include "fabric/concerns.h"
#include "fabric/finding.h"
#include "route/unicast.h"
#include "sm/env.h"
#include "sm/lid_cache.h"
#include "sm/plan/qos.h"
#include "sm/policy/edition.h"

enum sm_routes_state {
    SM_NO_ROUTES,
    SM_ROUTES_PLANNED,
    SM_ROUTES_VERIFIED,
};

/* LFTs that are planned and not yet written. */
struct sm_routes {
    enum sm_routes_state state;
    struct route_tables tables;
    unsigned lanes;
    bool by_choice;    /* they move working routes, to balance */
    bool for_workload; /* and only those of one workload */
};

/* What other routes have done since the workloads last looked. */
struct sm_route_news {
    bool has_other_loads; /* the router is another, or its LIDs or LFTs are */
    bool is_rerouted;
    bool is_laid_anew;
};

/* What lasts from one routing to the next. */
struct sm_routing {
    struct sm_route_news news;
    struct route_hints hints;
    bool hints_are_stale;            /* they were found in a model that was taken back */
    struct cs_error unused_hints[2]; /* what is to be said of Roots and HostOrder, or "" */
    struct route_cache *cache;
    struct route_trees trees; /* these three are of the last routes that passed their check */
    unsigned lanes;
    char description[ROUTE_DESCRIPTION_SIZE];
    bool is_midway;     /* the switches hold a mixture of those and the ones before */
    bool had_lfts;      /* some switch held one when the sweep began */
    bool bringing_up;   /* no link between switches was live, and no sweep has finished since */
    bool drifting;      /* the routes are to move back to balance */
    bool is_upset;      /* they or the links have changed, and no review is owed for it yet */
    bool has_old_hosts; /* likewise: some are back that counted for nothing in the loads */
    bool has_new_hosts; /* the link loads of this sweep's routes count hosts that they did not
                           before */
};

/* A lane is one of the router's layers. Each service class has a VL for each lane. */
struct sm_lanes {
    unsigned count;
    struct sm_scs scs;
    bool left_over;        /* other SL2VL tables were found, so they are managed even on one lane */
    bool pending;          /* live ports get their SL2VL tables after the routes */
    bool hosts_differ;     /* in the SC that they give some SL */
    bool has_narrow_links; /* on which some service class has no VL of its own */
    bool failed;           /* some could not be written, so routes must do with one lane */
};

struct sm_lid_space {
    size_t ports;     /* that 'lids' has room for */
    fabric_lid limit; /* the highest that the switches can route */
    uint64_t taken[(FABRIC_MAX_UNICAST_LID + 1) / 64];
};

/* The LIDs as they were planned before a sweep. */
struct sm_plan_mark {
    struct fabric_lids *lids;
    struct sm_lid_space lid_space;
    fabric_lid top;
};

struct sm_plan {
    const struct sm_env *env;
    struct sm_lid_cache *lid_cache;
    struct sm_roll *workloads; /* see sm/workload/roll.h; only for balancing */
    const atomic_bool *cancelled;
    atomic_bool *has_progressed; /* may be NULL */

    /* Given for each sweep. */
    struct fabric *fabric;
    const struct fabric *previous;  /* as the last sweep left it; may be NULL */
    struct fabric_changes *changes; /* ports elsewhere hold what they should; planning may add */
    struct fabric_findings *findings;
    enum sm_doubt doubt;
    bool undoes_partitions;
    bool reloads_at_once; /* between turns, tenants would share a key */
    bool is_narrow; /* nothing but the changes differs from when this plan was last worked on */

    struct fabric_lids *lids; /* for each port, as the router takes them */
    fabric_lid top;           /* never lowered, so that a host's leaving writes no SwitchInfo */
    struct sm_lid_space lid_space;
    struct fabric_cabling cabling;
    struct sm_lanes lanes;
    struct sm_routing routing;
    struct sm_routes routes;
    struct sm_proof *proof; /* see verify.h; NULL until routes are first checked */
};

void sm_plan_free(struct sm_plan *plan);
/* Frees the router and the checker, which hold every LFT and a snapshot. */
void sm_plan_forget_routes(struct sm_plan *plan);
struct sm_plan_mark *sm_plan_mark(const struct sm_plan *plan);
/* Undoes all that a sweep has planned since, if its routes have not yet passed their check. */
void sm_plan_take_back(struct sm_plan *plan, struct sm_plan_mark *mark);
void sm_plan_mark_free(struct sm_plan_mark *mark);

static inline bool sm_is_live_host(const struct fabric *fabric, fabric_port_id port)
{
    return fabric_port(fabric, port)->found_active && !fabric_on_switch(fabric, port);
}

/* Adds the nodes that a part of the plan has to look at: the changes, if the sweep is narrow and
 * the part had nothing to remark elsewhere; otherwise all. */
static inline void sm_choose_nodes(const struct sm_plan *plan, bool changes_will_do,
                                   struct fabric_changes *nodes)
{
    if (plan->is_narrow && changes_will_do)
        fabric_changes_add_set(nodes, plan->changes);
    else
        fabric_changes_add_all(nodes, plan->fabric);
}

/* Both keep links in Init for this sweep: the port's, or all of the node's new ones. */
void sm_hold_port(struct sm_plan *plan, fabric_port_id port);
void sm_hold_node(struct sm_plan *plan, fabric_node_id node);
/* Keeps the port's node among the changes for the next sweep, since work or a finding is left. */
void sm_revisit(struct sm_plan *plan, fabric_port_id port);

/* ---- links.c ---- */

/* Clears what the last sweep has decided about links. */
void sm_forget_concerns(struct fabric *fabric);
/* From the model's concerns and the cabling plan, marks the links that are avoided or barred. */
void sm_plan_links(struct sm_plan *plan);
/* 'compared' is the port in a model whose cables were compared with the cabling plan, or NULL. */
bool sm_breaks_cabling_plan(const struct sm_plan *plan, fabric_port_id id,
                            const struct fabric_port *compared);

enum sm_new_links {
    SM_ALL_THAT_JOIN,
    SM_FEWEST, /* they form no cycle, so no route between working switches can cross one */
};

/* Sets each port's 'unrouted'. Returns whether any link's use changed, and adds its ends to the
 * changes. */
bool sm_plan_link_use(struct sm_plan *plan, enum sm_new_links new_links);
/* Whether a live link that was held out of the last sweep's routes no longer is. */
bool sm_links_were_given_back(const struct sm_plan *plan);

/* ---- lids.c ---- */

/* Gives each endpoint its LIDs. False if the local port has got none. */
bool sm_plan_lids(struct sm_plan *plan);

static inline struct fabric_lids sm_lids_of(const struct fabric *fabric, fabric_port_id port)
{
    if (fabric_port(fabric, port)->endpoint == FABRIC_NONE)
        return (struct fabric_lids){0};
    return fabric_endpoint_on(fabric, port)->wanted.lids;
}

/* ---- routes.c ---- */

void sm_plan_routes(struct sm_plan *plan);
/* Whether the routes at hand are for other lanes than can be relied on now. */
bool sm_lanes_have_changed(const struct sm_plan *plan);
/* For the same links. */
void sm_plan_routes_again(struct sm_plan *plan);
/* Once new links are Active. Plans only if routes are to use them now, or other lanes. */
void sm_plan_routes_over_new_links(struct sm_plan *plan, bool is_restart);

/* How many blocks of the switches' LFTs differ from them. */
uint64_t sm_count_lft_blocks(const struct sm_plan *plan);
void sm_drop_routes(struct sm_plan *plan);

struct route_job sm_routing_job(const struct sm_plan *plan);

/* ---- verify.c ---- */

/* Proves the routes, beside the LFTs that cannot be written; it may have to plan again for those.
 * A failure becomes a finding. */
bool sm_verify_routes(struct sm_plan *plan);
/* Proves them alone. */
bool sm_check_routes(struct sm_plan *plan);

/* The rest is in pkeys.h, ports.h and vl_tables.h. */

#endif
