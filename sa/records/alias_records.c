/* GUIDInfoRecord: the further GUIDs that a port answers to, such as those of virtual functions. */
#include "cs/alloc.h"
#include "cs/random.h"
#include "fabric/blocks.h"
#include "sa/records/query.h"

/* An EUI-64 that is locally administered, and so is no vendor's. */
#define ASSIGNED_MARK (UINT64_C(0x02) << 56)
#define ASSIGNED_BITS (UINT64_MAX >> 8)

static ib_field slot_field(unsigned slot)
{
    return IB_BYTES(SA_BLOCK_AT + slot % FABRIC_ALIAS_BLOCK * sizeof(uint64_t), sizeof(uint64_t));
}

static unsigned capacity_of(const struct sa_query *query, fabric_port_id port)
{
    return CS_MAX(fabric_port(query->view->fabric, port)->info.guid_capacity, 1U);
}

static void describe_block(const struct sa_endport *endport, uint64_t lid, unsigned block,
                           uint8_t *record)
{
    ib_put(record, SA_RECORD_LID, lid);
    ib_put(record, SA_ALIAS_BLOCK, block);
    for (unsigned i = 0; i < FABRIC_ALIAS_BLOCK; i++)
        ib_put(record, slot_field(i), sa_endport_guid(endport, block * FABRIC_ALIAS_BLOCK + i));
}

static void list_blocks(struct sa_query *query, fabric_port_id port)
{
    fabric_lid lid = sa_lid_of(query->view, port);
    const struct sa_endport *endport = sa_endport_at(query, port);

    for (unsigned block = 0; endport && block * FABRIC_ALIAS_BLOCK < capacity_of(query, port);
         block++) {
        uint8_t record[SA_BLOCK_RECORD_SIZE] = {0};

        describe_block(endport, lid, block, record);
        sa_add_if_match(query, record);
    }
}

static bool is_taken(const struct sa_query *query, uint64_t guid)
{
    return sa_find_endport(&query->registry->endports, guid) ||
           fabric_find_port(query->view->fabric, guid) != FABRIC_NONE;
}

/* The same slot gets the same GUID again after a restart. */
static uint64_t assign(const struct sa_query *query, const struct sa_endport *endport,
                       unsigned slot)
{
    struct cs_random random = {cs_mix(endport->guid) + slot};
    uint64_t guid;

    do
        guid = ASSIGNED_MARK | (cs_random_next(&random) & ASSIGNED_BITS);
    while (is_taken(query, guid));
    return guid;
}

/* False if the GUID is another's. */
static bool change_slot(struct sa_query *query, fabric_port_id port, unsigned slot)
{
    struct sa_registry *registry = query->registry;
    struct sa_endport *endport = sa_endport_at(query, port);
    uint64_t old = sa_endport_guid(endport, slot);
    uint64_t guid = 0;

    if (query->method == UMAD_METHOD_SET) {
        guid = ib_get(query->record, slot_field(slot));
        if (!guid)
            guid = old ? old : assign(query, endport, slot);
    }
    if (guid == old)
        return true;

    /* A guest may have moved from a host that is out of sight. */
    struct sa_endport *owner = guid ? sa_find_endport(&registry->endports, guid) : NULL;
    if (owner && owner->is_away)
        sa_endports_drop_aliases(&registry->endports, owner, guid);
    if (guid && is_taken(query, guid))
        return false;
    sa_endports_set_alias(&registry->endports, endport, slot, guid);
    if (old)
        sa_registry_announce_guid(registry, UMAD_SM_GID_OUT_OF_SERVICE_TRAP, port, old);
    if (guid)
        sa_registry_announce_guid(registry, UMAD_SM_GID_IN_SERVICE_TRAP, port, guid);
    return true;
}

static uint16_t change_block(struct sa_query *query)
{
    const struct fabric *fabric = query->view->fabric;
    fabric_port_id port = fabric_find_lid(fabric, ib_get(query->record, SA_RECORD_LID));
    unsigned block = ib_get(query->record, SA_ALIAS_BLOCK);
    unsigned first = block * FABRIC_ALIAS_BLOCK;
    uint8_t chosen = (uint8_t)(query->components >> SA_ALIAS_FIRST_SLOT_BIT);
    uint8_t record[SA_BLOCK_RECORD_SIZE] = {0};
    unsigned refused = 0;

    if (!sa_asks_by(query, SA_BY_LID | SA_ALIAS_BY_BLOCK))
        return SA_STATUS(INSUF_COMPS);
    if (port == FABRIC_NONE || !sa_can_see(query->view, query->requester, port) ||
        !sa_endport_at(query, port) || first >= capacity_of(query, port))
        return SA_STATUS(NO_RECORDS);
    if (fabric_port(fabric, port)->node != fabric_port(fabric, query->requester)->node &&
        !query->trusted)
        return SA_STATUS(REQ_DENIED);
    if ((block == 0 && (chosen & 1)) ||
        chosen >> CS_MIN(capacity_of(query, port) - first, FABRIC_ALIAS_BLOCK))
        return SA_STATUS(REQ_INVALID);
    for (unsigned i = 0; i < FABRIC_ALIAS_BLOCK; i++) {
        if (chosen >> i & 1)
            refused |= (unsigned)!change_slot(query, port, first + i) << i;
    }
    describe_block(sa_endport_at(query, port), ib_get(query->record, SA_RECORD_LID), block, record);
    for (unsigned i = 0; i < FABRIC_ALIAS_BLOCK; i++) {
        if (refused >> i & 1)
            ib_put(record, slot_field(i), 0);
    }
    sa_add_record(query, record);
    return UMAD_STATUS_SUCCESS;
}

const struct sa_handler sa_alias_handler = {UMAD_SA_ATTR_GUID_INFO_REC, &sa_alias_layout,
                                            .list_port = list_blocks, .set = change_block,
                                            .remove = change_block};
