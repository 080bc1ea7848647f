/* Chooses the links to route over, runs the router, and lets no table out unchecked. */
#include "sm/stages.h"

#include "cs/alloc.h"
#include "route/check.h"

#include <stdio.h>
#include <stdlib.h>

static bool is_live(const struct fabric *fabric, fabric_port_id port)
{
    return fabric_link_state(fabric, port) == FABRIC_ACTIVE;
}

static fabric_node_id group_of(fabric_node_id *leaders, fabric_node_id node)
{
    while (leaders[node] != node)
        node = leaders[node] = leaders[leaders[node]];
    return node;
}

/* A link that is not Active drops traffic, so it is used only to join switches that live links do
 * not. Returns whether any link's use changed. */
static bool choose_links(struct sm_pass *pass)
{
    struct fabric *fabric = pass->fabric;
    fabric_node_id *leaders = cs_alloc(fabric->node_count, sizeof(*leaders));
    bool changed = false;

    FABRIC_EACH_NODE(id, fabric)
        leaders[id] = id;
    FABRIC_EACH_PORT(port, fabric) {
        if (fabric_is_trunk(fabric, port) && is_live(fabric, port)) {
            fabric_node_id far = group_of(leaders, fabric_neighbour(fabric, port));

            leaders[group_of(leaders, fabric->ports[port].node)] = far;
        }
    }
    FABRIC_EACH_PORT(port, fabric) {
        if (!fabric_is_trunk(fabric, port))
            continue;

        fabric_node_id near = fabric->ports[port].node;
        fabric_node_id far = fabric_neighbour(fabric, port);
        bool needless = group_of(leaders, near) == group_of(leaders, far);
        bool hopeless = pass->nodes[near].held || pass->nodes[far].held;
        bool unrouted = !is_live(fabric, port) && (needless || hopeless);

        changed |= unrouted != fabric->ports[port].unrouted;
        fabric->ports[port].unrouted = unrouted;
    }
    free(leaders);
    return changed;
}

static struct route_job job_of(const struct sm_pass *pass)
{
    return (struct route_job){
        .fabric = pass->fabric,
        .lids = pass->lids,
        .top = pass->top,
        .root_guid = pass->memory->root_guid,
        .cancelled = pass->memory->cancelled,
    };
}

static void make_plan(struct sm_pass *pass, enum route_mode mode)
{
    struct route_job job = job_of(pass);

    route_tables_free(&pass->plan);
    pass->plan = route_unicast(&job, mode);
}

enum sm_step sm_route(struct sm_pass *pass)
{
    FABRIC_EACH_NODE(id, pass->fabric)
        pass->kept_tables |= pass->fabric->nodes[id].lft != NULL;
    choose_links(pass);
    make_plan(pass, ROUTE_KEEPING);
    return SM_DONE;
}

/* Whether routes between the switches that were already working could use this one. */
static bool offers_transit(const struct sm_pass *pass, fabric_node_id id)
{
    const struct fabric *fabric = pass->fabric;

    if (pass->ports[fabric->nodes[id].first_port].found_active)
        return true;
    FABRIC_EACH_PORT_OF(port, &fabric->nodes[id]) {
        if (fabric_host_on(fabric, port) != FABRIC_NONE)
            return false;
    }
    return true;
}

static bool gained_capacity(const struct sm_pass *pass)
{
    const struct fabric *fabric = pass->fabric;

    FABRIC_EACH_PORT(port, fabric) {
        if (fabric_is_trunk(fabric, port) && is_live(fabric, port) &&
            !pass->ports[port].found_active && offers_transit(pass, fabric->ports[port].node) &&
            offers_transit(pass, fabric_neighbour(fabric, port)))
            return pass->kept_tables;
    }
    return false;
}

bool sm_links_differ_from_plan(struct sm_pass *pass)
{
    /* What a switch holds after a failed write is not known until the next sweep has read it. */
    FABRIC_EACH_NODE(id, pass->fabric) {
        if (pass->nodes[id].table == SM_TABLE_FAILED)
            return false;
    }

    bool changed = choose_links(pass);
    return changed || gained_capacity(pass);
}

enum sm_step sm_reroute(struct sm_pass *pass)
{
    pass->rerouted = true;
    make_plan(pass, gained_capacity(pass) ? ROUTE_AFRESH : ROUTE_KEEPING);
    return SM_DONE;
}

static bool is_frozen(const struct sm_pass *pass, fabric_node_id id)
{
    const struct fabric_node *node = &pass->fabric->nodes[id];

    return (node->silent || node->table_stuck) && node->lft;
}

/* Where a switch cannot be written, the fabric will hold a mixture of old and new tables. */
static bool mixture_would_loop(const struct sm_pass *pass)
{
    const struct fabric *fabric = pass->fabric;
    struct fabric_lft **mixture =
        cs_copy(pass->plan.by_node, fabric->node_count, sizeof(struct fabric_lft *));
    struct route_job job = job_of(pass);
    struct route_verdict verdict = {0};
    bool any_frozen = false;

    FABRIC_EACH_NODE(id, fabric) {
        if (is_frozen(pass, id)) {
            mixture[id] = fabric->nodes[id].lft;
            any_frozen = true;
        }
    }
    if (any_frozen)
        route_check(&job, mixture, &verdict);
    free(mixture);
    return verdict.has_loop;
}

static void route_around_frozen_switches(struct sm_pass *pass)
{
    struct fabric *fabric = pass->fabric;

    FABRIC_EACH_PORT(port, fabric) {
        if (!fabric_is_trunk(fabric, port) || !is_frozen(pass, fabric->ports[port].node))
            continue;
        fabric->ports[port].unrouted = fabric->ports[fabric->ports[port].peer].unrouted = true;
        sm_problems_add(&pass->problems, SM_FAULT,
                        "%s is cut off: it cannot be written, and its old table would close a loop",
                        fabric_port_name(fabric, fabric_end_port_of(fabric, port)).text);
    }
    make_plan(pass, ROUTE_KEEPING);
}

static void describe_routing(struct sm_pass *pass)
{
    if (pass->plan.root == FABRIC_NONE)
        snprintf(pass->routing, sizeof(pass->routing), "none needed: there is no switch");
    else
        snprintf(pass->routing, sizeof(pass->routing),
                 "up/down on one lane, from \"%s\", an edge switch with the most neighbours",
                 fabric_node_name(pass->fabric, pass->plan.root).text);
}

enum sm_step sm_verify(struct sm_pass *pass)
{
    struct route_job job = job_of(pass);
    struct route_verdict verdict;

    if (mixture_would_loop(pass))
        route_around_frozen_switches(pass);
    if (!route_check(&job, pass->plan.by_node, &verdict)) {
        sm_problems_add(&pass->problems, SM_FAULT,
                        "the new routes failed their check, so the old tables stay: %s",
                        verdict.finding.message);
        return SM_STOP;
    }
    if (pass->plan.root != FABRIC_NONE)
        pass->memory->root_guid = pass->fabric->nodes[pass->plan.root].info.guid;
    describe_routing(pass);
    return SM_DONE;
}
