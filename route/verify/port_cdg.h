/* route/verify/port_cdg.h - the checker's record of which lane of which port waits for which.
 *
 * Nothing is known to wait beyond a port that leads to an unseen switch. Its lane 0 holds instead
 * the exits of its own switch that packets from there may take. */
#ifndef FM_ROUTE_VERIFY_PORT_CDG_H
#define FM_ROUTE_VERIFY_PORT_CDG_H

#include "fabric/fabric.h"

struct route_port_cdg {
    const struct fabric *fabric;
    /* For each lane of each port, the exits of the next switch, as bits. */
    _Atomic uint64_t *exits;
    unsigned words;
    unsigned lanes;
};

/* Packets that left by 'port' on 'lane' wait for the next switch's 'exit'. */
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

struct route_port_cdg route_port_cdg_create(const struct fabric *fabric, unsigned lanes);
void route_port_cdg_free(struct route_port_cdg *cdg);
struct route_port_cdg route_port_cdg_copy(const struct route_port_cdg *cdg);
bool route_port_cdg_has(const struct route_port_cdg *cdg, struct route_port_dep dep);
/* Returns whether it is new. */
bool route_port_cdg_add(struct route_port_cdg *cdg, struct route_port_dep dep);
void route_port_cdg_remove(struct route_port_cdg *cdg, struct route_port_dep dep);
/* Whether 'others' has every one of them. */
bool route_port_cdg_is_subset(const struct route_port_cdg *cdg,
                              const struct route_port_cdg *others);

/* The lane on port 'out' of a packet that left the switch before by port 'before'. */
unsigned route_port_cdg_lane(const struct route_port_cdg *cdg, fabric_port_id before,
                             fabric_port_id out);
/* A port on a ring of waits, or FABRIC_NONE. */
fabric_port_id route_port_cdg_find_cycle(const struct route_port_cdg *cdg);
/* Forgets, from each ring, the cheapest of the waits that 'costs' has by their route_wait_key(). */
void route_port_cdg_break_cycles(struct route_port_cdg *cdg, const struct cs_map *costs);
/* Sets reached[port x lanes + lane] for that lane of that port, and for all that it waits for in
 * turn. It does not go on from those that are set already. */
void route_port_cdg_reach(const struct route_port_cdg *cdg, fabric_port_id port, unsigned lane,
                          bool *reached);

/* Accepts FABRIC_NONE, and returns it if no switch is there whose table is known. */
fabric_node_id route_switch_beyond(const struct fabric *fabric, fabric_port_id port);
/* The same, but FABRIC_NONE too if the link neither carries packets nor is meant to. */
fabric_node_id route_live_switch_beyond(const struct fabric *fabric, fabric_port_id port);

/* Whether the switch has hosts, or is the SM's. */
bool route_is_a_source(const struct fabric *fabric, fabric_node_id node);

/* Visits the waits of a group's packets that leave by 'port'. 'mfts' has a table for each node; if
 * it is NULL, those that the switches hold count. */
void route_visit_mft_deps(const struct route_port_cdg *cdg, struct fabric_table *const *mfts,
                          uint32_t group, fabric_port_id port, route_dep_visitor *visit,
                          void *context);
/* Notes those of all the groups that the switches hold. Returns whether any was new. */
bool route_port_cdg_add_mfts(struct route_port_cdg *cdg);

/* Packets that left by 'port' on 'lane' wait for the next switch's 'exit'. Any thread may call
 * these. */
void route_port_cdg_set(struct route_port_cdg *cdg, fabric_port_id port, unsigned lane,
                        uint8_t exit);
/* The same for each exit up to 'last' that is taken. */
void route_port_cdg_set_all(struct route_port_cdg *cdg, fabric_port_id port, unsigned lane,
                            const bool *is_taken, uint8_t last);

#endif
