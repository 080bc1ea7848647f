/* Decides each end port's LIDs. A change breaks a host's connections, so claims to a LID are heard
 * in order of how much a change would hurt. */
#include "sm/plan/plan.h"

#include "config/config.h"
#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

struct applicant {
    fabric_port_id port;
    uint64_t switch_guid;
    uint8_t switch_port;
};

struct assignment {
    struct sm_plan *plan;
    struct fabric_changes nodes; /* whose ports apply; the others keep what they have */
    struct applicant *applicants;
    size_t count, room;
    fabric_lid top;   /* the highest that is in use */
    fabric_lid limit; /* the highest that the switches can route */
};

static bool is_taken(const struct sm_plan *plan, fabric_lid lid)
{
    return plan->lid_space.taken[lid / 64] >> lid % 64 & 1;
}

/* In place of those that the port had. */
static void set_lids(struct sm_plan *plan, fabric_port_id port, struct fabric_lids lids)
{
    struct fabric_lids had = plan->lids[port];

    for (fabric_lid lid = had.first; lid < had.first + had.count; lid++)
        plan->lid_space.taken[lid / 64] &= ~(UINT64_C(1) << lid % 64);
    for (fabric_lid lid = lids.first; lid < lids.first + lids.count; lid++)
        plan->lid_space.taken[lid / 64] |= UINT64_C(1) << lid % 64;
    plan->lids[port] = lids;
}

static uint32_t lids_needed(const struct sm_plan *plan, fabric_port_id port)
{
    /* A port that cannot be written keeps what it has. */
    if (!fabric_port(plan->fabric, port)->read)
        return 1U << fabric_port(plan->fabric, port)->info.settings.lmc;
    return fabric_on_switch(plan->fabric, port) ? 1 : 1U << plan->env->config.lmc;
}

enum reach {
    OWN_OR_UNLEASED,
    ANY_FREE,
};

static bool try_to_give(struct assignment *assignment, fabric_port_id port, fabric_lid first,
                        enum reach reach)
{
    struct sm_plan *plan = assignment->plan;
    uint64_t guid = fabric_port(plan->fabric, port)->guid;
    struct fabric_lids lids = {first, lids_needed(plan, port)};
    bool in_use =
        fabric_port(plan->fabric, port)->found_active && first == fabric_lid_of(plan->fabric, port);

    if (!first || first % lids.count ||
        first + lids.count - 1 > (in_use ? FABRIC_MAX_UNICAST_LID : assignment->limit))
        return false;
    for (fabric_lid lid = first; lid < first + lids.count; lid++) {
        uint64_t holder = config_fixed_lid_holder(&plan->env->config, lid);

        if (!holder)
            holder = sm_lid_cache_holder(plan->lid_cache, lid);
        if (is_taken(plan, lid) || (reach == OWN_OR_UNLEASED && holder && holder != guid))
            return false;
    }

    bool are_new = !in_use;
    for (fabric_lid lid = first; lid < first + lids.count; lid++)
        are_new &= !sm_lid_cache_holder(plan->lid_cache, lid);
    if (are_new != fabric_endpoint_on(plan->fabric, port)->wanted.lids_are_new)
        fabric_edit_endpoint_on(plan->fabric, port)->wanted.lids_are_new = are_new;
    set_lids(plan, port, lids);
    assignment->top = CS_MAX(assignment->top, first + lids.count - 1);
    sm_lid_cache_grant(plan->lid_cache, guid, lids);
    return true;
}

enum claim {
    IN_USE_AND_LEASED,
    IN_USE,
    FIXED,
    LEASED,
    LEFT_BY_ANOTHER_SM,
    CLAIMS,
};

static void hear(struct assignment *assignment, fabric_port_id port, enum claim claim)
{
    const struct sm_plan *plan = assignment->plan;
    fabric_lid present = fabric_lid_of(plan->fabric, port);
    fabric_lid leased = sm_lid_cache_find(plan->lid_cache, fabric_port(plan->fabric, port)->guid);
    fabric_lid fixed = config_fixed_lid(&plan->env->config, fabric_port(plan->fabric, port)->guid);
    bool live = fabric_port(plan->fabric, port)->found_active;

    if ((claim == IN_USE_AND_LEASED && live && present == leased) || (claim == IN_USE && live))
        try_to_give(assignment, port, present, ANY_FREE);
    else if (claim == FIXED && fabric_port(plan->fabric, port)->read)
        try_to_give(assignment, port, fixed, ANY_FREE);
    else if (claim == LEASED && fabric_port(plan->fabric, port)->read)
        try_to_give(assignment, port, leased, OWN_OR_UNLEASED);
    else if (claim == LEFT_BY_ANOTHER_SM)
        try_to_give(assignment, port, present, OWN_OR_UNLEASED);
}

/* ---- LIDs beyond nodes that do not answer: the LFTs are all there is to show for them ---- */

/* Stands for the unknown owner in the cache. No vendor has GUIDs that start like this. */
static uint64_t placeholder_for(fabric_lid lid)
{
    return ~(uint64_t)lid;
}

/* The known port that the LID is leased to, or FABRIC_NONE. */
static fabric_port_id find_holder(const struct sm_plan *plan, fabric_lid lid)
{
    uint64_t guid = sm_lid_cache_holder(plan->lid_cache, lid);

    return guid ? fabric_find_port(plan->fabric, guid) : FABRIC_NONE;
}

/* A lease may be older than the tables, so it counts only if its holder's switch does not gainsay
 * it. Other switches may well reach that one through a silent switch. */
static bool has_known_owner(const struct sm_plan *plan, fabric_lid lid)
{
    const struct fabric *fabric = plan->fabric;
    fabric_port_id holder = find_holder(plan, lid);

    if (holder == FABRIC_NONE)
        return false;

    fabric_port_id exit = fabric_on_switch(fabric, holder) ? holder : fabric_peer(fabric, holder);
    if (plan->lids[holder].count || exit == FABRIC_NONE)
        return true;

    const struct fabric_lft *lft = fabric_node_of(fabric, exit)->lft;
    return !lft || (lid <= lft->top && lft->exits[lid] == fabric_port(fabric, exit)->number);
}

/* Marks the LIDs without a known owner that leave by the port. Returns them if they are all that
 * do, and could be one host's. */
static struct fabric_lids look_behind(const struct sm_plan *plan, fabric_port_id port,
                                      bool *is_beyond)
{
    const struct fabric_lft *lft = fabric_node_of(plan->fabric, port)->lft;
    bool is_host = fabric_peer(plan->fabric, port) == FABRIC_NONE;
    struct fabric_lids lids = {0};

    for (fabric_lid lid = 1; lid <= CS_MIN(lft->top, FABRIC_MAX_UNICAST_LID); lid++) {
        if (lft->exits[lid] != fabric_port(plan->fabric, port)->number)
            continue;
        lids.first = lids.count ? lids.first : lid;
        is_host &= !is_beyond[lid] && lid == lids.first + lids.count;
        lids.count++;
        is_beyond[lid] = !has_known_owner(plan, lid);
        is_host &= is_beyond[lid];
    }
    return is_host && lids.count <= 1U << plan->env->config.lmc ? lids : (struct fabric_lids){0};
}

/* The lease of a port that is not to be seen stays: that is most likely the silent one. */
static void reserve(struct sm_plan *plan, fabric_lid lid)
{
    struct sm_lid_cache *cache = plan->lid_cache;

    if (!sm_lid_cache_holder(cache, lid) || find_holder(plan, lid) != FABRIC_NONE)
        sm_lid_cache_grant(cache, placeholder_for(lid), (struct fabric_lids){lid, 1});
}

/* Sees that each LID beyond those ports is leased, and to no known port. If only hosts are there,
 * each port gets its host's LIDs. */
static void reserve_unseen(struct assignment *assignment)
{
    struct sm_plan *plan = assignment->plan;
    struct fabric *fabric = plan->fabric;
    bool *is_beyond = NULL;

    fabric->has_unseen_switches = false;
    FABRIC_EACH_CHANGED_PORT(port, fabric, plan->changes) {
        if (!fabric_port(fabric, port)->unseen)
            continue;
        if (!is_beyond)
            is_beyond = cs_alloc(FABRIC_MAX_UNICAST_LID + 1, sizeof(bool));
        plan->lids[port] = look_behind(plan, port, is_beyond);
        fabric->has_unseen_switches |= !plan->lids[port].count;
    }
    if (!is_beyond)
        return;
    for (fabric_lid lid = 1; lid <= FABRIC_MAX_UNICAST_LID; lid++) {
        if (!is_beyond[lid])
            continue;
        reserve(plan, lid);
        assignment->top = CS_MAX(assignment->top, lid);
    }
    /* Beside a switch, what looks like a host may be a link to it that few routes take. */
    FABRIC_EACH_CHANGED_PORT(port, fabric, &assignment->nodes) {
        struct fabric_lids behind = plan->lids[port];

        if (!fabric_port(fabric, port)->unseen)
            continue;
        fabric_edit_port(fabric, port)->unseen =
            fabric->has_unseen_switches ? FABRIC_UNSEEN_SWITCH : FABRIC_UNSEEN_HOST;
        plan->lids[port] = (struct fabric_lids){0};
        if (!fabric->has_unseen_switches)
            set_lids(plan, port, behind);
    }
    free(is_beyond);
}

/* ---- New LIDs ---- */

static void give_free_lids(struct assignment *assignment, enum reach reach)
{
    struct sm_plan *plan = assignment->plan;
    /* Switches and hosts need blocks of different sizes, so each kind has its own search. */
    fabric_lid next[2] = {0, 0};

    for (size_t i = 0; i < assignment->count; i++) {
        fabric_port_id port = assignment->applicants[i].port;
        fabric_lid *lid = &next[fabric_on_switch(plan->fabric, port)];

        if (plan->lids[port].count || !fabric_port(plan->fabric, port)->read)
            continue;
        while (*lid <= assignment->limit &&
               (is_taken(plan, *lid) || !try_to_give(assignment, port, *lid, reach)))
            *lid += lids_needed(plan, port);
    }
}

static int by_place(const void *left, const void *right)
{
    const struct applicant *a = left;
    const struct applicant *b = right;

    if (a->switch_guid != b->switch_guid)
        return a->switch_guid < b->switch_guid ? -1 : 1;
    return a->switch_port - b->switch_port;
}

/* The local port first, then by switch and port: the order of discovery varies from run to run,
 * and neighbours that share a table block are cheaper to reroute. */
static void list_applicants(struct assignment *assignment)
{
    const struct fabric *fabric = assignment->plan->fabric;

    FABRIC_EACH_CHANGED_PORT(port, fabric, &assignment->nodes) {
        if (!fabric_port(fabric, port)->guid)
            continue;

        struct applicant *applicant =
            CS_APPEND(assignment->applicants, assignment->count, assignment->room);
        fabric_port_id place = fabric_on_switch(fabric, port) ? port : fabric_peer(fabric, port);

        applicant->port = port;
        if (port != fabric->local_port) {
            applicant->switch_guid = fabric_node_of(fabric, place)->info.guid;
            applicant->switch_port = fabric_port(fabric, place)->number;
        }
    }
    if (assignment->count)
        qsort(assignment->applicants, assignment->count, sizeof(struct applicant), by_place);
}

/* A small switch that joins a working fabric must not shrink everyone's LID space. */
static fabric_lid find_limit(const struct sm_plan *plan)
{
    fabric_lid of_all = FABRIC_MAX_UNICAST_LID;
    fabric_lid of_live = FABRIC_MAX_UNICAST_LID;
    bool any_live = false;

    FABRIC_EACH_NODE(id, plan->fabric) {
        const struct fabric_node *node = fabric_node(plan->fabric, id);

        if (!node->switch_info.lft_capacity)
            continue;
        of_all = CS_MIN(of_all, node->switch_info.lft_capacity - 1);
        if (fabric_port(plan->fabric, node->first_port)->found_active) {
            of_live = CS_MIN(of_live, node->switch_info.lft_capacity - 1);
            any_live = true;
        }
    }
    return any_live ? of_live : of_all;
}

/* The top that the live switches have all reached. It covers hosts that are away, whose entries a
 * new master would otherwise have to wipe. */
static fabric_lid top_in_force(const struct sm_plan *plan)
{
    fabric_lid top = 0;

    FABRIC_EACH_NODE(id, plan->fabric) {
        const struct fabric_lft *lft = fabric_node(plan->fabric, id)->lft;

        if (lft && (!top || lft->top < top))
            top = lft->top;
    }
    return top;
}

static void report_outcome(const struct assignment *assignment)
{
    struct sm_plan *plan = assignment->plan;

    for (size_t i = 0; i < assignment->count; i++) {
        fabric_port_id port = assignment->applicants[i].port;
        fabric_lid had = fabric_lid_of(plan->fabric, port);
        const struct fabric_port *at = fabric_port(plan->fabric, port);

        if (!plan->lids[port].count && at->read)
            fabric_findings_add(plan->findings, FABRIC_FAULT, FINDING_NO_LID_LEFT,
                                "no LID is left for %s: the switches can route only up to LID %u",
                                fabric_port_name(plan->fabric, port).text, assignment->limit);
        else if (at->found_active && at->read && had && had != plan->lids[port].first)
            fabric_findings_add(
                plan->findings, FABRIC_NOTICE, FINDING_LID_MOVED,
                "%s moves from LID %u, which is taken or does not fit the LMC, to %u",
                fabric_port_name(plan->fabric, port).text, had, plan->lids[port].first);
    }
}

/* Every end port names the SM's LID, and a switch's port may name its host's. */
static void give_to_endpoints(const struct assignment *assignment)
{
    struct sm_plan *plan = assignment->plan;
    struct fabric *fabric = plan->fabric;

    for (size_t i = 0; i < assignment->count; i++) {
        fabric_port_id port = assignment->applicants[i].port;
        struct fabric_lids had = sm_lids_of(fabric, port);

        if (had.first != plan->lids[port].first || had.count != plan->lids[port].count) {
            fabric_edit_endpoint_on(fabric, port)->wanted.lids = plan->lids[port];
            fabric_changes_add_link(plan->changes, fabric, port);
            if (port == fabric->local_port)
                fabric_changes_add_all(plan->changes, fabric);
        }
        if (!plan->lids[port].count)
            sm_hold_port(plan, port);
    }
}

static void hold_small_switches(const struct assignment *assignment)
{
    struct sm_plan *plan = assignment->plan;
    fabric_lid top = assignment->top;

    FABRIC_EACH_CHANGED_NODE(id, &assignment->nodes) {
        const struct fabric_node *node = fabric_node(plan->fabric, id);

        if (!fabric_is_answering_switch(node) || node->switch_info.lft_capacity > top)
            continue;
        fabric_findings_add(plan->findings, FABRIC_FAULT, FINDING_LFT_TOO_SMALL,
                            "the LFT of %s holds %u LIDs, but LID %u is in use",
                            fabric_port_name(plan->fabric, node->first_port).text,
                            node->switch_info.lft_capacity, top);
        sm_hold_node(plan, id);
    }
}

static void hear_all(struct assignment *assignment)
{
    list_applicants(assignment);
    for (enum claim claim = 0; claim < CLAIMS; claim++) {
        if (claim == FIXED)
            reserve_unseen(assignment);
        for (size_t i = 0; i < assignment->count; i++) {
            if (!assignment->plan->lids[assignment->applicants[i].port].count)
                hear(assignment, assignment->applicants[i].port, claim);
        }
    }
    give_free_lids(assignment, OWN_OR_UNLEASED);
}

static void assign_all(struct assignment *assignment)
{
    struct sm_plan *plan = assignment->plan;

    free(plan->lids);
    plan->lids = cs_alloc(plan->fabric->port_count, sizeof(*plan->lids));
    memset(&plan->lid_space, 0, sizeof(plan->lid_space));
    plan->lid_space.ports = plan->fabric->port_count;
    assignment->limit = plan->lid_space.limit = find_limit(plan);
    assignment->count = assignment->top = 0;
    fabric_changes_add_all(&assignment->nodes, plan->fabric);
    hear_all(assignment);
    give_free_lids(assignment, ANY_FREE);
}

/* The ports outside the changes are live on their leases, which no claim beats. False if LIDs are
 * or may be scarce. */
static bool assign_changes(struct assignment *assignment)
{
    struct sm_plan *plan = assignment->plan;
    const struct fabric *fabric = plan->fabric;

    assignment->limit = plan->lid_space.limit;
    if (!plan->is_narrow || !plan->lids || plan->top > assignment->limit)
        return false;
    FABRIC_EACH_CHANGED_NODE(id, plan->changes) {
        const struct fabric_node *node = fabric_node(fabric, id);

        if (fabric_is_switch(node) && node->switch_info.lft_capacity <= assignment->limit)
            return false;
    }
    plan->lids =
        cs_grow(plan->lids, &plan->lid_space.ports, fabric->port_count, sizeof(*plan->lids));
    fabric_changes_add_set(&assignment->nodes, plan->changes);
    FABRIC_EACH_CHANGED_PORT(port, fabric, &assignment->nodes)
        set_lids(plan, port, (struct fabric_lids){0});
    hear_all(assignment);
    for (size_t i = 0; i < assignment->count; i++) {
        fabric_port_id port = assignment->applicants[i].port;

        if (!plan->lids[port].count && fabric_port(fabric, port)->read)
            return false;
    }
    return assignment->top <= assignment->limit;
}

static void add_all_switches(struct sm_plan *plan)
{
    FABRIC_EACH_NODE(id, plan->fabric) {
        if (fabric_is_switch(fabric_node(plan->fabric, id)))
            fabric_changes_add(plan->changes, id);
    }
}

bool sm_plan_lids(struct sm_plan *plan)
{
    struct assignment assignment = {.plan = plan};

    if (!assign_changes(&assignment))
        assign_all(&assignment);
    report_outcome(&assignment);
    give_to_endpoints(&assignment);
    hold_small_switches(&assignment);

    fabric_lid earlier_top = plan->top ? plan->top : top_in_force(plan);
    fabric_lid top = CS_MAX(assignment.top, CS_MIN(earlier_top, assignment.limit));
    if (top != plan->top)
        add_all_switches(plan);
    plan->top = top;
    fabric_changes_free(&assignment.nodes);
    free(assignment.applicants);
    return plan->lids[plan->fabric->local_port].count;
}
