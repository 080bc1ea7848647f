#include "sa/records/format.h"

#include "cs/alloc.h"
#include "sa/records/query.h"
#include "sa/wire/opa_wire.h"

static const struct sa_places ib_places = {
    .lid = SA_RECORD_LID,
    .port = SA_PORT_NUMBER,
    .attribute_at = SA_ATTRIBUTE_AT,
    .link_to_port = SA_LINK_TO_PORT,
    .link_to_lid = SA_LINK_TO_LID,
    .lft_block = SA_LFT_BLOCK,
    .pkey_block = SA_PKEY_BLOCK,
    .pkey_port = SA_PKEY_PORT,
    .description_at = SA_DESCRIPTION_AT,
    .node_by_port_guid = SA_NODE_BY_PORT_GUID,
    .system_guid = IB_NODE_SYSTEM_GUID,
    .node_guid = IB_NODE_GUID,
    .port_guid = IB_NODE_PORT_GUID,
    .partition_cap = IB_NODE_PARTITION_CAP,
    .device_id = IB_NODE_DEVICE_ID,
    .revision = IB_NODE_REVISION,
    .local_port = IB_NODE_LOCAL_PORT,
    .vendor_id = IB_NODE_VENDOR_ID,
    .m_key = IB_PORT_M_KEY,
    .reregister = IB_PORT_CLIENT_REREGISTER,
    .capabilities = IB_PORT_CAPABILITIES,
    .capabilities2 = IB_PORT_CAPABILITIES2,
    .sm_priority = IB_SM_PRIORITY,
    .sm_state = IB_SM_STATE,
    .port_info_size = IB_SMP_DATA_SIZE,
    .switch_info_size = SA_SWITCH_INFO_SIZE,
};

static const struct sa_places opa_places = {
    .lid = SA_OPA_LID,
    .port = SA_OPA_PORT,
    .attribute_at = SA_BLOCK_AT,
    .link_to_port = SA_OPA_LINK_TO_PORT,
    .link_to_lid = SA_OPA_LINK_TO_LID,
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
    .sm_priority = SA_OPA_SM_PRIORITY,
    .sm_state = SA_OPA_SM_STATE,
    .port_info_size = OPA_PORT_INFO_SIZE,
    .switch_info_size = OPA_SWITCH_INFO_SIZE,
};

/* In each list, what hosts ask most comes first. */
static const struct sa_kind *const ib_kinds[] = {
    &sa_path_kind,
    &sa_member_kind,
    &sa_class_kind,
    &sa_node_kind,
    &sa_port_kind,
    &sa_service_kind,
    &sa_inform_kind,
    &sa_subscription_kind,
    &sa_switch_kind,
    &sa_link_kind,
    &sa_manager_kind,
    &sa_lane_map_kind,
    &sa_lft_kind,
    &sa_mft_kind,
    &sa_arbitration_kind,
    &sa_pkey_kind,
    &sa_multipath_kind,
    &sa_alias_kind,
    NULL,
};

static const struct sa_kind *const ib_kinds_on_opa[] = {
    &sa_path_kind,        &sa_member_kind,
    &sa_class_kind,       &sa_node_kind,
    &sa_narrow_port_kind, &sa_service_kind,
    &sa_inform_kind,      &sa_subscription_kind,
    &sa_multipath_kind,   NULL,
};

static const struct sa_kind *const opa_kinds[] = {
    &sa_opa_class_kind,        &sa_opa_node_kind,
    &sa_opa_port_kind,         &sa_opa_switch_kind,
    &sa_opa_link_kind,         &sa_opa_manager_kind,
    &sa_opa_lft_kind,          &sa_opa_mft_kind,
    &sa_opa_pkey_kind,         &sa_opa_arbitration_kind,
    &sa_opa_buffer_kind,       &sa_opa_sl_to_sc_kind,
    &sa_opa_sc_to_sl_kind,     &sa_opa_sc_to_sc_kind,
    &sa_opa_sc_to_vlt_kind,    &sa_opa_sc_to_vlnt_kind,
    &sa_opa_trace_kind,        &sa_opa_fabric_kind,
    &sa_opa_partition_kind,    &sa_inform_kind,
    &sa_opa_subscription_kind, NULL,
};

static const struct {
    uint8_t family; /* by its base version */
    struct sa_format format;
} formats[] = {
    {UMAD_BASE_VERSION,
     {UMAD_BASE_VERSION, UMAD_SA_CLASS_VERSION, IB_SMP_CLASS_VERSION, false, &ib_places, ib_kinds}},
    {OPA_BASE_VERSION,
     {UMAD_BASE_VERSION, UMAD_SA_CLASS_VERSION, IB_SMP_CLASS_VERSION, false, &ib_places,
      ib_kinds_on_opa}},
    {OPA_BASE_VERSION,
     {OPA_BASE_VERSION, OPA_CLASS_VERSION, OPA_CLASS_VERSION, true, &opa_places, opa_kinds}},
};

const struct sa_format *sa_format_of(const struct ib_family *family, const uint8_t *request)
{
    for (size_t i = 0; i < CS_COUNT(formats); i++) {
        const struct sa_format *format = &formats[i].format;

        if (formats[i].family == family->base_version &&
            format->base_version == ib_get(request, IB_MAD_BASE_VERSION) &&
            format->class_version == ib_get(request, IB_MAD_CLASS_VERSION))
            return format;
    }
    return NULL;
}
