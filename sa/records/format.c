/* InfiniBand's format of the SA, its ClassPortInfo, and the choice of a request's format. */
#include "sa/records/query.h"

enum {
    CAPABILITIES = UMAD_SA_CAP_MASK_IS_UD_MCAST_SUP | UMAD_SA_CAP_MASK_IS_MULTIPATH_SUP |
                   UMAD_SA_CAP_MASK_IS_PORTINFO_CAP_MASK_MATCH_SUP,
    CAP2_WIDTH_2X = 1 << 13,
    CAP2_HDR = 1 << 15,
    CAP2_NDR = 1 << 17,
    CAPABILITIES2 =
        UMAD_SA_CAP_MASK2_IS_QOS_SUP | UMAD_SA_CAP_MASK2_IS_MCAST_TOP_SUP |
        UMAD_SA_CAP_MASK2_IS_ADDITIONAL_GUID_SUP | UMAD_SA_CAP_MASK2_IS_FULL_PORTINFO_REC_SUP |
        UMAD_SA_CAP_MASK2_IS_EXT_SPEEDS_SUP | UMAD_SA_CAP_MASK2_IS_PORT_INFO_CAPMASK2_MATCH_SUP |
        SA_CAP2_SEND_ONLY_FULL_MEMBER | CAP2_WIDTH_2X | CAP2_HDR | CAP2_NDR,
    RESPONSE_TIME = 16, /* 268 ms */
};

/* The fields that are used lie alike in both formats. */
uint16_t sa_describe_class(struct sa_query *query)
{
    uint8_t record[SA_OPA_CLASS_SIZE] = {0};

    ib_put(record, IB_CLASS_BASE_VERSION, query->format->base_version);
    ib_put(record, IB_CLASS_VERSION, query->format->class_version);
    ib_put(record, IB_CLASS_CAPABILITIES, CAPABILITIES);
    ib_put(record, IB_CLASS_CAPABILITIES2, query->format->capabilities2);
    ib_put(record, IB_CLASS_RESP_TIME, RESPONSE_TIME);
    ib_put(record, SA_CLASS_REDIRECT_QP, SA_QP);
    ib_put(record, SA_CLASS_REDIRECT_QKEY, UMAD_QKEY);
    ib_put(record, SA_CLASS_TRAP_QKEY, UMAD_QKEY);
    sa_add_record(query, record);
    return UMAD_STATUS_SUCCESS;
}

const struct sa_handler sa_class_handler = {UMAD_ATTR_CLASS_PORT_INFO, &sa_class_layout,
                                            .open = sa_describe_class, .no_table = true};

const struct sa_fields sa_ib_fields = {
    .lid = SA_RECORD_LID,
    .port = SA_PORT_NUMBER,
    .attribute_at = SA_ATTRIBUTE_AT,
    .link_to_port = SA_LINK_TO_PORT,
    .link_to_lid = SA_LINK_TO_LID,
    .link_by_to_lid = SA_LINK_BY_TO_LID,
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

/* What hosts ask most comes first. */
static const struct sa_handler *const ib_handlers[] = {
    &sa_path_handler,
    &sa_member_handler,
    &sa_class_handler,
    &sa_node_handler,
    &(const struct sa_handler){UMAD_SA_ATTR_PORT_INFO_REC, &sa_port_layout, sa_list_ports,
                               .open = sa_open_ports},
    &sa_service_handler,
    &sa_inform_handler,
    &sa_subscription_handler,
    &(const struct sa_handler){UMAD_SA_ATTR_SWITCH_INFO_REC, &sa_switch_layout,
                               .list_port = sa_list_switch},
    &(const struct sa_handler){UMAD_SA_ATTR_LINK_REC, &sa_link_layout, sa_list_links,
                               .open = sa_open_links},
    &(const struct sa_handler){UMAD_SA_ATTR_SM_INFO_REC, &sa_sm_info_layout, sa_list_sm_info,
                               .open = sa_open_managers},
    &(const struct sa_handler){UMAD_SA_ATTR_SLVL_REC, &sa_sl2vl_layout, sa_list_sl2vl,
                               .by_switch_port = SA_SL2VL_BY_PORTS},
    &(const struct sa_handler){UMAD_SA_ATTR_LINEAR_FT_REC, &sa_lft_layout,
                               .list_port = sa_list_lft},
    &(const struct sa_handler){UMAD_SA_ATTR_MCAST_FT_REC, &sa_mft_layout, .list_port = sa_list_mft},
    &(const struct sa_handler){UMAD_SA_ATTR_VL_ARB_REC, &sa_arbitration_layout, sa_list_arbitration,
                               .by_switch_port = SA_ARBITRATION_BY_PORT},
    &(const struct sa_handler){UMAD_SA_ATTR_PKEY_TABLE_REC, &sa_pkey_layout, sa_list_pkeys,
                               .by_switch_port = SA_PKEY_BY_PORT, .managers_only = true},
    &sa_multipath_handler,
    &sa_alias_handler,
    NULL,
};

static const struct sa_format ib_format = {
    UMAD_BASE_VERSION, UMAD_SA_CLASS_VERSION, IB_SMP_CLASS_VERSION, false,
    CAPABILITIES2,     &sa_ib_fields,         ib_handlers};

static bool is_in(const struct sa_format *format, const uint8_t *request)
{
    return format->base_version == ib_get(request, IB_MAD_BASE_VERSION) &&
           format->class_version == ib_get(request, IB_MAD_CLASS_VERSION);
}

const struct sa_format *sa_format_of(const struct ib_family *family, const uint8_t *request)
{
    if (family->base_version != sa_opa_format.base_version)
        return is_in(&ib_format, request) ? &ib_format : NULL;
    if (is_in(&sa_ib_on_opa_format, request))
        return &sa_ib_on_opa_format;
    return is_in(&sa_opa_format, request) ? &sa_opa_format : NULL;
}
