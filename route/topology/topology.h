/* route/topology/topology.h - the fabric as the router sees it: graph, destinations and shape. */
#ifndef FM_ROUTE_TOPOLOGY_TOPOLOGY_H
#define FM_ROUTE_TOPOLOGY_TOPOLOGY_H

#include "route/unicast.h"

/* graph.c: the switches and the links between them, numbered densely. The numbers depend on names,
 * GUIDs and cabling, never on the order of discovery. */

#define ROUTE_NONE UINT32_MAX

/* One direction of a cable. A graph that outlasts its job keeps a lost link, so that no number
 * changes. That one leads back to its own switch, and no port leads to it. */
struct route_link {
    uint32_t to;
    uint32_t back;       /* the other direction */
    float slowness;      /* the fastest link's rate over this one's */
    uint8_t port;        /* by which it leaves its switch */
    uint8_t slot;        /* its index among that switch's links */
    uint8_t onward_lane; /* that its packets take on their next link */
    uint8_t far_port;    /* by which it arrives */
};

struct route_switch {
    uint32_t first_link;
    uint32_t end_link;
    uint32_t first_port; /* into 'link_at_port' */
    uint32_t component;  /* the same for all connected switches */
    fabric_node_id node; /* FABRIC_NONE once it has left; all its links are then lost */
    uint32_t host_rate;  /* the mean of its computers' links; 0 if not known */
    uint8_t port_count;
    uint8_t lost_links;
    uint8_t hosts;     /* that send traffic: the computers on its ports */
    uint8_t computers; /* those that have a rank */
    uint8_t built_ins; /* aggregation and router nodes, whose traffic does not count */
    uint8_t aggregation_nodes;
    bool is_frozen; /* its LFT may not be writable */
};

/* A port of a switch. */
struct route_exit {
    uint32_t at;
    uint8_t port;
};

struct route_graph {
    struct route_switch *switches; /* in name order */
    struct route_link *links;      /* each switch's, in port order */
    uint32_t *link_at_port;
    uint32_t *switch_of_node; /* ROUTE_NONE for a host */
    uint32_t *component_sizes;
    uint32_t node_count;
    uint32_t switch_count;
    uint32_t lost_switches;
    uint32_t link_count;
    uint32_t port_count;
    uint32_t component_count;
    uint32_t fastest;    /* the rate of the fastest link */
    unsigned most_links; /* of one switch */
    unsigned lanes;
};

#define ROUTE_EACH_SWITCH(at, graph) for (uint32_t at = 0; (at) < (graph)->switch_count; (at)++)
#define ROUTE_EACH_LINK_OF(link, graph, at)                \
    for (uint32_t link = (graph)->switches[at].first_link; \
         (link) < (graph)->switches[at].end_link; (link)++)
/* The same without lost links. */
#define ROUTE_EACH_CABLE_OF(link, graph, at) \
    ROUTE_EACH_LINK_OF(link, graph, at)      \
        if ((graph)->links[link].to != (at))

struct route_graph route_graph_build(const struct fabric *fabric, unsigned lanes);
void route_graph_free(struct route_graph *graph);
unsigned route_lanes_for(unsigned wanted);
void route_graph_find_components(struct route_graph *graph);

/* Notes the switch's built-in nodes and 'host_rate', and returns how many computers it has. */
uint8_t route_count_hosts(struct route_switch *at, const struct fabric *fabric);

/* Whether routes may use the port's cable. */
bool route_is_routed(const struct fabric *fabric, fabric_port_id port);
/* Of such a cable. Less than 1 if it is faster than any that the graph was built with. */
float route_slowness(const struct route_graph *graph, const struct fabric *fabric,
                     fabric_port_id port);

/* These two change both directions, and leave the components as they were. */
void route_graph_lose_cable(struct route_graph *graph, uint32_t link);
void route_graph_restore_cable(struct route_graph *graph, uint32_t link, uint32_t back,
                               float slowness);
/* Gives a port that never had a link a lost one, and returns it. All later links move up by one. */
uint32_t route_graph_insert_link(struct route_graph *graph, struct route_exit exit);

struct route_neighbours {
    uint32_t all[FABRIC_MAX_PORTS];
    unsigned count;
};

/* Each once, however many cables lead to it. */
struct route_neighbours route_neighbours_of(const struct route_graph *graph, uint32_t at);

/* Breadth-first search: hops from the nearest start to each switch, or ROUTE_NONE. 'queue' has room
 * for every switch and begins with the starts. It ends up with all that were reached, nearest
 * first, whose number is returned. */
uint32_t route_graph_distances(const struct route_graph *graph, uint32_t *queue,
                               uint32_t start_count, uint32_t *distances);

static inline uint32_t route_link_at(const struct route_graph *graph, uint32_t at, unsigned port)
{
    const struct route_switch *from = &graph->switches[at];

    return port <= from->port_count ? graph->link_at_port[from->first_port + port] : ROUTE_NONE;
}

static inline uint32_t route_link_from(const struct route_graph *graph, uint32_t link)
{
    return graph->links[graph->links[link].back].to;
}

static inline unsigned route_degree(const struct route_graph *graph, uint32_t at)
{
    const struct route_switch *from = &graph->switches[at];

    return from->end_link - from->first_link - from->lost_links;
}

static inline uint32_t route_switch_of(const struct route_graph *graph, fabric_node_id node)
{
    return node < graph->node_count ? graph->switch_of_node[node] : ROUTE_NONE;
}

static inline uint32_t route_switches_present(const struct route_graph *graph)
{
    return graph->switch_count - graph->lost_switches;
}

/* dests.c: the destinations: the LIDs to route to. A computer's rank is its place in the host
 * order, by which jobs are assumed to be placed. */

/* The traffic that a computer's LID is assumed to get from each other computer. Most programs use
 * only the base LID. */
enum {
    ROUTE_FIRST_LID_WEIGHT = 4,
    ROUTE_FURTHER_LID_WEIGHT = 1,
};

struct route_dest {
    fabric_lid lid;
    uint32_t egress; /* the last switch on its routes */
    uint32_t rank;   /* among the computers, or ROUTE_NONE */
    uint8_t exit;
    uint8_t offset; /* from its port's base LID */
    uint8_t lids;   /* that its port has */
    uint8_t weight; /* 0 for a switch's own LID, and for a built-in node's */
    bool departed;  /* its host is gone, and the routes wait for its return */
    bool is_built_in;
    bool is_aggregation_node;
};

/* Whether programs depend on the routes to it, so that a repair must not move those that work. */
static inline bool route_is_in_use(const struct route_dest *dest)
{
    return dest->weight || dest->is_built_in;
}

struct route_dests {
    /* The computers' base LIDs, by rank; then other hosts' and switches'; then further LIDs. */
    struct route_dest *all;
    uint32_t count;
    uint32_t computer_count;
    uint32_t *by_lid; /* an index into 'all', or ROUTE_NONE; up to the top */
    fabric_lid top;
};

/* The port whose LIDs leave by that one: the host's on its cable, or else itself. */
fabric_port_id route_owner_of(const struct fabric *fabric, const struct route_graph *graph,
                              struct route_exit exit);
/* A host's role goes by its description, which may change. */
bool route_has_role_of(const struct route_dest *dest, const struct fabric *fabric,
                       fabric_port_id owner);
/* The checker refuses LIDs that are out of range, so they get no route. */
struct fabric_lids route_lids_of(const struct route_job *job, fabric_port_id owner);

struct route_dests route_dests_list(const struct route_job *job, const struct route_graph *graph);
/* Adds the unowned LIDs that the present LFTs lead to a port without a cable. */
void route_dests_add_departed(struct route_dests *dests, const struct route_job *job,
                              const struct route_graph *graph);
/* Takes out the LIDs that are marked in 'is_stale', and adds those that leave by 'exits'. New
 * computers take their places in the host order; other new LIDs come last. */
void route_dests_update(struct route_dests *dests, const struct route_job *job,
                        const struct route_graph *graph, const bool *is_stale,
                        const struct route_exit *exits, size_t exit_count);
/* Leaves the first 'count'. */
void route_dests_truncate(struct route_dests *dests, uint32_t count);
/* NULL if there is none. */
const struct route_dest *route_dest_of(const struct route_dests *dests, fabric_lid lid);
void route_dests_free(struct route_dests *dests);

/* shape.c: whether the fabric is a fat tree, and if so, its levels.
 *
 * A switch that the traffic between leaves has no need of is outlying: a spare, a pod without
 * computers, or a switch that hangs from a leaf. It counts as below the whole tree, whatever its
 * level, so no up/down path between leaves passes through it. */

struct route_shape {
    uint32_t *levels; /* for each switch, from 0 at the leaves; NULL unless it is a tree */
    uint32_t *upward; /* the outlying switches, farthest first; then by level, and by number */
    uint32_t *places; /* for each switch: its index in 'upward' */
    uint32_t outlying_count;
    uint32_t level_count; /* outlying switches may have higher levels */
    bool has_given_roots;
    bool hangs_from_roots; /* the levels go by the distance from those, not from the leaves */
};

struct route_shape route_shape_find(const struct route_job *job, const struct route_graph *graph);
void route_shape_free(struct route_shape *shape);

/* For a tree: whether the switch's level still follows from those of its neighbours. */
bool route_shape_fits(const struct route_shape *shape, const struct route_graph *graph,
                      uint32_t at);

/* The neighbour of 'at' that shares no square with 'from', if there is just one; or ROUTE_NONE. On
 * a torus, that is the next switch of the ring. */
uint32_t route_straight_on(const struct route_graph *graph, uint32_t from, uint32_t at);

/* Names the topology and the routing method. */
void route_describe(const struct route_graph *graph, const struct route_shape *shape,
                    char text[ROUTE_DESCRIPTION_SIZE]);

/* For a tree: whether all links that lead from one level to another are equally busy. Those of
 * outlying switches and of leaves without computers do not count. */
bool route_shape_is_even(const struct route_shape *shape, const struct route_graph *graph,
                         const int64_t *loads);

/* The up/down orientation. Within a level the higher number is above, so no cycle leads only up. */
static inline bool route_shape_is_above(const struct route_shape *shape, uint32_t a, uint32_t b)
{
    return shape->places[a] > shape->places[b];
}

static inline bool route_shape_is_outlying(const struct route_shape *shape, uint32_t at)
{
    return shape->places[at] < shape->outlying_count;
}

/* Whether it is outlying, or a leaf without computers. */
static inline bool route_shape_is_spare(const struct route_shape *shape,
                                        const struct route_graph *graph, uint32_t at)
{
    return route_shape_is_outlying(shape, at) ||
           (!shape->levels[at] && !graph->switches[at].computers && !shape->hangs_from_roots);
}

/* service.c: the few computers of a tree that break its pattern, such as login, storage and
 * management hosts. Returns a mark for each rank, to be freed; or NULL if there are none. */
bool *route_find_service_hosts(const struct route_graph *graph, const struct route_dests *dests,
                               const struct route_shape *shape);

/* The ranks that are not marked in 'left_out', which may be NULL, switch by switch; to be freed.
 * 'firsts' has a zero for each switch and one more, and gets the index at which each begins. */
uint32_t *route_ranks_by_switch(const struct route_graph *graph, const struct route_dests *dests,
                                const bool *left_out, uint32_t *firsts);
/* Whether so few computers, beside those of the typical leaf, are all service hosts. */
bool route_is_a_service_leaf(uint32_t computers, uint32_t typical);
/* The switch with the median number of computers, as the computers see it. */
uint32_t route_typical_switch(const struct route_graph *graph);

#endif
