#include "sm/suspects.h"

#include "cs/alloc.h"

#include <stdlib.h>

enum mark {
    CLEAR,
    WAITING,
    CALLED,
};

void sm_suspects_add(struct sm_suspects *suspects, fabric_lid lid)
{
    suspects->marks[lid <= FABRIC_MAX_UNICAST_LID ? lid : SM_ANY_SUSPECT] = WAITING;
}

bool *sm_suspects_call(struct sm_suspects *suspects, const struct fabric *fabric)
{
    bool *by_node = fabric ? cs_alloc(fabric->node_count, sizeof(bool)) : NULL;

    for (fabric_lid lid = 0; lid < CS_COUNT(suspects->marks); lid++) {
        if (suspects->marks[lid] == CLEAR)
            continue;
        suspects->marks[lid] = CALLED;

        fabric_port_id port = by_node ? fabric_find_lid(fabric, lid) : FABRIC_NONE;
        if (port != FABRIC_NONE) {
            by_node[fabric->ports[port].node] = true;
        } else {
            free(by_node);
            by_node = NULL;
        }
    }
    return by_node;
}

void sm_suspects_dismiss(struct sm_suspects *suspects)
{
    for (fabric_lid lid = 0; lid < CS_COUNT(suspects->marks); lid++) {
        if (suspects->marks[lid] == CALLED)
            suspects->marks[lid] = CLEAR;
    }
}
