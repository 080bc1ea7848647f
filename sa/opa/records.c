/* The records that only Omni-Path has, and the two formats in which its hosts and tools ask. */
#include "sa/opa/wire.h"

#include "cs/alloc.h"
#include "fabric/blocks.h"
#include "fabric/walk.h"
#include "ib/codes.h"
#include "opa/family.h"
#include "sa/records/query.h"

#include <byteswap.h>
#include <string.h>

/* ---- PortInfoRecord, in InfiniBand's format ---- */

/* What an end port of Omni-Path has in common with one of InfiniBand. */
static void list_ib_port(struct sa_query *query, fabric_port_id id)
{
    const struct fabric_port *port = fabric_port(query->view->fabric, id);
    const struct fabric_port_settings *settings = &port->info.settings;
    uint8_t record[SA_PORT_SIZE] = {0};
    uint8_t *data = record + SA_ATTRIBUTE_AT;

    ib_put(record, SA_RECORD_LID, settings->lid);
    ib_put(record, SA_PORT_NUMBER, port->number);
    ib_put(data, IB_PORT_PREFIX, settings->prefix);
    ib_put(data, IB_PORT_LID, settings->lid);
    ib_put(data, IB_PORT_LMC, settings->lmc);
    ib_put(data, IB_PORT_SM_LID, settings->sm_lid);
    ib_put(data, IB_PORT_SM_SL, settings->sm_sl);
    ib_put(data, IB_PORT_SUBNET_TIMEOUT, settings->subnet_timeout);
    ib_put(data, IB_PORT_CAPABILITIES, port->info.capabilities);
    ib_put(data, IB_PORT_LOCAL_PORT, port->number);
    ib_put(data, IB_PORT_STATE, port->info.state);
    ib_put(data, IB_PORT_PHYS_STATE, OPA_PHYS_LINK_UP);
    ib_put(data, IB_PORT_NEIGHBOR_MTU, ib_mtu_code(settings->mtu));
    ib_put(data, IB_PORT_MTU_CAP, ib_mtu_code(port->info.mtu_capacity));
    sa_add_if_match(query, record);
}

/* ---- Tables. A block that is not known has no record ---- */

static void list_block(struct sa_query *query, fabric_port_id port, uint32_t index, uint8_t *record)
{
    ib_put(record, SA_OPA_LID, sa_lid_of(query->view, port));
    query->cost++;
    if (sa_filter_accepts(&query->filter, record) &&
        opa_table_block(query->view->fabric, port, query->handler->smp_attribute, index,
                        record + SA_BLOCK_AT))
        sa_add_record(query, record);
}

static void list_of_end_port(struct sa_query *query, fabric_port_id port)
{
    uint8_t record[SA_OPA_MAP_SIZE] = {0};

    list_block(query, port, 0, record);
}

static void list_of_ports(struct sa_query *query, fabric_port_id end_port)
{
    const struct fabric *fabric = query->view->fabric;
    unsigned sections =
        query->handler->smp_attribute == UMAD_SM_ATTR_VL_ARB_TABLE ? OPA_ARBITRATION_SECTIONS : 1;

    SA_EACH_PORT_BEHIND(port, fabric, end_port) {
        for (unsigned section = 0; section < sections; section++) {
            uint8_t record[SA_OPA_ARBITRATION_SIZE] = {0};

            ib_put(record, SA_OPA_PORT, fabric_port(fabric, port)->number);
            ib_put(record, SA_OPA_SECTION, section);
            list_block(query, port, section, record);
        }
    }
}

static void list_sc_to_sc(struct sa_query *query, fabric_port_id end_port)
{
    const struct fabric *fabric = query->view->fabric;
    const struct fabric_node *node = sa_switch_of(query, end_port);

    if (!node)
        return;
    FABRIC_EACH_PORT_OF(in, node) {
        FABRIC_EACH_PORT_OF(out, node) {
            uint8_t record[SA_OPA_MAP_SIZE] = {0};

            if (fabric_peer(fabric, in) == FABRIC_NONE || fabric_peer(fabric, out) == FABRIC_NONE)
                continue;
            ib_put(record, SA_OPA_PORT, fabric_port(fabric, in)->number);
            ib_put(record, SA_OPA_MAP_EXIT, fabric_port(fabric, out)->number);
            list_block(query, out, fabric_port(fabric, in)->number, record);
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

static void list_mft(struct sa_query *query, fabric_port_id end_port)
{
    const struct fabric_node *node = sa_switch_of(query, end_port);
    uint32_t blocks = node ? mft_blocks_of(node) : 0;

    for (uint32_t block = 0; block < blocks; block++) {
        for (unsigned position = 0; position * OPA_MFT_POSITION_PORTS <= node->info.port_count;
             position++) {
            uint8_t record[SA_BLOCK_RECORD_SIZE] = {0};

            ib_put(record, SA_OPA_MFT_POSITION, position);
            ib_put(record, SA_OPA_MFT_BLOCK, block);
            list_block(query, node->first_port, block * SA_OPA_MFT_POSITIONS + position, record);
        }
    }
}

/* ---- FabricInfoRecord and VFInfoRecord ---- */

static void count(uint8_t *record, enum sa_opa_count which)
{
    ib_field field = IB_BYTES(which * sizeof(uint32_t), sizeof(uint32_t));

    ib_put(record, field, ib_get(record, field) + 1);
}

/* Whether one end runs below the best that both have enabled. Each field is a mask of rising bits,
 * with only one of them active. */
static bool is_degraded(const uint8_t *near, const uint8_t *far)
{
    static const struct {
        ib_field enabled;
        ib_field active;
    } qualities[] = {
        {OPA_PORT_SPEED_ENABLED, OPA_PORT_SPEED_ACTIVE},
        {OPA_PORT_WIDTH_ENABLED, OPA_PORT_WIDTH_ACTIVE},
        {OPA_PORT_WIDTH_ENABLED, OPA_PORT_DOWNGRADE_TX_ACTIVE},
        {OPA_PORT_WIDTH_ENABLED, OPA_PORT_DOWNGRADE_RX_ACTIVE},
    };

    for (size_t i = 0; near && far && i < CS_COUNT(qualities); i++) {
        uint64_t both = ib_get(near, qualities[i].enabled) & ib_get(far, qualities[i].enabled);
        uint64_t active = ib_get(near, qualities[i].active);

        if (active && both >= 2 * active)
            return true;
    }
    return false;
}

static void count_link(const struct fabric *fabric, fabric_port_id port, uint8_t *record)
{
    fabric_port_id peer = fabric_peer(fabric, port);
    bool is_trunk = fabric_on_switch(fabric, port) && fabric_on_switch(fabric, peer);
    uint64_t chassis = fabric_node_of(fabric, port)->info.system_guid;

    if (fabric_link_state(fabric, port) != FABRIC_ACTIVE ||
        fabric_port(fabric, port)->wanted.unrouted) {
        count(record, is_trunk ? SA_COUNT_OMITTED_TRUNKS : SA_COUNT_OMITTED_HOST_LINKS);
        return;
    }
    if (chassis && chassis == fabric_node_of(fabric, peer)->info.system_guid)
        count(record, is_trunk ? SA_COUNT_INTERNAL_TRUNKS : SA_COUNT_INTERNAL_HOST_LINKS);
    else
        count(record, is_trunk ? SA_COUNT_EXTERNAL_TRUNKS : SA_COUNT_EXTERNAL_HOST_LINKS);
    if (is_degraded(fabric_port_image(fabric, port), fabric_port_image(fabric, peer)))
        count(record, is_trunk ? SA_COUNT_DEGRADED_TRUNKS : SA_COUNT_DEGRADED_HOST_LINKS);
}

static uint16_t describe_fabric(struct sa_query *query)
{
    const struct fabric *fabric = query->view->fabric;
    uint8_t record[SA_OPA_FABRIC_SIZE] = {0};

    FABRIC_EACH_NODE(id, fabric)
        count(record,
              fabric_is_switch(fabric_node(fabric, id)) ? SA_COUNT_SWITCHES : SA_COUNT_HOSTS);
    FABRIC_EACH_PORT(port, fabric) {
        if (fabric_peer(fabric, port) != FABRIC_NONE && port < fabric_peer(fabric, port))
            count_link(fabric, port, record);
    }
    query->cost += fabric->port_count;
    sa_add_record(query, record);
    return UMAD_STATUS_SUCCESS;
}

/* Every partition carries every service and group, so these two choose only the class. */
static struct policy_choice choose_class(const struct sa_query *query, uint16_t pkey,
                                         uint8_t *record)
{
    uint64_t id = ib_get(query->record, SA_VF_SERVICE_ID);
    bool by_id = sa_asks_by(query, SA_VF_BY_SERVICE_ID);
    uint8_t group[SA_MEMBER_SIZE] = {0};

    if (by_id)
        ib_put(record, SA_VF_SERVICE_ID, id);
    if (!sa_asks_by(query, SA_VF_BY_MGID))
        return sa_class_of_path(query->view, pkey, by_id ? &id : NULL);
    memcpy(record + SA_VF_MGID_AT, query->record + SA_VF_MGID_AT, SA_GID_SIZE);
    memcpy(group, record + SA_VF_MGID_AT, SA_GID_SIZE);
    ib_put(group, SA_MEMBER_PKEY, pkey);
    return sa_class_of_group(query->view, group);
}

static void list_partition(struct sa_query *query, uint64_t index)
{
    const struct config *config = query->view->config;
    size_t count = policy_partition_count(config->policy);
    /* Programs take the first that matches, and the default partition is the config's last. */
    const struct policy_partition *partition =
        policy_partition_at(config->policy, (index + count - 1) % count);
    uint16_t pkey = sa_pkey_of(query->view, partition);
    uint16_t held = sa_key_held(query->view, query->requester, pkey);
    uint8_t record[SA_OPA_VF_SIZE] = {0};
    struct policy_choice choice = choose_class(query, pkey, record);
    bool has_qos = policy_class_count(config->policy) > 1;

    if (!query->manages && !held)
        return;
    ib_put(record, SA_VF_INDEX, index);
    ib_put(record, SA_VF_PKEY, held ? held : pkey);
    memcpy(record + SA_VF_NAME_AT, partition->name, strnlen(partition->name, SA_VF_NAME_SIZE - 1));
    ib_put(record, SA_VF_SL, choice.sl);
    ib_put(record, SA_VF_HAS_QOS, has_qos);
    ib_put(record, SA_VF_IS_ENFORCED, partition->enforce && policy_has_partitions(config->policy));
    if (has_qos)
        ib_put(record, SA_VF_SHARE,
               (uint64_t)policy_class_share(config->policy, choice.class_index));
    ib_put(record, SA_VF_ROUTING_SLS, 1);
    ib_put(record, SA_VF_HOQ_LIFE, config->hoq_life);
    sa_add_if_match(query, record);
}

static uint16_t open_partitions(struct sa_query *query)
{
    query->end = policy_partition_count(query->view->config->policy);
    return UMAD_STATUS_SUCCESS;
}

/* ---- TraceRecord: the nodes on one path, in order ---- */

enum {
    GENERATION = 0xff /* of the ids, which never change here */
};

/* A host is known by its port's GUID, and a switch's ports by their numbers. */
static void emit_node(struct sa_query *query, fabric_port_id entry, fabric_port_id exit)
{
    const struct fabric *fabric = query->view->fabric;
    const struct fabric_node *node = fabric_node_of(fabric, entry);
    bool is_switch = fabric_is_switch(node);
    uint8_t record[SA_OPA_TRACE_SIZE] = {0};

    ib_put(record, SA_TRACE_GENERATION, GENERATION);
    ib_put(record, SA_TRACE_NODE_TYPE, node->info.type);
    ib_put(record, SA_TRACE_ENTRY, is_switch ? fabric_port(fabric, entry)->number : 0);
    ib_put(record, SA_TRACE_EXIT, is_switch ? fabric_port(fabric, exit)->number : 0);
    ib_put(record, SA_TRACE_NODE, bswap_64(node->info.guid ^ SA_TRACE_XOR_MASK));
    ib_put(record, SA_TRACE_CHASSIS, node->info.system_guid ^ SA_TRACE_XOR_MASK);
    ib_put(record, SA_TRACE_ENTRY_ID,
           (is_switch ? 0 : fabric_port(fabric, entry)->guid) ^ SA_TRACE_XOR_MASK);
    ib_put(record, SA_TRACE_EXIT_ID, SA_TRACE_XOR_MASK);
    sa_add_record(query, record);
}

/* The request holds a PathRecord, in InfiniBand's format. */
static uint16_t trace_path(struct sa_query *query)
{
    const struct fabric *fabric = query->view->fabric;
    struct sa_path_end from;
    struct sa_path_end to;
    struct fabric_trace trace;
    uint16_t status = sa_find_path_ends(query, &from, &to);

    if (status)
        return status;
    if (!fabric_trace(fabric, from.port, to.lid, &trace))
        return SA_STATUS(NO_RECORDS);

    fabric_port_id entry = from.port;
    for (unsigned hop = 0; hop < trace.hops; hop++) {
        emit_node(query, entry, trace.exits[hop]);
        entry = fabric_peer(fabric, trace.exits[hop]);
    }
    emit_node(query, entry, to.port);
    return UMAD_STATUS_SUCCESS;
}

/* ---- The two formats ---- */

static const struct sa_inform_field_pair inform_fields[] = {
    {SA_GID_PREFIX, SA_GID_PREFIX, false},
    {SA_GID_GUID, SA_GID_GUID, false},
    {SA_INFORM_FIRST_LID, SA_OPA_INFORM_FIRST_LID, true},
    {SA_INFORM_LAST_LID, SA_OPA_INFORM_LAST_LID, true},
    {SA_INFORM_GENERIC, SA_OPA_INFORM_GENERIC, false},
    {SA_INFORM_SUBSCRIBE, SA_OPA_INFORM_SUBSCRIBE, false},
    {SA_INFORM_TYPE, SA_OPA_INFORM_TYPE, false},
    {SA_INFORM_TRAP, SA_OPA_INFORM_TRAP, false},
    {SA_INFORM_QP, SA_OPA_INFORM_QP, false},
    {SA_INFORM_RESPONSE_TIME, SA_OPA_INFORM_RESPONSE_TIME, false},
    {SA_INFORM_PRODUCER, SA_OPA_INFORM_PRODUCER, false},
    {0},
};

static const struct sa_fields opa_fields = {
    .lid = SA_OPA_LID,
    .port = SA_OPA_PORT,
    .attribute_at = SA_BLOCK_AT,
    .link_to_port = SA_OPA_LINK_TO_PORT,
    .link_to_lid = SA_OPA_LINK_TO_LID,
    .link_by_to_lid = SA_OPA_LINK_BY_TO_LID,
    .lft_block = SA_OPA_LFT_BLOCK,
    .pkey_block = SA_OPA_PKEY_BLOCK,
    .pkey_port = SA_OPA_PKEY_PORT,
    .description_at = SA_BLOCK_AT + OPA_NODE_INFO_SIZE,
    .node_by_port_guid = SA_OPA_NODE_BY_PORT_GUID,
    .system_guid = OPA_NODE_SYSTEM_GUID,
    .node_guid = OPA_NODE_GUID,
    .port_guid = OPA_NODE_PORT_GUID,
    .partition_cap = OPA_NODE_PARTITION_CAP,
    .device_id = OPA_NODE_DEVICE_ID,
    .revision = OPA_NODE_REVISION,
    .local_port = OPA_NODE_LOCAL_PORT,
    .vendor_id = OPA_NODE_VENDOR_ID,
    .m_key = OPA_PORT_M_KEY,
    .reregister = OPA_PORT_CLIENT_REREGISTER,
    .capabilities = OPA_PORT_CAPABILITIES,
    .capabilities2 = OPA_PORT_CAPABILITIES3,
    .sm_priority = OPA_SM_PRIORITY,
    .sm_state = OPA_SM_STATE,
    .port_info_size = OPA_PORT_INFO_SIZE,
    .switch_info_size = OPA_SWITCH_INFO_SIZE,
    .subscription_number = SA_OPA_SUBSCRIPTION_NUMBER,
    .inform_fields = inform_fields,
};

/* Only full members of the management partition may read these. */
#define MANAGERS_ONLY(attribute, layout, ...)                    \
    &(const struct sa_handler)                                   \
    {                                                            \
        attribute, &(layout), __VA_ARGS__, .managers_only = true \
    }
#define TABLE(attribute, layout, lister, table) \
    MANAGERS_ONLY(attribute, layout, lister, .smp_attribute = (table))
#define PORT_TABLE(attribute, layout, table)                                  \
    MANAGERS_ONLY(attribute, layout, list_of_ports, .smp_attribute = (table), \
                  .by_switch_port = SA_OPA_BY_PORT)

static const struct sa_handler *const opa_handlers[] = {
    &(const struct sa_handler){UMAD_ATTR_CLASS_PORT_INFO, &sa_opa_class_layout,
                               .open = sa_describe_class, .no_table = true},
    &(const struct sa_handler){UMAD_SA_ATTR_NODE_REC, &sa_opa_node_layout, sa_list_node,
                               .open = sa_open_nodes},
    MANAGERS_ONLY(UMAD_SA_ATTR_PORT_INFO_REC, sa_opa_port_layout, sa_list_ports, sa_open_ports),
    MANAGERS_ONLY(UMAD_SA_ATTR_SWITCH_INFO_REC, sa_opa_switch_layout, sa_list_switch),
    MANAGERS_ONLY(UMAD_SA_ATTR_LINK_REC, sa_opa_link_layout, sa_list_links, sa_open_links),
    MANAGERS_ONLY(UMAD_SA_ATTR_SM_INFO_REC, sa_opa_sm_info_layout, sa_list_sm_info,
                  sa_open_managers),
    MANAGERS_ONLY(UMAD_SA_ATTR_LINEAR_FT_REC, sa_opa_lft_layout, sa_list_lft),
    TABLE(UMAD_SA_ATTR_MCAST_FT_REC, sa_opa_mft_layout, list_mft, UMAD_SM_ATTR_MCAST_FT),
    MANAGERS_ONLY(UMAD_SA_ATTR_PKEY_TABLE_REC, sa_opa_pkey_layout, sa_list_pkeys,
                  .by_switch_port = SA_PKEY_BY_PORT),
    PORT_TABLE(UMAD_SA_ATTR_VL_ARB_REC, sa_opa_arbitration_layout, UMAD_SM_ATTR_VL_ARB_TABLE),
    PORT_TABLE(SA_OPA_ATTR_BUFFER_CONTROL, sa_opa_buffer_layout, OPA_ATTR_BUFFER_CONTROL),
    TABLE(SA_OPA_ATTR_SL_TO_SC, sa_opa_end_map_layout, list_of_end_port, OPA_ATTR_SL_TO_SC),
    TABLE(SA_OPA_ATTR_SC_TO_SL, sa_opa_end_map_layout, list_of_end_port, OPA_ATTR_SC_TO_SL),
    TABLE(SA_OPA_ATTR_SC_TO_SC, sa_opa_switch_map_layout, list_sc_to_sc, OPA_ATTR_SC_TO_SC),
    PORT_TABLE(SA_OPA_ATTR_SC_TO_VLT, sa_opa_port_map_layout, OPA_ATTR_SC_TO_VLT),
    PORT_TABLE(SA_OPA_ATTR_SC_TO_VLNT, sa_opa_port_map_layout, OPA_ATTR_SC_TO_VLNT),
    MANAGERS_ONLY(UMAD_SA_ATTR_TRACE_REC, sa_opa_trace_layout, .open = trace_path,
                  .only_method = UMAD_SA_METHOD_GET_TRACE_TABLE),
    MANAGERS_ONLY(SA_OPA_ATTR_FABRIC_INFO, sa_opa_fabric_layout, .open = describe_fabric,
                  .no_table = true),
    &(const struct sa_handler){SA_OPA_ATTR_VF_INFO, &sa_opa_vf_layout, .open = open_partitions,
                               .step = list_partition},
    &sa_inform_handler,
    &(const struct sa_handler){UMAD_SA_ATTR_INFORM_INFO_REC, &sa_opa_subscription_layout,
                               .open = sa_open_subscriptions, .step = sa_list_subscription},
    NULL,
};

static const struct sa_handler ib_port_handler = {UMAD_SA_ATTR_PORT_INFO_REC, &sa_port_layout,
                                                  list_ib_port, .open = sa_open_ports};

/* What hosts ask most comes first. */
static const struct sa_handler *const ib_handlers_on_opa[] = {
    &sa_path_handler,      &sa_member_handler,
    &sa_class_handler,     &sa_node_handler,
    &ib_port_handler,      &sa_service_handler,
    &sa_inform_handler,    &sa_subscription_handler,
    &sa_multipath_handler, NULL,
};

/* Bit 26 stays clear, or Linux would ask for paths in Omni-Path's format. */
#define CAPABILITIES2                                                    \
    (UMAD_SA_CAP_MASK2_IS_QOS_SUP | UMAD_SA_CAP_MASK2_IS_MCAST_TOP_SUP | \
     SA_CAP2_SEND_ONLY_FULL_MEMBER)

const struct sa_format sa_ib_on_opa_format = {
    UMAD_BASE_VERSION, UMAD_SA_CLASS_VERSION, IB_SMP_CLASS_VERSION, false,
    CAPABILITIES2,     &sa_ib_fields,         ib_handlers_on_opa};
const struct sa_format sa_opa_format = {
    OPA_BASE_VERSION, OPA_CLASS_VERSION, OPA_CLASS_VERSION, true,
    CAPABILITIES2,    &opa_fields,       opa_handlers};
