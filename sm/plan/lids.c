/* Decides each end port's LIDs. A change breaks a host's connections, so claims to a LID are heard
 * in order of how much a change would hurt. */
#include "sm/sweep/stages.h"

#include "config/lids.h"
#include "cs/alloc.h"
#include "sm/discover/unseen.h"

#include <stdlib.h>

enum {
    LID_COUNT = FABRIC_MAX_UNICAST_LID + 1
};

struct applicant {
    fabric_port_id port;
    uint64_t switch_guid;
    uint8_t switch_port;
};

struct assignment {
    struct sm_pass *pass;
    struct sm_lid_cache *leases;
    struct applicant *applicants;
    size_t count;
    bool *taken;
    fabric_lid limit; /* the highest that the switches can route */
};

static uint32_t lids_needed(const struct sm_pass *pass, fabric_port_id port)
{
    /* A port that cannot be written keeps what it has. */
    if (!pass->ports[port].read)
        return 1U << pass->fabric->ports[port].info.settings.lmc;
    return fabric_on_switch(pass->fabric, port) ? 1 : 1U << pass->env->config.lmc;
}

enum reach {
    OWN_OR_UNLEASED,
    ANY_FREE,
};

static bool try_to_give(struct assignment *assignment, fabric_port_id port, fabric_lid first,
                        enum reach reach)
{
    struct sm_pass *pass = assignment->pass;
    uint64_t guid = pass->fabric->ports[port].guid;
    struct route_lids lids = {first, lids_needed(pass, port)};
    bool in_use =
        pass->ports[port].found_active && first == pass->fabric->ports[port].info.settings.lid;

    if (!first || first % lids.count ||
        first + lids.count - 1 > (in_use ? FABRIC_MAX_UNICAST_LID : assignment->limit))
        return false;
    for (fabric_lid lid = first; lid < first + lids.count; lid++) {
        uint64_t holder = config_fixed_lid_holder(&pass->env->config, lid);

        if (!holder)
            holder = sm_lid_cache_holder(assignment->leases, lid);
        if (assignment->taken[lid] || (reach == OWN_OR_UNLEASED && holder && holder != guid))
            return false;
    }
    for (fabric_lid lid = first; lid < first + lids.count; lid++)
        assignment->taken[lid] = true;
    pass->lids[port] = lids;
    pass->top = CS_MAX(pass->top, first + lids.count - 1);
    sm_lid_cache_grant(assignment->leases, guid, lids);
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
    const struct sm_pass *pass = assignment->pass;
    fabric_lid present = pass->fabric->ports[port].info.settings.lid;
    fabric_lid leased = sm_lid_cache_find(assignment->leases, pass->fabric->ports[port].guid);
    fabric_lid fixed = config_fixed_lid(&pass->env->config, pass->fabric->ports[port].guid);
    bool live = pass->ports[port].found_active;

    if ((claim == IN_USE_AND_LEASED && live && present == leased) || (claim == IN_USE && live))
        try_to_give(assignment, port, present, ANY_FREE);
    else if (claim == FIXED && pass->ports[port].read)
        try_to_give(assignment, port, fixed, ANY_FREE);
    else if (claim == LEASED && pass->ports[port].read)
        try_to_give(assignment, port, leased, OWN_OR_UNLEASED);
    else if (claim == LEFT_BY_ANOTHER_SM)
        try_to_give(assignment, port, present, OWN_OR_UNLEASED);
}

static void reserve_unseen(struct assignment *assignment)
{
    struct sm_pass *pass = assignment->pass;

    sm_unseen_reserve_lids(pass);
    FABRIC_EACH_PORT(port, pass->fabric) {
        for (uint32_t i = 0; i < pass->lids[port].count; i++)
            assignment->taken[pass->lids[port].first + i] = true;
    }
}

static void give_free_lids(struct assignment *assignment, enum reach reach)
{
    struct sm_pass *pass = assignment->pass;
    /* Switches and hosts need blocks of different sizes, so each kind has its own search. */
    fabric_lid next[2] = {0, 0};

    for (size_t i = 0; i < assignment->count; i++) {
        fabric_port_id port = assignment->applicants[i].port;
        fabric_lid *lid = &next[fabric_on_switch(pass->fabric, port)];

        if (pass->lids[port].count || !pass->ports[port].read)
            continue;
        while (*lid <= assignment->limit && !try_to_give(assignment, port, *lid, reach))
            *lid += lids_needed(pass, port);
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
    const struct fabric *fabric = assignment->pass->fabric;

    FABRIC_EACH_PORT(port, fabric) {
        if (!fabric_is_end_port(fabric, port))
            continue;

        struct applicant *applicant = &assignment->applicants[assignment->count++];
        fabric_port_id place = fabric_on_switch(fabric, port) ? port : fabric->ports[port].peer;

        applicant->port = port;
        if (port != fabric->local_port) {
            applicant->switch_guid = fabric_node_of(fabric, place)->info.guid;
            applicant->switch_port = fabric->ports[place].number;
        }
    }
    qsort(assignment->applicants, assignment->count, sizeof(struct applicant), by_place);
}

/* A small switch that joins a working fabric must not shrink everyone's LID space. */
static fabric_lid find_limit(const struct sm_pass *pass)
{
    fabric_lid of_all = FABRIC_MAX_UNICAST_LID;
    fabric_lid of_live = FABRIC_MAX_UNICAST_LID;
    bool any_live = false;

    FABRIC_EACH_NODE(id, pass->fabric) {
        const struct fabric_node *node = &pass->fabric->nodes[id];

        if (!node->switch_info.lft_capacity)
            continue;
        of_all = CS_MIN(of_all, node->switch_info.lft_capacity - 1);
        if (pass->ports[node->first_port].found_active) {
            of_live = CS_MIN(of_live, node->switch_info.lft_capacity - 1);
            any_live = true;
        }
    }
    return any_live ? of_live : of_all;
}

/* The top that the live switches have all reached. It covers hosts that are away, whose entries a
 * new master would otherwise have to wipe. */
static fabric_lid top_in_force(const struct sm_pass *pass)
{
    fabric_lid top = 0;

    FABRIC_EACH_NODE(id, pass->fabric) {
        const struct fabric_lft *lft = pass->fabric->nodes[id].lft;

        if (lft && (!top || lft->top < top))
            top = lft->top;
    }
    return top;
}

static void report_outcome(const struct assignment *assignment)
{
    struct sm_pass *pass = assignment->pass;

    for (size_t i = 0; i < assignment->count; i++) {
        fabric_port_id port = assignment->applicants[i].port;
        fabric_lid had = pass->fabric->ports[port].info.settings.lid;
        struct sm_port_work *work = &pass->ports[port];

        work->held |= !pass->lids[port].count;
        if (!pass->lids[port].count && work->read)
            fabric_findings_add(&pass->problems, FABRIC_FAULT, FINDING_NO_LID_LEFT,
                                "no LID is left for %s: the switches can route only up to LID %u",
                                fabric_port_name(pass->fabric, port).text, assignment->limit);
        else if (work->found_active && work->read && had && had != pass->lids[port].first)
            fabric_findings_add(
                &pass->problems, FABRIC_NOTICE, FINDING_LID_MOVED,
                "%s moves from LID %u, which is taken or does not fit the LMC, to %u",
                fabric_port_name(pass->fabric, port).text, had, pass->lids[port].first);
    }
}

static void hold_small_switches(struct sm_pass *pass)
{
    FABRIC_EACH_NODE(id, pass->fabric) {
        const struct fabric_node *node = &pass->fabric->nodes[id];

        if (!pass->nodes[id].read || node->switch_info.lft_capacity > pass->top)
            continue;
        pass->nodes[id].held = true;
        fabric_findings_add(&pass->problems, FABRIC_FAULT, FINDING_LFT_TOO_SMALL,
                            "the table of %s holds %u LIDs, but LID %u is in use",
                            fabric_port_name(pass->fabric, node->first_port).text,
                            node->switch_info.lft_capacity, pass->top);
    }
}

enum sm_step sm_assign_lids(struct sm_pass *pass)
{
    struct assignment assignment = {
        .pass = pass,
        .leases = pass->memory->leases,
        .applicants = cs_alloc(pass->fabric->port_count, sizeof(struct applicant)),
        .taken = cs_alloc(LID_COUNT, sizeof(bool)),
        .limit = find_limit(pass),
    };

    pass->lids = cs_alloc(pass->fabric->port_count, sizeof(*pass->lids));
    list_applicants(&assignment);
    for (enum claim claim = 0; claim < CLAIMS; claim++) {
        if (claim == FIXED)
            reserve_unseen(&assignment);
        for (size_t i = 0; i < assignment.count; i++) {
            if (!pass->lids[assignment.applicants[i].port].count)
                hear(&assignment, assignment.applicants[i].port, claim);
        }
    }
    give_free_lids(&assignment, OWN_OR_UNLEASED);
    give_free_lids(&assignment, ANY_FREE);
    report_outcome(&assignment);
    hold_small_switches(pass);

    fabric_lid earlier_top = pass->memory->top ? pass->memory->top : top_in_force(pass);
    pass->top = pass->memory->top = CS_MAX(pass->top, CS_MIN(earlier_top, assignment.limit));
    free(assignment.taken);
    free(assignment.applicants);
    return pass->lids[pass->fabric->local_port].count ? SM_DONE : SM_STOP;
}
