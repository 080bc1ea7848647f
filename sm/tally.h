/* sm/tally.h - counts ports of one kind, so that one finding can speak for them all. */
#ifndef FM_SM_TALLY_H
#define FM_SM_TALLY_H

#include "cs/text.h"
#include "fabric/names.h"

struct sm_tally {
    unsigned count;
    fabric_port_id example; /* the same from sweep to sweep */
};

/* Returns whether the port is now the example. */
static inline bool sm_tally_add(struct sm_tally *tally, const struct fabric *fabric,
                                fabric_port_id port)
{
    if (tally->count++ && fabric_compare_nodes(fabric_node_of(fabric, port),
                                               fabric_node_of(fabric, tally->example)) >= 0)
        return false;
    tally->example = port;
    return true;
}

/* The arguments for "%u port%s, such as %s". */
#define SM_TALLIED(fabric, tally) \
    (tally).count, cs_plural((tally).count), fabric_port_name(fabric, (tally).example).text

#endif
