/* The full check, which defines the answer. */
#include "route/verify/state.h"

#include "cs/alloc.h"
#include "fabric/names.h"

#include <stdlib.h>
#include <string.h>

enum {
    EXITS = UINT8_MAX + 1,
    CLEARED_AT_ONCE = 64 * 1024,
};

_Static_assert(ROUTE_TREES <= 16, "a hop has a bit for each tree");

/* ---- Switches and links ---- */

struct route_hop route_check_read_hop(const struct route_checker *checker, fabric_port_id id)
{
    const struct fabric *fabric = checker->job.fabric;
    const struct fabric_port *port = fabric_port(fabric, id);
    fabric_node_id next = port->on_switch ? route_switch_beyond(fabric, id) : FABRIC_NONE;
    struct route_hop hop = {.next = next, .trees = checker->hops[id].trees};

    if (next == FABRIC_NONE) {
        hop.may_be_used = port->unseen == FABRIC_UNSEEN_SWITCH;
        hop.joins_switches = route_joins_switches(fabric, id);
        return hop;
    }
    hop.arrival = fabric_port(fabric, port->peer)->number;
    hop.is_routed = !port->wanted.unrouted;
    hop.is_live = hop.is_routed || route_live_switch_beyond(fabric, id) != FABRIC_NONE;
    hop.joins_switches = next != port->node;
    hop.may_be_used = hop.is_routed && hop.joins_switches;
    return hop;
}

void route_check_read_node(struct route_checker *checker, fabric_node_id id)
{
    const struct fabric_node *seen = fabric_node(checker->job.fabric, id);
    struct route_checked_switch *node = &checker->nodes[id];

    node->first_port = seen->first_port;
    node->port_count = seen->info.port_count;
    node->is_in_sight = fabric_is_switch_in_sight(seen);
    node->is_to_be_rewritten = seen->wanted.rewrite == FABRIC_REWRITE_DUE;
    checker->frozen_switches -= node->is_frozen;
    node->is_frozen = fabric_lft_is_frozen(seen);
    checker->frozen_switches += node->is_frozen;
    if (node->held == seen->lft)
        return;
    node->held = seen->lft;
    node->is_confirmed = seen->lft && fabric_lft_is_confirmed(seen->lft);
    node->knows_diff = false;
    free(node->diff.blocks);
    node->diff = (struct route_lft_diff){0};
}

struct fabric_lft *route_check_extend(const struct route_checker *checker, struct fabric_lft *table)
{
    if (!table || table->top >= checker->job.top)
        return fabric_lft_share(table ? table : checker->empty_lft);

    struct fabric_lft *longer = fabric_lft_create(checker->job.top);
    memcpy(longer->exits, table->exits, table->top + 1);
    return longer;
}

static void read_switches(struct route_checker *checker, struct fabric_lft *const *tables)
{
    const struct fabric *fabric = checker->job.fabric;
    size_t room = 0;

    FABRIC_EACH_NODE(id, fabric) {
        struct route_checked_switch *node = &checker->nodes[id];

        if (route_is_cancelled(&checker->job))
            break;
        if (!fabric_is_switch(fabric_node(fabric, id)))
            continue;
        *CS_APPEND(checker->switches, checker->switch_count, room) = id;
        route_check_read_node(checker, id);
        node->table = route_check_extend(checker, tables[id]);
        node->exits = node->table->exits;
        checker->cdg.words = CS_MAX(checker->cdg.words, route_port_cdg_words(node->port_count));
        route_check_read_tree_exits(checker, id);
        FABRIC_EACH_SLOT_OF(port, fabric_node(fabric, id)) {
            checker->hops[port] = route_check_read_hop(checker, port);
            checker->unseen_ports += fabric_port(fabric, port)->unseen != FABRIC_SEEN;
        }
    }
}

void route_check_components(struct route_checker *checker)
{
    fabric_node_id *stack = cs_alloc(checker->switch_count, sizeof(*stack));
    size_t left = checker->switch_count;

    ROUTE_EACH_CHECKED_SWITCH(id, checker)
        checker->nodes[id].component = 0;
    ROUTE_EACH_CHECKED_SWITCH(start, checker) {
        size_t depth = 0;

        if (!checker->nodes[start].is_in_sight || checker->nodes[start].component)
            continue;
        checker->nodes[start].component = start + 1;
        stack[depth++] = start;
        left--;
        while (depth && left) {
            const struct route_checked_switch *node = &checker->nodes[stack[--depth]];

            ROUTE_EACH_HOP_OF(port, node) {
                struct route_hop hop = checker->hops[port];

                if (!hop.is_routed || checker->nodes[hop.next].component)
                    continue;
                checker->nodes[hop.next].component = start + 1;
                stack[depth++] = hop.next;
                left--;
            }
        }
    }
    free(stack);
}

/* ---- LIDs ---- */

static void report_broken(const struct route_checker *checker, struct route_verdict *verdict,
                          fabric_port_id port, fabric_lid lid, const char *what)
{
    if (verdict->broken_entries++ == 0)
        cs_fail(&verdict->finding, "LID %u at %s %s", lid,
                fabric_port_name(checker->job.fabric, port).text, what);
}

/* Its owner is FABRIC_NONE too if the port is on no switch, and no switch is behind it. */
struct route_egress route_check_egress_of(const struct route_checker *checker, fabric_port_id port)
{
    const struct fabric *fabric = checker->job.fabric;
    fabric_port_id exit = fabric_on_switch(fabric, port) ? port : fabric_peer(fabric, port);

    if (exit == FABRIC_NONE || !fabric_on_switch(fabric, exit))
        return (struct route_egress){FABRIC_NONE, FABRIC_NONE, 0};

    const struct fabric_port *leaves_by = fabric_port(fabric, exit);
    return (struct route_egress){checker->nodes[leaves_by->node].component ? leaves_by->node
                                                                           : FABRIC_NONE,
                                 port, leaves_by->number};
}

void route_check_add_egresses(struct route_checker *checker, fabric_port_id port)
{
    struct fabric_lids lids = checker->job.lids[port];

    if (!lids.count)
        return;

    struct route_egress egress = route_check_egress_of(checker, port);
    if (egress.owner == FABRIC_NONE)
        return;
    for (fabric_lid lid = lids.first; lid < lids.first + lids.count; lid++) {
        bool is_in_range = lid && lid <= checker->job.top;

        if (is_in_range && egress.node == FABRIC_NONE)
            continue;
        if (is_in_range && checker->egresses[lid].node == FABRIC_NONE)
            checker->egresses[lid] = egress;
        else
            report_broken(checker, &checker->bad_lids, port, lid, "is out of range or given twice");
    }
}

static void find_egresses(struct route_checker *checker)
{
    for (fabric_lid lid = 0; lid <= checker->job.top; lid++)
        checker->egresses[lid] = (struct route_egress){FABRIC_NONE, FABRIC_NONE, 0};
    FABRIC_EACH_PORT(port, checker->job.fabric) {
        if (port % EXITS == 0 && route_is_cancelled(&checker->job))
            return;
        route_check_add_egresses(checker, port);
    }
}

/* Beside unseen switches, a switch without hosts may lack a route to another switch. No other entry
 * for that LID may then lead to it. */
static bool is_broken_beside_unseen(const struct route_checker *checker, fabric_node_id id,
                                    fabric_lid lid)
{
    const struct fabric *fabric = checker->job.fabric;
    const struct route_egress *egress = &checker->egresses[lid];
    uint8_t exit = checker->nodes[id].exits[lid];
    fabric_port_id port = route_port_of(&checker->nodes[id], exit);
    fabric_node_id next = route_next_of(checker, port);

    if (exit == FABRIC_NO_EXIT)
        return egress->exit || checker->nodes[egress->node].first_port == fabric->local_port ||
               route_is_a_source(fabric, id);
    return port == FABRIC_NONE || !checker->hops[port].may_be_used ||
           (next != FABRIC_NONE && checker->nodes[next].table != checker->empty_lft &&
            checker->nodes[next].exits[lid] == FABRIC_NO_EXIT);
}

bool route_check_is_broken(const struct route_checker *checker, fabric_node_id id, fabric_lid lid)
{
    const struct route_checked_switch *node = &checker->nodes[id];
    const struct route_egress *egress = &checker->egresses[lid];

    if (egress->node == FABRIC_NONE || checker->nodes[egress->node].component != node->component)
        return false;
    if (egress->node == id)
        return node->exits[lid] != egress->exit;
    if (checker->job.fabric->has_unseen_switches)
        return is_broken_beside_unseen(checker, id, lid);

    fabric_port_id port = route_port_of(node, node->exits[lid]);
    return port == FABRIC_NONE || !checker->hops[port].may_be_used;
}

/* ---- Multicast trees ---- */

bool route_check_read_tree_exits(struct route_checker *checker, fabric_node_id id)
{
    struct route_checked_switch *node = &checker->nodes[id];
    bool has_changed = false;

    for (unsigned tree = 0; tree < ROUTE_TREES; tree++) {
        fabric_lid lid = checker->job.trees.lids[tree];
        uint8_t exit = lid && lid <= checker->job.top ? node->exits[lid] : FABRIC_NO_EXIT;

        has_changed |= node->tree_exits[tree] != exit;
        node->tree_exits[tree] = exit;
    }
    return has_changed;
}

/* A switch that cannot be written may still route over a link that trees leave out. */
static uint16_t trees_leaving_by(const struct route_checker *checker, fabric_node_id id,
                                 fabric_port_id port)
{
    const struct route_checked_switch *node = &checker->nodes[id];
    uint16_t trees = 0;

    for (unsigned tree = 0; checker->hops[port].is_routed && tree < ROUTE_TREES; tree++)
        trees |= (node->tree_exits[tree] == port - node->first_port) << tree;
    return trees;
}

void route_check_mark_trees(struct route_checker *checker, fabric_node_id id)
{
    ROUTE_EACH_HOP_OF(port, &checker->nodes[id]) {
        struct route_hop *hop = &checker->hops[port];

        hop->trees =
            hop->next == FABRIC_NONE
                ? 0
                : trees_leaving_by(checker, id, port) |
                      trees_leaving_by(checker, hop->next, route_far_end_of(checker, port));
    }
}

/* What comes in by a link of a tree goes on by every other. */
unsigned route_check_tree_lanes(const struct route_checker *checker, fabric_node_id id,
                                fabric_port_id port, fabric_port_id out)
{
    unsigned trees = checker->hops[port].trees & checker->hops[out].trees;
    unsigned lanes = 1;

    if (!trees || out == route_far_end_of(checker, port))
        return 0;
    if (checker->cdg.lanes == 1)
        return lanes;
    ROUTE_EACH_HOP_OF(in, &checker->nodes[id]) {
        if (in != port && checker->hops[in].trees & trees)
            lanes |= 1U << route_lane_after(checker, route_far_end_of(checker, in), port);
    }
    return lanes;
}

static void add_tree_deps(struct route_checker *checker, fabric_node_id id, fabric_port_id port)
{
    const struct route_checked_switch *next = &checker->nodes[checker->hops[port].next];

    ROUTE_EACH_HOP_OF(out, next) {
        for (unsigned lanes = route_check_tree_lanes(checker, id, port, out); lanes;
             lanes &= lanes - 1)
            route_port_cdg_set(&checker->cdg, port, (unsigned)__builtin_ctz(lanes),
                               (uint8_t)(out - next->first_port));
    }
}

/* ---- One switch's entries ---- */

/* What lies behind each exit of the switch that is being checked. */
struct exits {
    const uint8_t *next_lfts[EXITS];
    bool is_sound[EXITS];        /* for any LID that leaves elsewhere */
    bool is_taken[EXITS][EXITS]; /* by its exit, and the next switch's */
};

static void describe_exits(const struct route_checker *checker, fabric_node_id id,
                           struct exits *exits)
{
    for (unsigned exit = 0; exit < EXITS; exit++) {
        fabric_port_id port = route_port_of(&checker->nodes[id], exit);
        fabric_node_id next = route_next_of(checker, port);

        exits->next_lfts[exit] =
            next == FABRIC_NONE ? checker->empty_lft->exits : checker->nodes[next].exits;
        exits->is_sound[exit] = port != FABRIC_NONE && checker->hops[port].may_be_used &&
                                !checker->job.fabric->has_unseen_switches;
        if (next != FABRIC_NONE)
            memset(exits->is_taken[exit], false, EXITS);
    }
}

/* With several lanes, the link by which a LID comes in decides the lane on which it leaves. */
static void add_transit_deps(struct route_checker *checker, fabric_node_id id, fabric_port_id in)
{
    const struct route_checked_switch *node = &checker->nodes[id];
    struct route_lft_exit feeder = {checker->nodes[checker->hops[in].next].exits,
                                    checker->hops[in].arrival};
    fabric_port_id before = route_far_end_of(checker, in);
    fabric_lid top = checker->job.top;

    for (uint32_t block = 0; block <= top / FABRIC_LFT_BLOCK; block++) {
        ROUTE_EACH_LID_IN(lid, block, route_lft_select(feeder, block)) {
            fabric_port_id out = route_port_of(node, node->exits[lid]);
            fabric_node_id next = route_next_of(checker, out);

            if (lid && lid <= top && next != FABRIC_NONE &&
                checker->nodes[next].exits[lid] <= checker->nodes[next].port_count)
                route_port_cdg_set(&checker->cdg, out, route_lane_after(checker, before, out),
                                   checker->nodes[next].exits[lid]);
        }
    }
}

static void add_deps(struct route_checker *checker, fabric_node_id id, const struct exits *exits)
{
    const struct route_checked_switch *node = &checker->nodes[id];

    ROUTE_EACH_HOP_OF(port, node)
        route_port_cdg_clear(&checker->cdg, port);
    ROUTE_EACH_HOP_OF(port, node) {
        struct route_hop hop = checker->hops[port];

        if (hop.next == FABRIC_NONE)
            continue;
        route_port_cdg_set_all(&checker->cdg, port, 0, exits->is_taken[port - node->first_port],
                               checker->nodes[hop.next].port_count);
        if (checker->cdg.lanes > 1)
            add_transit_deps(checker, id, port);
        if (hop.trees)
            add_tree_deps(checker, id, port);
    }
}

struct batch {
    struct route_checker *checker;
    const fabric_node_id *switches;
    struct exits *exits; /* for each worker */
};

static void count_if_broken(struct route_checker *checker, fabric_node_id id, fabric_lid lid)
{
    struct route_checked_switch *node = &checker->nodes[id];

    if (route_check_is_broken(checker, id, lid) &&
        (node->broken++ == 0 || lid < node->first_broken))
        node->first_broken = lid;
}

/* An exit that is right for other LIDs is wrong for those that leave at this switch. */
static void check_own_lids(struct route_checker *checker, fabric_node_id id, fabric_port_id owner,
                           const struct exits *exits)
{
    struct fabric_lids lids =
        owner == FABRIC_NONE ? (struct fabric_lids){0} : checker->job.lids[owner];

    for (fabric_lid lid = lids.first; lid < lids.first + lids.count && lid <= checker->job.top;
         lid++) {
        if (checker->egresses[lid].owner == owner && exits->is_sound[checker->nodes[id].exits[lid]])
            count_if_broken(checker, id, lid);
    }
}

static void check_switch(void *context, unsigned worker, uint32_t index)
{
    const struct batch *batch = context;
    struct route_checker *checker = batch->checker;
    fabric_node_id id = batch->switches[index];
    struct route_checked_switch *node = &checker->nodes[id];
    struct exits *exits = &batch->exits[worker];
    const uint8_t *entries = node->exits;
    fabric_lid top = checker->job.top;

    if (route_is_cancelled(&checker->job))
        return;
    describe_exits(checker, id, exits);
    node->broken = node->first_broken = 0;
    for (fabric_lid lid = 1; lid <= top; lid++) {
        uint8_t exit = entries[lid];

        exits->is_taken[exit][exits->next_lfts[exit][lid]] = true;
        if (!exits->is_sound[exit])
            count_if_broken(checker, id, lid);
    }
    FABRIC_EACH_SLOT_OF(port, fabric_node(checker->job.fabric, id)) {
        check_own_lids(checker, id, port, exits);
        check_own_lids(checker, id, fabric_host_on(checker->job.fabric, port), exits);
    }
    add_deps(checker, id, exits);
}

void route_check_switches(struct route_checker *checker, const fabric_node_id *switches,
                          size_t count)
{
    unsigned workers = route_workers(&checker->job, (uint64_t)count * checker->job.top / 4);

    if (!count)
        return;

    struct batch batch = {checker, switches, cs_alloc(workers, sizeof(struct exits))};
    for (size_t i = 0; i < count; i++)
        checker->broken_switches -= checker->nodes[switches[i]].broken > 0;
    cs_parallel(workers, (uint32_t)count, check_switch, &batch);
    for (size_t i = 0; i < count; i++)
        checker->broken_switches += checker->nodes[switches[i]].broken > 0;
    free(batch.exits);
}

/* ---- The whole ---- */

void *route_check_alloc(const struct route_job *job, size_t count, size_t size)
{
    char *items = cs_alloc_raw(count, size);

    for (size_t done = 0; done < count * size && !route_is_cancelled(job); done += CLEARED_AT_ONCE)
        memset(items + done, 0, CS_MIN(count * size - done, CLEARED_AT_ONCE));
    return items;
}

struct route_port_cdg route_check_empty_cdg(const struct route_checker *checker)
{
    struct route_port_cdg cdg = checker->cdg;

    cdg.exits = route_check_alloc(
        &checker->job, (size_t)cdg.fabric->port_count * cdg.lanes * cdg.words, sizeof(*cdg.exits));
    return cdg;
}

void route_check_all(struct route_checker *checker, const struct route_job *job,
                     struct fabric_lft *const *tables)
{
    checker->job = *job;
    checker->cdg = (struct route_port_cdg){job->fabric, .words = 1, .lanes = CS_MAX(job->lanes, 1)};
    checker->empty_lft = fabric_lft_create(job->top);
    checker->nodes = route_check_alloc(job, job->fabric->node_count, sizeof(*checker->nodes));
    checker->hops = route_check_alloc(job, job->fabric->port_count, sizeof(*checker->hops));
    checker->egresses = route_check_alloc(job, job->top + 1, sizeof(*checker->egresses));
    read_switches(checker, tables);
    checker->cdg = route_check_empty_cdg(checker);
    if (route_is_cancelled(job))
        return;
    route_check_components(checker);
    find_egresses(checker);
    ROUTE_EACH_CHECKED_SWITCH(id, checker) {
        if (route_is_cancelled(job))
            return;
        route_check_mark_trees(checker, id);
    }
    route_check_switches(checker, checker->switches, checker->switch_count);
    if (!route_is_cancelled(job))
        checker->ranks = route_ranks_find(checker, &checker->cdg);
}

void route_check_clear(struct route_checker *checker)
{
    ROUTE_EACH_CHECKED_SWITCH(id, checker) {
        fabric_lft_release(checker->nodes[id].table);
        free(checker->nodes[id].diff.blocks);
    }
    route_port_cdg_free(&checker->groups);
    route_port_cdg_free(&checker->cdg);
    fabric_lft_release(checker->empty_lft);
    fabric_release(checker->snapshot);
    cs_map_clear(&checker->departed);
    free(checker->ranks);
    free(checker->switches);
    free(checker->egresses);
    free(checker->hops);
    free(checker->nodes);
    free(checker->lids);
    *checker = (struct route_checker){.counts = checker->counts};
}

bool route_check_conclude(const struct route_checker *checker, struct route_verdict *verdict)
{
    *verdict = checker->bad_lids;
    for (size_t i = 0; checker->broken_switches && i < checker->switch_count; i++) {
        const struct route_checked_switch *node = &checker->nodes[checker->switches[i]];

        if (!node->broken)
            continue;
        report_broken(checker, verdict, node->first_port, node->first_broken,
                      "does not lead to its owner");
        verdict->broken_entries += node->broken - 1;
    }
    verdict->has_loop = !checker->ranks;
    if (verdict->has_loop)
        cs_fail(
            &verdict->finding, "a credit loop runs through %s",
            fabric_port_name(checker->job.fabric, route_port_cdg_find_cycle(&checker->cdg)).text);
    return !verdict->broken_entries && !verdict->has_loop;
}

bool route_check(const struct route_job *job, struct fabric_lft *const *tables,
                 struct route_verdict *verdict, struct route_port_cdg *cdg)
{
    struct route_checker checker = {0};

    route_check_all(&checker, job, tables);

    bool has_passed =
        !route_check_was_cancelled(job, verdict) && route_check_conclude(&checker, verdict);
    if (cdg) {
        route_port_cdg_free(cdg);
        *cdg = checker.cdg;
        checker.cdg.exits = NULL;
    }
    route_check_clear(&checker);
    return has_passed;
}

bool route_check_was_cancelled(const struct route_job *job, struct route_verdict *verdict)
{
    if (!route_is_cancelled(job))
        return false;
    *verdict = (struct route_verdict){0};
    cs_fail(&verdict->finding, "the check was cancelled");
    return true;
}
