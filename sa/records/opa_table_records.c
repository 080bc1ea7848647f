/* The records of the tables that only Omni-Path has. A block that is not known has no record. */
#include "cs/alloc.h"
#include "opa/tables.h"
#include "sa/records/query.h"
#include "sa/wire/opa_wire.h"

static void offer_block(struct sa_query *query, fabric_port_id port, uint16_t attribute,
                        uint32_t index, uint8_t *record)
{
    ib_put(record, SA_OPA_LID, sa_lid_of(query->view, port));
    query->cost++;
    if (sa_filter_accepts(&query->filter, record) &&
        opa_table_block(query->view->fabric, port, attribute, index, record + SA_BLOCK_AT))
        sa_emit(query, record);
}

static void offer_of_end_port(struct sa_query *query, uint64_t lid, uint16_t attribute)
{
    fabric_port_id port = sa_port_of_step(query, lid);
    uint8_t record[SA_OPA_MAP_SIZE] = {0};

    if (port != FABRIC_NONE)
        offer_block(query, port, attribute, 0, record);
}

static void offer_of_ports(struct sa_query *query, uint64_t lid, uint16_t attribute,
                           unsigned sections)
{
    const struct fabric *fabric = query->view->fabric;
    fabric_port_id end_port = sa_port_of_step(query, lid);

    if (end_port == FABRIC_NONE)
        return;
    SA_EACH_PORT_BEHIND(port, fabric, end_port) {
        for (unsigned section = 0; section < sections; section++) {
            uint8_t record[SA_OPA_ARBITRATION_SIZE] = {0};

            ib_put(record, SA_OPA_PORT, fabric->ports[port].number);
            ib_put(record, SA_OPA_SECTION, section);
            offer_block(query, port, attribute, section, record);
        }
    }
}

static void offer_sl_to_sc(struct sa_query *query, uint64_t lid)
{
    offer_of_end_port(query, lid, OPA_ATTR_SL_TO_SC);
}

static void offer_sc_to_sl(struct sa_query *query, uint64_t lid)
{
    offer_of_end_port(query, lid, OPA_ATTR_SC_TO_SL);
}

static void offer_sc_to_vlt(struct sa_query *query, uint64_t lid)
{
    offer_of_ports(query, lid, OPA_ATTR_SC_TO_VLT, 1);
}

static void offer_sc_to_vlnt(struct sa_query *query, uint64_t lid)
{
    offer_of_ports(query, lid, OPA_ATTR_SC_TO_VLNT, 1);
}

static void offer_buffers(struct sa_query *query, uint64_t lid)
{
    offer_of_ports(query, lid, OPA_ATTR_BUFFER_CONTROL, 1);
}

static void offer_arbitration(struct sa_query *query, uint64_t lid)
{
    offer_of_ports(query, lid, UMAD_SM_ATTR_VL_ARB_TABLE, OPA_ARBITRATION_SECTIONS);
}

static void offer_sc_to_sc(struct sa_query *query, uint64_t lid)
{
    const struct fabric *fabric = query->view->fabric;
    const struct fabric_node *node = sa_switch_of_step(query, lid);

    if (!node)
        return;
    FABRIC_EACH_PORT_OF(in, node) {
        FABRIC_EACH_PORT_OF(out, node) {
            uint8_t record[SA_OPA_MAP_SIZE] = {0};

            if (fabric->ports[in].peer == FABRIC_NONE || fabric->ports[out].peer == FABRIC_NONE)
                continue;
            ib_put(record, SA_OPA_PORT, fabric->ports[in].number);
            ib_put(record, SA_OPA_MAP_EXIT, fabric->ports[out].number);
            offer_block(query, out, OPA_ATTR_SC_TO_SC, fabric->ports[in].number, record);
        }
    }
}

/* Readers size their tables by the top in the SwitchInfo record, so no block may lie above it. */
static uint32_t mft_blocks_of(const struct fabric_node *node)
{
    const uint8_t *image = fabric_switch_image(node);
    uint64_t top = image ? ib_get(image, OPA_SWITCH_MFT_TOP) : 0;

    if (top < OPA_FIRST_MLID)
        return 0;
    return (uint32_t)CS_MIN(top - OPA_FIRST_MLID, FABRIC_MLIDS) / OPA_MFT_BLOCK + 1;
}

static void offer_mft(struct sa_query *query, uint64_t lid)
{
    const struct fabric_node *node = sa_switch_of_step(query, lid);
    uint32_t blocks = node ? mft_blocks_of(node) : 0;

    for (uint32_t block = 0; block < blocks; block++) {
        for (unsigned position = 0; position * OPA_MFT_POSITION_PORTS <= node->info.port_count;
             position++) {
            uint8_t record[SA_BLOCK_RECORD_SIZE] = {0};

            ib_put(record, SA_OPA_MFT_POSITION, position);
            ib_put(record, SA_OPA_MFT_BLOCK, block);
            offer_block(query, node->first_port, UMAD_SM_ATTR_MCAST_FT,
                        block * SA_OPA_MFT_POSITIONS + position, record);
        }
    }
}

const struct sa_kind sa_opa_sl_to_sc_kind =
    SA_FOR_MANAGERS(SA_OPA_ATTR_SL_TO_SC, sa_opa_end_map_layout, offer_sl_to_sc, 0);
const struct sa_kind sa_opa_sc_to_sl_kind =
    SA_FOR_MANAGERS(SA_OPA_ATTR_SC_TO_SL, sa_opa_end_map_layout, offer_sc_to_sl, 0);
const struct sa_kind sa_opa_sc_to_vlt_kind =
    SA_FOR_MANAGERS(SA_OPA_ATTR_SC_TO_VLT, sa_opa_port_map_layout, offer_sc_to_vlt, SA_OPA_BY_PORT);
const struct sa_kind sa_opa_sc_to_vlnt_kind = SA_FOR_MANAGERS(
    SA_OPA_ATTR_SC_TO_VLNT, sa_opa_port_map_layout, offer_sc_to_vlnt, SA_OPA_BY_PORT);
const struct sa_kind sa_opa_buffer_kind = SA_FOR_MANAGERS(
    SA_OPA_ATTR_BUFFER_CONTROL, sa_opa_buffer_layout, offer_buffers, SA_OPA_BY_PORT);
const struct sa_kind sa_opa_arbitration_kind = SA_FOR_MANAGERS(
    UMAD_SA_ATTR_VL_ARB_REC, sa_opa_arbitration_layout, offer_arbitration, SA_OPA_BY_PORT);
const struct sa_kind sa_opa_sc_to_sc_kind =
    SA_FOR_MANAGERS(SA_OPA_ATTR_SC_TO_SC, sa_opa_switch_map_layout, offer_sc_to_sc, 0);
const struct sa_kind sa_opa_mft_kind =
    SA_FOR_MANAGERS(UMAD_SA_ATTR_MCAST_FT_REC, sa_opa_mft_layout, offer_mft, 0);
