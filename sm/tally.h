/* sm/tally.h - counts ports of one kind, so that one problem can speak for them all. */
#ifndef FM_SM_TALLY_H
#define FM_SM_TALLY_H

#include "fabric/names.h"

struct sm_tally {
    unsigned count;
    fabric_port_id example; /* the same from sweep to sweep */
};

static inline void sm_tally_add(struct sm_tally *tally, const struct fabric *fabric,
                                fabric_port_id port)
{
    if (tally->count++ == 0 || fabric_compare_nodes(fabric_node_of(fabric, port),
                                                    fabric_node_of(fabric, tally->example)) < 0)
        tally->example = port;
}

#endif
