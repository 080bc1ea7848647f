#include "sim/judge/ledger.h"

#include "cs/alloc.h"

#include <stdlib.h>

struct sim_ledger *sim_ledger_create(void)
{
    return cs_alloc(1, sizeof(struct sim_ledger));
}

void sim_ledger_free(struct sim_ledger *ledger)
{
    cs_map_clear(&ledger->paths_by_ends);
    cs_map_clear(&ledger->members_by_hash);
    cs_map_clear(&ledger->restarts_by_port);
    free(ledger->paths);
    free(ledger->members);
    free(ledger);
}

void sim_ledger_outdate_paths(struct sim_ledger *ledger)
{
    ledger->era++;
}

void sim_ledger_forget_paths(struct sim_ledger *ledger)
{
    cs_map_clear(&ledger->paths_by_ends);
    ledger->path_count = 0;
    ledger->sls = 0;
}

static uint32_t restarts_of(const struct sim_ledger *ledger, fabric_port_id port)
{
    uint32_t restarts = cs_map_get(&ledger->restarts_by_port, port);

    return restarts == CS_MAP_NONE ? 0 : restarts;
}

void sim_ledger_port_restarts(struct sim *sim, fabric_port_id port)
{
    sim_ledger_outdate_paths(sim->ledger);
    cs_map_put(&sim->ledger->restarts_by_port, port, restarts_of(sim->ledger, port) + 1);
}

void sim_ledger_pkey_lost(struct sim_ledger *ledger, fabric_port_id port, uint16_t pkey)
{
    for (size_t i = 0; i < ledger->member_count; i++) {
        struct sim_member *member = &ledger->members[i];

        if (member->port == port && !((member->pkey ^ pkey) & FABRIC_PKEY_BASE))
            member->join_state = 0;
    }
}

bool sim_member_is_current(const struct sim_ledger *ledger, const struct sim_member *member)
{
    return member->join_state && member->restarts == restarts_of(ledger, member->port);
}

static void note_path(struct sim *sim, const uint8_t *record)
{
    struct sim_ledger *ledger = sim->ledger;
    struct sim_path path = {
        .from = fabric_find_port(sim->fabric, ib_get(record, IB_PATH_SGID_GUID)),
        .to = fabric_find_port(sim->fabric, ib_get(record, IB_PATH_DGID_GUID)),
        .era = ledger->era,
        .slid = (uint16_t)ib_get(record, IB_PATH_SLID),
        .dlid = (uint16_t)ib_get(record, IB_PATH_DLID),
        .pkey = (uint16_t)ib_get(record, IB_PATH_PKEY),
        .sl = (uint8_t)ib_get(record, IB_PATH_SL),
        .mtu = (uint8_t)ib_get(record, IB_PATH_MTU),
        .rate = (uint8_t)ib_get(record, IB_PATH_RATE),
        .sls = (uint16_t)(1U << ib_get(record, IB_PATH_SL)),
    };

    /* Switches open no connections to each other. */
    if (path.from == FABRIC_NONE || path.to == FABRIC_NONE ||
        (sim_on_switch(sim, path.from) && sim_on_switch(sim, path.to)))
        return;

    uint64_t key = (uint64_t)path.from << 32 | path.dlid;
    uint32_t index = cs_map_get(&ledger->paths_by_ends, key);
    if (index == CS_MAP_NONE) {
        index = (uint32_t)ledger->path_count++;
        ledger->paths = cs_grow(ledger->paths, &ledger->path_capacity, ledger->path_count,
                                sizeof(*ledger->paths));
        cs_map_put(&ledger->paths_by_ends, key, index);
    } else if (ledger->paths[index].to == path.to) {
        path.sls |= ledger->paths[index].sls;
    }
    ledger->paths[index] = path;
    ledger->sls |= path.sls;
}

/* NULL if the record names no port of this fabric. */
static struct sim_member *member_for(struct sim *sim, const uint8_t *record)
{
    struct sim_ledger *ledger = sim->ledger;
    struct sim_member member = {
        .mgid = {ib_get(record, SIM_MEMBER_MGID_HIGH), ib_get(record, SIM_MEMBER_MGID_LOW)},
        .port = fabric_find_port(sim->fabric, ib_get(record, SIM_MEMBER_GUID)),
    };

    if (member.port == FABRIC_NONE)
        return NULL;

    uint64_t key = cs_mix(cs_mix(cs_mix(member.mgid[0]) + member.mgid[1]) + member.port);
    if (cs_map_get(&ledger->members_by_hash, key) == CS_MAP_NONE) {
        ledger->members = cs_grow(ledger->members, &ledger->member_capacity,
                                  ledger->member_count + 1, sizeof(*ledger->members));
        ledger->members[ledger->member_count] = member;
        cs_map_put(&ledger->members_by_hash, key, (uint32_t)ledger->member_count++);
    }
    return &ledger->members[cs_map_get(&ledger->members_by_hash, key)];
}

static void note_join(struct sim *sim, const uint8_t *record)
{
    struct sim_member *member = member_for(sim, record);

    if (!member)
        return;
    member->restarts = restarts_of(sim->ledger, member->port);
    member->mlid = (uint16_t)ib_get(record, SIM_MEMBER_MLID);
    member->pkey = (uint16_t)ib_get(record, SIM_MEMBER_PKEY);
    member->sl = (uint8_t)ib_get(record, SIM_MEMBER_SL);
    member->mtu = (uint8_t)ib_get(record, SIM_MEMBER_MTU);
    member->join_state = (uint8_t)ib_get(record, SIM_MEMBER_JOIN_STATE);
}

static void note_leave(struct sim *sim, const uint8_t *record)
{
    struct sim_member *member = member_for(sim, record);

    if (member)
        member->join_state &= (uint8_t)~ib_get(record, SIM_MEMBER_JOIN_STATE);
}

void sim_ledger_observe(struct sim *sim, const struct sim_packet *request,
                        const struct sim_packet *response)
{
    uint64_t attribute = ib_get(request->mad, IB_MAD_ATTRIBUTE);
    uint8_t method = sim_method(request->mad);

    if (ib_get(request->mad, IB_MAD_CLASS) != UMAD_CLASS_SUBN_ADM)
        return;

    /* Whatever the status: a leave that is repeated fails, although it has worked. */
    if (attribute == UMAD_SA_ATTR_MCMEMBER_REC && method == UMAD_SA_METHOD_DELETE)
        note_leave(sim, request->mad + IB_SA_DATA);
    if (ib_get(response->mad, IB_MAD_STATUS))
        return;
    if (attribute == UMAD_SA_ATTR_MCMEMBER_REC && method == UMAD_METHOD_SET)
        note_join(sim, response->mad + IB_SA_DATA);
    if (attribute == UMAD_SA_ATTR_PATH_REC && method == UMAD_METHOD_GET)
        note_path(sim, response->mad + IB_SA_DATA);
}
