/* fabric/walk.h - the two ways through a fabric: by directed route, and by the switches' tables. */
#ifndef FM_FABRIC_WALK_H
#define FM_FABRIC_WALK_H

#include "fabric/fabric.h"

/* The port out of which directed routes go to reach 'port', or FABRIC_NONE at the local node. */
fabric_port_id fabric_upstream_of(const struct fabric *fabric, fabric_port_id port);
/* The directed route from the local port to the node that answers for 'port'. On a host it arrives
 * by that very port, as a Set must. False if it would be too long. */
bool fabric_route_to(const struct fabric *fabric, fabric_port_id port, struct fabric_route *route);
/* The same, and then on through the port's cable. */
bool fabric_route_beyond(const struct fabric *fabric, fabric_port_id port,
                         struct fabric_route *route);

/* Table routes can be twice as long as the shortest ones: up to a root and down again. */
enum {
    FABRIC_MAX_TRACE = 2 * FABRIC_MAX_HOPS + 2
};

enum fabric_trace_end {
    FABRIC_DELIVERED,
    FABRIC_NO_TABLE,
    FABRIC_UNSEEN, /* it goes on beyond a switch that does not answer, and is taken to arrive */
    FABRIC_NO_ENTRY,
    FABRIC_DEAD_END,
    FABRIC_WRONG_PORT,
    FABRIC_LOOP,
};

struct fabric_trace {
    enum fabric_trace_end end;
    fabric_port_id reached; /* where the packet stopped */
    unsigned hops;
    fabric_port_id exits[FABRIC_MAX_TRACE];
    uint16_t mtu;  /* the least along the way, in bytes */
    uint32_t rate; /* the least known one, in Mb/s; 0 if none is known */
};

/* Follows the tables from an end port to a LID. True if the packet is delivered. */
bool fabric_trace(const struct fabric *fabric, fabric_port_id from, fabric_lid to,
                  struct fabric_trace *trace);
/* The same, but true too if it is taken to arrive. */
bool fabric_trace_on_trust(const struct fabric *fabric, fabric_port_id from, fabric_lid to,
                           struct fabric_trace *trace);

struct fabric_packet {
    fabric_port_id at;
    fabric_lid to;
};

/* One trace of a large fabric waits for memory at every hop. This fetches what so many traces will
 * read side by side, and uses up the packets. */
void fabric_prefetch_traces(const struct fabric *fabric, struct fabric_packet *packets,
                            size_t count);

static inline void fabric_prefetch_port(const struct fabric *fabric, fabric_port_id id)
{
    __builtin_prefetch(fabric_port(fabric, id));
    __builtin_prefetch(&fabric_port(fabric, id)->info.settings);
    __builtin_prefetch(&fabric_port(fabric, id)->info.speed);
}

/* The first switch at which packets may leave the traced way, or FABRIC_NONE. */
fabric_node_id fabric_trace_find_adaptive(const struct fabric *fabric,
                                          const struct fabric_trace *trace);
const char *fabric_trace_end_name(enum fabric_trace_end end);

/* Whether computers' packets may cross it. 'target' is either end of a link, or a switch's port 0
 * for all its links. A switch that has not taken its last table may send anything anywhere. */
bool fabric_carries_hosts(const struct fabric *fabric, fabric_port_id target);

#endif
