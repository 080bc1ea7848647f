/* Synthetic fabrics. A shape lists switches and the links between them; build() then numbers the
 * ports, hosts first, and hands out GUIDs in no order, as in a real machine room. */
#include "cs/alloc.h"
#include "cs/random.h"
#include "cs/text.h"
#include "sim/sim.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_SIZES = 6,
    LARGEST_SIZE = FABRIC_MAX_UNICAST_LID,
    NAME_SIZE = 48,
    TORUS_HOSTS = 2,
    HYPERX_HOSTS = 7,
    USUAL_RAILS = 8,
    USUAL_UNIT = 32,
    VENDOR_ID = 0x0002c9,
    GUID_SERIALS = 1 << 20,
    GUID_STRIDE = 16,
};

#define FIRST_GUID UINT64_C(0x0002c90300000000)

struct planned_switch {
    char name[NAME_SIZE];
    unsigned hosts;
    unsigned ports;
    unsigned first_server, rail; /* for a leaf of a rail; servers count from 1 */
};

/* What may follow a shape, to put such a node into every switch. */
static const struct built_in {
    const char *suffix;
    enum fabric_node_type type;
} built_ins[] = {{"+aggregation", FABRIC_HOST}, {"+routers", FABRIC_ROUTER}};

struct planned_link {
    unsigned ends[2];
    unsigned ports[2];
    bool cut;
};

struct plan {
    unsigned sizes[MOST_SIZES];
    unsigned size_count;
    struct cs_random random;
    struct planned_switch *switches;
    struct planned_link *links;
    size_t switch_count, switch_capacity;
    size_t link_count, link_capacity;
    size_t host_count;
    bool has[CS_COUNT(built_ins)];
    unsigned built_in_count; /* in each switch */
    bool too_big;            /* once set, nothing more is added */
};

__attribute__((format(printf, 3, 4))) static void add_switch(struct plan *plan, unsigned hosts,
                                                             const char *format, ...)
{
    va_list args;

    plan->too_big |=
        hosts + plan->built_in_count > FABRIC_MAX_PORTS ||
        (plan->switch_count + 1) * (1 + plan->built_in_count) + plan->host_count + hosts >
            FABRIC_MAX_UNICAST_LID;
    if (plan->too_big)
        return;
    plan->switches = cs_grow(plan->switches, &plan->switch_capacity, plan->switch_count + 1,
                             sizeof(*plan->switches));

    struct planned_switch *added = &plan->switches[plan->switch_count++];
    *added = (struct planned_switch){.hosts = hosts, .ports = hosts};
    plan->host_count += hosts;
    va_start(args, format);
    vsnprintf(added->name, sizeof(added->name), format, args);
    va_end(args);
}

static void add_link(struct plan *plan, unsigned a, unsigned b)
{
    if (plan->too_big)
        return;

    struct planned_link link = {.ends = {a, b}};
    for (unsigned end = 0; end < 2; end++) {
        link.ports[end] = ++plan->switches[link.ends[end]].ports;
        plan->too_big |= link.ports[end] + plan->built_in_count > FABRIC_MAX_PORTS;
    }
    plan->links =
        cs_grow(plan->links, &plan->link_capacity, plan->link_count + 1, sizeof(*plan->links));
    plan->links[plan->link_count++] = link;
}

/* Links each of 'lower' switches from 'first' on to each of the 'upper' that follow them. */
static void link_levels(struct plan *plan, unsigned first, unsigned lower, unsigned upper)
{
    for (unsigned i = 0; i < lower && !plan->too_big; i++) {
        for (unsigned j = 0; j < upper; j++)
            add_link(plan, first + i, first + lower + j);
    }
}

static void plan_ft2(struct plan *plan)
{
    unsigned radix = plan->sizes[0];

    for (unsigned i = 0; i < radix; i++)
        add_switch(plan, radix / 2, "leaf%03u", i);
    for (unsigned i = 0; i < radix / 2; i++)
        add_switch(plan, 0, "spine%03u", i);
    link_levels(plan, 0, radix, radix / 2);
}

static void plan_ft3(struct plan *plan)
{
    unsigned half = plan->sizes[0] / 2;
    unsigned pods = plan->sizes[plan->size_count - 1];
    unsigned first_core = 2 * half;

    for (unsigned pod = 0; pod < pods && !plan->too_big; pod++) {
        unsigned first = (unsigned)plan->switch_count;

        for (unsigned i = 0; i < half; i++)
            add_switch(plan, half, "leaf%02u-%02u", pod, i);
        for (unsigned i = 0; i < half; i++)
            add_switch(plan, 0, "spine%02u-%02u", pod, i);
        link_levels(plan, first, half, half);
        for (unsigned core = 0; core < half * half && !plan->too_big; core++) {
            if (pod == 0)
                add_switch(plan, 0, "core%02u-%02u", core / half, core % half);
            add_link(plan, first + half + core / half, first_core + core);
        }
    }
}

/* Each unit of servers has a leaf for each rail. A leaf has an uplink for each server of a full
 * unit, and the spines are the fewest that take them evenly, with no more ports than a leaf if
 * possible. */
static void plan_rails(struct plan *plan)
{
    unsigned servers = plan->sizes[0];
    unsigned rails = plan->size_count > 1 ? plan->sizes[1] : USUAL_RAILS;
    unsigned unit = plan->size_count > 2 ? plan->sizes[2] : USUAL_UNIT;

    for (unsigned first = 0; first < servers; first += unit) {
        for (unsigned rail = 0; rail < rails; rail++) {
            add_switch(plan, CS_MIN(unit, servers - first), "leaf-u%u-r%u", first / unit + 1, rail);
            if (plan->too_big)
                return;
            plan->switches[plan->switch_count - 1].first_server = first + 1;
            plan->switches[plan->switch_count - 1].rail = rail;
        }
    }

    unsigned leaves = (unsigned)plan->switch_count;
    unsigned spines = 1;
    while (spines < unit && (unit % spines || 2 * spines < leaves))
        spines++;
    for (unsigned i = 0; i < spines; i++)
        add_switch(plan, 0, "spine%02u", i + 1);
    for (unsigned leaf = 0; leaf < leaves && !plan->too_big; leaf++) {
        for (unsigned uplink = 0; uplink < unit; uplink++)
            add_link(plan, leaf, leaves + uplink * spines / unit);
    }
}

static void add_lattice_switches(struct plan *plan, unsigned hosts)
{
    uint64_t count = 1;

    for (unsigned d = 0; d < plan->size_count; d++)
        count = CS_MIN(count * plan->sizes[d], LARGEST_SIZE);
    for (unsigned index = 0; index < count && !plan->too_big; index++) {
        char name[NAME_SIZE];
        unsigned place[MOST_SIZES];
        size_t used = 0;

        for (unsigned d = plan->size_count, rest = index; d-- > 0; rest /= plan->sizes[d])
            place[d] = rest % plan->sizes[d];
        for (unsigned d = 0; d < plan->size_count; d++)
            used += snprintf(name + used, sizeof(name) - used, "%s%02u", d ? "-" : "", place[d]);
        add_switch(plan, hosts, "sw%s", name);
    }
}

/* Along each dimension the switches form a ring, or else are all linked to each other. */
static void plan_lattice(struct plan *plan, unsigned hosts, bool ring)
{
    add_lattice_switches(plan, hosts);
    for (unsigned index = 0; index < plan->switch_count && !plan->too_big; index++) {
        unsigned stride = (unsigned)plan->switch_count;

        for (unsigned d = 0; d < plan->size_count; d++) {
            unsigned size = plan->sizes[d];

            stride /= size;

            unsigned place = index / stride % size;
            unsigned row = index - place * stride;
            if (ring)
                add_link(plan, index, row + (place + 1) % size * stride);
            for (unsigned other = place + 1; !ring && other < size; other++)
                add_link(plan, index, row + other * stride);
        }
    }
}

static void plan_torus(struct plan *plan)
{
    plan_lattice(plan, TORUS_HOSTS, true);
}

static void plan_hyperx(struct plan *plan)
{
    plan_lattice(plan, HYPERX_HOSTS, false);
}

static void plan_dragonfly(struct plan *plan)
{
    unsigned size = plan->sizes[0];
    unsigned globals = plan->sizes[1];
    unsigned groups = size * globals + 1;

    for (unsigned group = 0; group < groups && !plan->too_big; group++) {
        for (unsigned i = 0; i < size; i++)
            add_switch(plan, plan->sizes[2], "g%02u-%02u", group, i);
    }
    for (unsigned group = 0; group < groups && !plan->too_big; group++) {
        for (unsigned i = 0; i < size && !plan->too_big; i++) {
            for (unsigned j = i + 1; j < size; j++)
                add_link(plan, group * size + i, group * size + j);
        }
    }
    for (unsigned a = 0; a < groups && !plan->too_big; a++) {
        for (unsigned b = a + 1; b < groups; b++)
            add_link(plan, a * size + (b - 1) / globals, b * size + a / globals);
    }
}

/* The numbers below 'count' in random order, for the caller to free. */
static unsigned *shuffled(struct plan *plan, size_t count)
{
    unsigned *order = cs_alloc(count, sizeof(*order));

    for (size_t i = 0; i < count; i++) {
        size_t other = cs_random_below(&plan->random, i + 1);

        order[i] = order[other];
        order[other] = (unsigned)i;
    }
    return order;
}

static void link_random_pairs(struct plan *plan, unsigned count)
{
    unsigned *order = shuffled(plan, count);

    for (unsigned i = 1; i < count; i += 2)
        add_link(plan, order[i - 1], order[i]);
    free(order);
}

/* A union of random rings, so that it is regular and connected, and pairs for an odd link. */
static void plan_random(struct plan *plan)
{
    unsigned count = plan->sizes[0];

    for (unsigned i = 0; i < count; i++)
        add_switch(plan, plan->sizes[2], "sw%03u", i);
    for (unsigned round = 0; round < plan->sizes[1] / 2 && !plan->too_big; round++) {
        unsigned *ring = shuffled(plan, count);

        for (unsigned i = 0; i < count; i++)
            add_link(plan, ring[i], ring[(i + 1) % count]);
        free(ring);
    }
    if (plan->sizes[1] % 2)
        link_random_pairs(plan, count);
}

static const struct shape {
    const char *name;
    const char *form;
    unsigned least_sizes, most_sizes;
    unsigned least_first;
    void (*plan)(struct plan *plan);
} shapes[] = {
    {"ft2", "ft2:PORTS", 1, 1, 2, plan_ft2},
    {"ft3", "ft3:PORTS[,PODS]", 1, 2, 2, plan_ft3},
    {"rails", "rails:SERVERS[,RAILS[,UNIT]]", 1, 3, 1, plan_rails},
    {"torus", "torus:X[,Y...]", 1, MOST_SIZES, 1, plan_torus},
    {"hyperx", "hyperx:X[,Y...]", 1, MOST_SIZES, 1, plan_hyperx},
    {"dragonfly", "dragonfly:SWITCHES,GLOBAL_LINKS,HOSTS", 3, 3, 1, plan_dragonfly},
    {"random", "random:SWITCHES,LINKS,HOSTS", 3, 3, 1, plan_random},
};

/* Cuts them off the end of 'text'. */
static void parse_built_ins(struct plan *plan, char *text)
{
    for (size_t i = CS_COUNT(built_ins); i-- > 0;) {
        char *last = strrchr(text, '+');

        plan->has[i] = last && strcasecmp(last, built_ins[i].suffix) == 0;
        plan->built_in_count += plan->has[i];
        if (last && plan->has[i])
            *last = '\0';
    }
}

static bool parse_sizes(struct plan *plan, const char *text)
{
    char *copy = cs_strdup(text);
    bool valid = true;

    parse_built_ins(plan, copy);
    for (char *rest = copy; valid && rest;) {
        uint64_t size;

        valid = cs_parse_number(cs_text_trim(strsep(&rest, ",")), &size) && size >= 1 &&
                plan->size_count < MOST_SIZES;
        if (valid)
            plan->sizes[plan->size_count++] = (unsigned)CS_MIN(size, LARGEST_SIZE);
    }
    free(copy);
    return valid;
}

static bool make_plan(struct plan *plan, const char *text, struct cs_error *error)
{
    size_t length = strcspn(text, ":");

    for (const struct shape *shape = shapes; shape < shapes + CS_COUNT(shapes); shape++) {
        if (strlen(shape->name) != length || strncasecmp(text, shape->name, length) != 0)
            continue;
        if (!text[length] || !parse_sizes(plan, text + length + 1) ||
            plan->size_count < shape->least_sizes || plan->size_count > shape->most_sizes ||
            plan->sizes[0] < shape->least_first)
            return cs_fail(
                error,
                "bad shape '%s': write %s[+aggregation][+routers], with whole numbers from %u up",
                text, shape->form, shape->least_first);
        shape->plan(plan);
        if (plan->too_big)
            return cs_fail(error, "'%s' is too big: the limits are %d nodes and %d ports a switch",
                           text, FABRIC_MAX_UNICAST_LID, FABRIC_MAX_PORTS);
        return true;
    }
    return cs_fail(
        error, "unknown shape '%s': use ft2, ft3, rails, torus, hyperx, dragonfly or random", text);
}

static fabric_node_id add_node(struct plan *plan, struct fabric *fabric, enum fabric_node_type type,
                               unsigned ports, const char *name)
{
    struct fabric_node_info info = {
        .type = type, .port_count = (uint8_t)ports, .vendor_id = VENDOR_ID};

    do
        info.guid = FIRST_GUID + GUID_STRIDE * cs_random_below(&plan->random, GUID_SERIALS);
    while (fabric_find_node(fabric, info.guid) != FABRIC_NONE);
    info.system_guid = info.guid;

    fabric_node_id node = fabric_add_node(fabric, &info);
    unsigned end_port = type == FABRIC_SWITCH ? 0 : 1;
    fabric_describe(fabric_edit_node(fabric, node), name, strlen(name));
    fabric_set_port_guid(fabric, fabric_port_at(fabric, node, end_port), info.guid + end_port);
    return node;
}

static void add_hosts(struct plan *plan, struct fabric *fabric, const struct planned_switch *on)
{
    for (unsigned i = 0; i < on->hosts; i++) {
        char name[NAME_SIZE];

        if (on->first_server)
            snprintf(name, sizeof(name), "gpu%03u mlx5_%u", on->first_server + i, on->rail);
        else
            snprintf(name, sizeof(name), "node%05u mlx5_0", fabric->node_count);
        add_node(plan, fabric, FABRIC_HOST, 1, name);
    }
}

/* They take the switch's last ports, and have its system image GUID. */
static void add_built_ins(struct plan *plan, struct fabric *fabric, fabric_node_id in,
                          const struct planned_switch *planned)
{
    unsigned port = planned->ports;

    for (size_t i = 0; i < CS_COUNT(built_ins); i++) {
        char name[FABRIC_DESCRIPTION_SIZE + 1] = "Mellanox Technologies Aggregation Node";

        if (!plan->has[i])
            continue;
        if (built_ins[i].type == FABRIC_ROUTER)
            snprintf(name, sizeof(name), "MF0;%.40s:Q3400_RA/U1/RT", planned->name);

        fabric_node_id node = add_node(plan, fabric, built_ins[i].type, 1, name);
        fabric_edit_node(fabric, node)->info.system_guid = fabric_node(fabric, in)->info.guid;
        fabric_link(fabric, fabric_port_at(fabric, in, ++port), fabric_port_at(fabric, node, 1));
    }
}

static struct fabric *build(struct plan *plan)
{
    struct fabric *fabric = fabric_create();
    fabric_node_id first_switch = (fabric_node_id)plan->host_count;
    fabric_node_id host = 0;

    for (size_t i = 0; i < plan->switch_count; i++)
        add_hosts(plan, fabric, &plan->switches[i]);
    for (size_t i = 0; i < plan->switch_count; i++) {
        const struct planned_switch *planned = &plan->switches[i];
        fabric_node_id node = add_node(plan, fabric, FABRIC_SWITCH,
                                       planned->ports + plan->built_in_count, planned->name);

        for (unsigned port = 1; port <= planned->hosts; port++, host++)
            fabric_link(fabric, fabric_port_at(fabric, node, port),
                        fabric_port_at(fabric, host, 1));
    }
    for (size_t i = 0; i < plan->link_count; i++) {
        const struct planned_link *link = &plan->links[i];

        if (!link->cut)
            fabric_link(fabric,
                        fabric_port_at(fabric, first_switch + link->ends[0], link->ports[0]),
                        fabric_port_at(fabric, first_switch + link->ends[1], link->ports[1]));
    }
    /* These come last, so that all else has the same GUIDs as without them. */
    for (fabric_node_id i = 0; i < plan->switch_count; i++)
        add_built_ins(plan, fabric, first_switch + i, &plan->switches[i]);
    fabric->local_port = fabric_port_at(fabric, 0, 1);
    return fabric;
}

static void cut_links(struct plan *plan, double percent)
{
    unsigned *order = shuffled(plan, plan->link_count);
    double wanted = (double)plan->link_count * percent / 100;

    for (size_t i = 0; i < plan->link_count && (double)i + 0.5 <= wanted; i++)
        plan->links[order[i]].cut = true;
    free(order);
}

struct fabric *sim_generate(const char *shape, uint64_t seed, double cut_percent,
                            struct cs_error *error)
{
    struct plan plan = {.random = {seed}};
    struct fabric *fabric = NULL;

    if (make_plan(&plan, shape, error)) {
        cut_links(&plan, cut_percent);
        fabric = build(&plan);
    }
    free(plan.switches);
    free(plan.links);
    return fabric;
}
