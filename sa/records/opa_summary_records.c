/* Omni-Path's records that are about no one port: FabricInfo, and VFInfo for each partition. */
#include "cs/alloc.h"
#include "fabric/blocks.h"
#include "sa/records/query.h"
#include "sa/wire/opa_wire.h"

#include <string.h>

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
    fabric_port_id peer = fabric->ports[port].peer;
    bool is_trunk = fabric_on_switch(fabric, port) && fabric_on_switch(fabric, peer);
    uint64_t chassis = fabric_node_of(fabric, port)->info.system_guid;

    if (fabric_link_state(fabric, port) != FABRIC_ACTIVE || fabric->ports[port].unrouted) {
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
        count(record, fabric_is_switch(&fabric->nodes[id]) ? SA_COUNT_SWITCHES : SA_COUNT_HOSTS);
    FABRIC_EACH_PORT(port, fabric) {
        if (fabric->ports[port].peer != FABRIC_NONE && port < fabric->ports[port].peer)
            count_link(fabric, port, record);
    }
    query->cost += fabric->port_count;
    sa_emit(query, record);
    return UMAD_STATUS_SUCCESS;
}

const struct sa_kind sa_opa_fabric_kind = {SA_OPA_ATTR_FABRIC_INFO, &sa_opa_fabric_layout,
                                           .open = describe_fabric, .no_table = true,
                                           .managers_only = true};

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

static void offer_partition(struct sa_query *query, uint64_t index)
{
    const struct config *config = query->view->config;
    size_t count = policy_partition_count(config->policy);
    /* Programs take the first that matches, and the default partition is the config's last. */
    const struct policy_partition *partition =
        policy_partition_at(config->policy, (index + count - 1) % count);
    uint16_t pkey = sa_pkey_of(query->view, partition);
    uint16_t held = sa_key_held(query->view, query->asker, pkey);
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
    sa_offer(query, record);
}

static uint16_t open_partitions(struct sa_query *query)
{
    query->end = policy_partition_count(query->view->config->policy);
    return UMAD_STATUS_SUCCESS;
}

const struct sa_kind sa_opa_partition_kind = {SA_OPA_ATTR_VF_INFO, &sa_opa_vf_layout,
                                              .open = open_partitions, .step = offer_partition};
