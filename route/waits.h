/* route/waits.h - the checker's record of which lane of which port waits for which. */
#ifndef FM_ROUTE_WAITS_H
#define FM_ROUTE_WAITS_H

#include "fabric/fabric.h"

struct route_waits {
    const struct fabric *fabric;
    /* For each lane of each port, the exits of the next switch, as bits. */
    _Atomic uint64_t *exits;
    unsigned words;
    unsigned lanes;
};

struct route_waits route_waits_create(const struct fabric *fabric, unsigned lanes);
void route_waits_free(struct route_waits *waits);

/* The lane on port 'out' of a packet that left the switch before by port 'before'. */
unsigned route_waits_lane(const struct route_waits *waits, fabric_port_id before,
                          fabric_port_id out);
/* A port on a ring of waits, or FABRIC_NONE. */
fabric_port_id route_waits_find_ring(const struct route_waits *waits);

/* Accepts FABRIC_NONE, and returns it if no switch is there. */
fabric_node_id route_switch_beyond(const struct fabric *fabric, fabric_port_id port);

/* Packets that left by 'port' on 'lane' wait for the next switch's 'exit'. Any thread may call
 * these. */
void route_waits_note(struct route_waits *waits, fabric_port_id port, unsigned lane, uint8_t exit);
/* The same for each exit up to 'last' that is taken. */
void route_waits_note_all(struct route_waits *waits, fabric_port_id port, unsigned lane,
                          const bool *is_taken, uint8_t last);

#endif
