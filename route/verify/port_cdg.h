/* route/verify/port_cdg.h - the checker's own channel dependency graph, indexed by the model's
 * ports and not by the router's graph.
 *
 * Dependencies beyond a port that leads to an unseen switch are not known. Its lane 0 holds instead
 * the exits of its own switch that packets from there may take. */
#ifndef FM_ROUTE_VERIFY_PORT_CDG_H
#define FM_ROUTE_VERIFY_PORT_CDG_H

#include "fabric/fabric.h"

struct route_port_cdg {
    const struct fabric *fabric;
    /* For each lane of each port, the exits of the next switch, as bits. */
    uint64_t *exits;
    unsigned words;
    unsigned lanes;
};

/* Packets that left by 'port' on 'lane' wait for credits of the next switch's 'exit'. */
struct route_port_dep {
    fabric_port_id port;
    uint8_t lane;
    uint8_t exit;
};

typedef void route_dep_visitor(void *context, struct route_port_dep dep);

static inline uint64_t route_port_dep_key(struct route_port_dep dep)
{
    return (uint64_t)dep.port << 16 | (uint64_t)dep.lane << 8 | dep.exit;
}

/* That a graph needs for a switch with so many ports. */
static inline unsigned route_port_cdg_words(unsigned port_count)
{
    return port_count / 64 + 1;
}

struct route_port_cdg route_port_cdg_create(const struct fabric *fabric, unsigned lanes);
void route_port_cdg_free(struct route_port_cdg *cdg);
struct route_port_cdg route_port_cdg_copy(const struct route_port_cdg *cdg);
bool route_port_cdg_has(const struct route_port_cdg *cdg, struct route_port_dep dep);
/* Returns whether it is new. */
bool route_port_cdg_add(struct route_port_cdg *cdg, struct route_port_dep dep);
void route_port_cdg_remove(struct route_port_cdg *cdg, struct route_port_dep dep);
/* Removes all of the port's. */
void route_port_cdg_clear(struct route_port_cdg *cdg, fabric_port_id port);
void route_port_cdg_add_all(struct route_port_cdg *cdg, const struct route_port_cdg *others);
/* Whether 'others' has every one of them. */
bool route_port_cdg_is_subset(const struct route_port_cdg *cdg,
                              const struct route_port_cdg *others);

/* The lane on port 'out' of a packet that left the switch before by port 'before'. */
unsigned route_port_cdg_lane(const struct route_port_cdg *cdg, fabric_port_id before,
                             fabric_port_id out);
/* A port on a cycle, or FABRIC_NONE. */
fabric_port_id route_port_cdg_find_cycle(const struct route_port_cdg *cdg);
/* Removes from each cycle its cheapest dependency, of those that 'costs' has by
 * route_port_dep_key(). */
void route_port_cdg_break_cycles(struct route_port_cdg *cdg, const struct cs_map *costs);
/* Sets reached[port x lanes + lane] for this channel and all that are reachable from it. It does
 * not go on from those that are set already. */
void route_port_cdg_reach(const struct route_port_cdg *cdg, fabric_port_id port, unsigned lane,
                          bool *reached);

/* The switch behind the port; FABRIC_NONE if it is unseen, or there is no switch or port. */
fabric_node_id route_switch_beyond(const struct fabric *fabric, fabric_port_id port);
/* The same, but FABRIC_NONE too if the link neither carries packets nor is meant to. */
fabric_node_id route_live_switch_beyond(const struct fabric *fabric, fabric_port_id port);

/* Whether the switch has hosts, or is the SM's. */
bool route_is_a_source(const struct fabric *fabric, fabric_node_id node);

/* Whether the switch beyond 'in' may send the group's packets there. An unseen one is taken to do
 * so if it gets them that way, or if it did when it last answered. 'mfts' is as below. */
bool route_group_comes_by(const struct fabric *fabric, struct fabric_table *const *mfts,
                          uint32_t group, fabric_port_id in);
/* Visits the dependencies of a group's packets that leave by 'port'. 'mfts' has a table for each
 * node; if it is NULL, those that the switches hold count. */
void route_visit_mft_deps(const struct route_port_cdg *cdg, struct fabric_table *const *mfts,
                          uint32_t group, fabric_port_id port, route_dep_visitor *visit,
                          void *context);
/* Adds those of all groups in the switches' MFTs. Returns whether any was new. */
bool route_port_cdg_add_mfts(struct route_port_cdg *cdg);
/* The same for the packets that leave one switch. */
void route_port_cdg_add_mft(struct route_port_cdg *cdg, fabric_node_id id);
/* The same, but only from one silent switch through another, which no write can take away. */
bool route_port_cdg_add_silent_mfts(struct route_port_cdg *cdg);

/* Adds a dependency. Threads may call these two for different ports at once. */
void route_port_cdg_set(struct route_port_cdg *cdg, fabric_port_id port, unsigned lane,
                        uint8_t exit);
/* The same for each exit up to 'last' that is taken. */
void route_port_cdg_set_all(struct route_port_cdg *cdg, fabric_port_id port, unsigned lane,
                            const bool *is_taken, uint8_t last);

#endif
