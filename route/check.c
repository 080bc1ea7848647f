#include "route/check.h"

#include "cs/alloc.h"
#include "fabric/names.h"

#include <stdlib.h>

enum {
    EXITS = UINT8_MAX + 1,
    WORD_BITS = 64,
};

/* The exits of the next switch that packets leaving by one port go on to wait for. */
struct waits {
    uint64_t exits[EXITS / WORD_BITS];
};

/* Where a LID leaves the switches. */
struct home {
    uint32_t island; /* 0 if no switch can reach it */
    fabric_node_id node;
    uint8_t exit;
};

struct checker {
    const struct route_job *job;
    const struct fabric *fabric;
    struct fabric_lft *const *tables;
    struct route_verdict *verdict;
    uint32_t *islands;   /* for each switch: a number that connected switches share */
    struct home *homes;  /* for each LID */
    struct waits *waits; /* for each port */
};

static fabric_node_id switch_beyond(const struct fabric *fabric, fabric_port_id port)
{
    fabric_port_id peer = port == FABRIC_NONE ? FABRIC_NONE : fabric->ports[port].peer;

    return peer != FABRIC_NONE && fabric_on_switch(fabric, peer) ? fabric->ports[peer].node
                                                                 : FABRIC_NONE;
}

static void find_islands(struct checker *checker)
{
    const struct fabric *fabric = checker->fabric;
    fabric_node_id *stack = cs_alloc(fabric->node_count, sizeof(*stack));

    FABRIC_EACH_NODE(start, fabric) {
        size_t depth = 0;

        if (!fabric_is_switch(&fabric->nodes[start]) || checker->islands[start])
            continue;
        checker->islands[start] = start + 1;
        stack[depth++] = start;
        while (depth) {
            const struct fabric_node *node = &fabric->nodes[stack[--depth]];

            FABRIC_EACH_PORT_OF(port, node) {
                fabric_node_id next = switch_beyond(fabric, port);

                if (next == FABRIC_NONE || fabric->ports[port].unrouted || checker->islands[next])
                    continue;
                checker->islands[next] = start + 1;
                stack[depth++] = next;
            }
        }
    }
    free(stack);
}

static void note_broken(struct checker *checker, fabric_port_id port, fabric_lid lid,
                        const char *what)
{
    if (checker->verdict->broken_entries++ == 0)
        cs_fail(&checker->verdict->finding, "LID %u at %s %s", lid,
                fabric_port_name(checker->fabric, port).text, what);
}

static void find_homes(struct checker *checker)
{
    const struct fabric *fabric = checker->fabric;

    FABRIC_EACH_PORT(port, fabric) {
        struct route_lids lids = checker->job->lids[port];
        fabric_port_id exit = fabric_on_switch(fabric, port) ? port : fabric->ports[port].peer;

        if (exit == FABRIC_NONE || !fabric_on_switch(fabric, exit))
            continue;

        const struct fabric_port *leaves_by = &fabric->ports[exit];
        for (fabric_lid lid = lids.first; lid < lids.first + lids.count; lid++) {
            if (!lid || lid > checker->job->top || checker->homes[lid].island)
                note_broken(checker, port, lid, "is out of range or given twice");
            else
                checker->homes[lid] = (struct home){checker->islands[leaves_by->node],
                                                    leaves_by->node, leaves_by->number};
        }
    }
}

/* What lies behind one exit of the switch that is being checked. */
struct hop {
    const struct fabric_lft *next_table;
    struct waits *waits; /* NULL unless a switch is there */
    bool may_be_used;
};

static void describe_hops(const struct checker *checker, fabric_node_id id, struct hop hops[EXITS])
{
    for (unsigned exit = 0; exit < EXITS; exit++) {
        fabric_port_id port = fabric_port_at(checker->fabric, id, exit);
        fabric_node_id next = switch_beyond(checker->fabric, port);

        hops[exit] = (struct hop){0};
        if (next != FABRIC_NONE) {
            hops[exit].next_table = checker->tables[next];
            hops[exit].waits = &checker->waits[port];
            hops[exit].may_be_used = next != id && !checker->fabric->ports[port].unrouted;
        }
    }
}

static void check_switch(struct checker *checker, fabric_node_id id)
{
    fabric_port_id port0 = checker->fabric->nodes[id].first_port;
    struct hop hops[EXITS];

    describe_hops(checker, id, hops);
    for (fabric_lid lid = 1; lid <= checker->job->top; lid++) {
        const struct home *home = &checker->homes[lid];
        uint8_t exit = fabric_lft_exit(checker->tables[id], lid);
        const struct hop *hop = &hops[exit];

        if (hop->waits) {
            uint8_t onward = fabric_lft_exit(hop->next_table, lid);

            hop->waits->exits[onward / WORD_BITS] |= UINT64_C(1) << onward % WORD_BITS;
        }
        if (home->island != checker->islands[id])
            continue;
        if (home->node == id ? exit != home->exit : !hop->may_be_used)
            note_broken(checker, port0, lid, "does not lead to its owner");
    }
}

enum visit {
    UNSEEN,
    ON_PATH,
    CLEARED,
};

struct frame {
    fabric_port_id port;
    unsigned next_exit;
};

/* The next port that the frame's port waits for, or FABRIC_NONE. */
static fabric_port_id next_wait(const struct checker *checker, struct frame *frame)
{
    fabric_node_id next = switch_beyond(checker->fabric, frame->port);

    while (next != FABRIC_NONE &&
           frame->next_exit <= checker->fabric->nodes[next].info.port_count) {
        unsigned exit = frame->next_exit++;

        if (checker->waits[frame->port].exits[exit / WORD_BITS] >> exit % WORD_BITS & 1)
            return fabric_port_at(checker->fabric, next, exit);
    }
    return FABRIC_NONE;
}

/* A port on a ring of waits that can be reached from 'start', or FABRIC_NONE. */
static fabric_port_id search_from(const struct checker *checker, fabric_port_id start,
                                  uint8_t *visits, struct frame *path)
{
    size_t depth = 0;

    visits[start] = ON_PATH;
    path[depth++] = (struct frame){.port = start};
    while (depth) {
        fabric_port_id next = next_wait(checker, &path[depth - 1]);

        if (next == FABRIC_NONE) {
            visits[path[--depth].port] = CLEARED;
        } else if (visits[next] == ON_PATH) {
            return next;
        } else if (visits[next] == UNSEEN) {
            visits[next] = ON_PATH;
            path[depth++] = (struct frame){.port = next};
        }
    }
    return FABRIC_NONE;
}

static void find_loop(struct checker *checker)
{
    const struct fabric *fabric = checker->fabric;
    uint8_t *visits = cs_alloc(fabric->port_count, sizeof(*visits));
    struct frame *path = cs_alloc(fabric->port_count, sizeof(*path));
    fabric_port_id on_ring = FABRIC_NONE;

    for (fabric_port_id port = 0; port < fabric->port_count && on_ring == FABRIC_NONE; port++) {
        if (visits[port] == UNSEEN)
            on_ring = search_from(checker, port, visits, path);
    }
    checker->verdict->has_loop = on_ring != FABRIC_NONE;
    if (checker->verdict->has_loop)
        cs_fail(&checker->verdict->finding, "a credit loop runs through %s",
                fabric_port_name(fabric, on_ring).text);
    free(path);
    free(visits);
}

bool route_check(const struct route_job *job, struct fabric_lft *const *tables,
                 struct route_verdict *verdict)
{
    const struct fabric *fabric = job->fabric;
    struct checker checker = {
        .job = job,
        .fabric = fabric,
        .tables = tables,
        .verdict = verdict,
        .islands = cs_alloc(fabric->node_count, sizeof(uint32_t)),
        .homes = cs_alloc(job->top + 1, sizeof(struct home)),
        .waits = cs_alloc(fabric->port_count, sizeof(struct waits)),
    };

    *verdict = (struct route_verdict){0};
    find_islands(&checker);
    find_homes(&checker);
    FABRIC_EACH_NODE(id, fabric) {
        if (fabric_is_switch(&fabric->nodes[id]) && !route_is_cancelled(job))
            check_switch(&checker, id);
    }
    find_loop(&checker);
    free(checker.waits);
    free(checker.homes);
    free(checker.islands);
    if (route_is_cancelled(job))
        return cs_fail(&verdict->finding, "the check was cancelled");
    return !verdict->broken_entries && !verdict->has_loop;
}
