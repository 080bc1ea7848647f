/* sm/stage/paths.h - makes sure that the requests of a narrow sweep reach the node that is meant.
 *
 * A directed route also works over links in Init, so after a cable was moved it leads to another
 * node. But only a master makes a link Active. So a hop is sure if this sweep has read its port, or
 * has found its switch's PortStateChange clear while that bit watched the port. A request waits
 * until all its hops are sure.
 *
 * An SMP that is routed by LID is taken only by the port with that LID, and needs no such proof. */
#ifndef FM_SM_STAGE_PATHS_H
#define FM_SM_STAGE_PATHS_H

#include "cs/clock.h"
#include "fabric/changes.h"

struct sm_sweep;
struct sm_call;

/* Starts zeroed. */
struct sm_paths {
    /* By their ids: the ports that were not read after their switch's PortStateChange was cleared.
     */
    struct fabric_changes unwatched;
    cs_time looked_at; /* when every switch was last asked */
    bool was_narrow;   /* the last sweep */
    bool had_faults;
    bool is_surprised; /* something has changed that no trap has told of */

    /* The rest is private, and lasts from one sweep's start to the next. */
    struct cs_map by_port;
    struct sm_check *checks;
    struct sm_held_call *held;
    size_t check_count, check_room, held_count, held_room;
    struct fabric_changes lost_by_lid; /* the switches, by port 0 */
    unsigned losses_by_lid;
};

void sm_paths_free(struct sm_paths *paths);
/* Forgets which hops are sure. */
void sm_paths_begin(struct sm_paths *paths);

/* What discovery has seen. */
void sm_paths_note_port(struct sm_paths *paths, fabric_port_id port);
void sm_paths_note_switch(struct sm_paths *paths, fabric_port_id port0, bool has_changed);
/* Whether this sweep has found the switch's PortStateChange set. */
bool sm_paths_found_change(const struct sm_paths *paths, fabric_port_id port0);

/* The first exit on the way to the port's node that is not sure, or FABRIC_NONE. */
fabric_port_id sm_doubtful_hop(const struct sm_sweep *sweep, fabric_port_id port);

enum sm_way {
    SM_BY_DIRECTED_ROUTE,
    SM_BY_LID,
    SM_LATER,   /* it is given to sm_ask() again; or the sweep is found to be misled */
    SM_NOT_YET, /* it may wait, and can go by LID once the unconfirmed LFT blocks are written */
};

enum sm_way sm_choose_way(struct sm_sweep *sweep, const struct sm_call *call, bool may_wait);
/* For a request by LID that got no reply: sends it by directed route. */
void sm_ask_again_directly(struct sm_sweep *sweep, const struct sm_call *call);

#endif
