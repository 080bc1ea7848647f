#include "sm/discover/suspects.h"

#include "cs/alloc.h"

#include <stdlib.h>

enum mark {
    CLEAR,
    CALLED,
    WAITING_FOR_LINKS,
    WAITING,
};

void sm_suspects_add(struct sm_suspects *suspects, fabric_lid lid, bool only_links)
{
    if (lid > FABRIC_MAX_UNICAST_LID)
        lid = SM_ANY_SUSPECT;
    suspects->marks[lid] = CS_MAX(suspects->marks[lid], only_links ? WAITING_FOR_LINKS : WAITING);
    suspects->highest = CS_MAX(suspects->highest, lid);
}

bool *sm_suspects_call(struct sm_suspects *suspects, const struct fabric *fabric)
{
    bool *by_node = fabric ? cs_alloc(fabric->node_count, sizeof(bool)) : NULL;

    for (fabric_lid lid = 0; lid <= suspects->highest; lid++) {
        if (suspects->marks[lid] == CLEAR)
            continue;
        suspects->marks[lid] = CALLED;

        fabric_port_id port = by_node ? fabric_find_lid(fabric, lid) : FABRIC_NONE;
        if (port != FABRIC_NONE) {
            by_node[fabric_port(fabric, port)->node] = true;
        } else {
            free(by_node);
            by_node = NULL;
        }
    }
    return by_node;
}

bool sm_suspects_call_late(struct sm_suspects *suspects, fabric_lid lid)
{
    if (lid == SM_ANY_SUSPECT || suspects->marks[lid] != WAITING_FOR_LINKS)
        return false;
    suspects->marks[lid] = CALLED;
    return true;
}

bool sm_suspects_are_waiting(const struct sm_suspects *suspects)
{
    for (fabric_lid lid = 0; lid <= suspects->highest; lid++) {
        if (suspects->marks[lid] > CALLED)
            return true;
    }
    return false;
}

void sm_suspects_dismiss(struct sm_suspects *suspects)
{
    for (fabric_lid lid = 0; lid <= suspects->highest; lid++) {
        if (suspects->marks[lid] == CALLED)
            suspects->marks[lid] = CLEAR;
    }
}
