/* sm/discover/walk.h - the state of one discovery, which walk.c and links.c share. */
#ifndef FM_SM_DISCOVER_WALK_H
#define FM_SM_DISCOVER_WALK_H

#include "sm/discover/discover.h"

/* What discovery has found out across one port's cable. */
struct sm_probe {
    bool waits : 1; /* for its turn */
    bool sent : 1;
    bool failed : 1;
    bool assumed : 1; /* the far end is silent, so it is taken as it was */
    bool trusted : 1; /* it is taken as it was without asking */
    bool linked : 1;  /* the model's link is confirmed */
    bool entered : 1; /* this end port was reached */
    bool claims : 1;  /* the far end says that it is 'claim', which was reached another way */
    fabric_port_id claim;
    uint64_t claimed_guid; /* the node GUID that it gave */
    const char *doubt;     /* why its link does not believe that, or NULL */
};

struct sm_walk {
    /* Links are followed in this order. */
    enum sm_turn {
        SM_SOUND_LINKS,
        SM_AVOIDED_LINKS, /* directed routes should not depend on them either */
        SM_NEW_LINKS,
    } turn;
    struct sm_probe *probes; /* for each port */
    uint8_t *reached;        /* for each node: 0, or 1 more than the hops to it */
    bool *suspects;          /* for each node of the last model */
    size_t probe_room, reached_room;
    uint32_t nodes, ports; /* that were reached */
};

/* Enters the link between two ports, in place of any other that they had. */
void sm_link(struct sm_sweep *sweep, fabric_port_id a, fabric_port_id b);
/* Its neighbours are then among the changes too. */
void sm_remove_node(struct sm_sweep *sweep, fabric_node_id id);
/* Notes what the node behind the port claims to be. True if it is not to enter the model. */
bool sm_turns_away(struct sm_sweep *sweep, fabric_port_id from, const struct ib_node_reply *reply);

/* The last two steps. */
enum sm_step sm_look_again_at_claims(struct sm_sweep *sweep);
enum sm_step sm_settle_links(struct sm_sweep *sweep);

#endif
