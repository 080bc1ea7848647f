#include "sa/records/query.h"
#include "sa/wire/opa_wire.h"

enum {
    CAPABILITIES = UMAD_SA_CAP_MASK_IS_UD_MCAST_SUP | UMAD_SA_CAP_MASK_IS_MULTIPATH_SUP |
                   UMAD_SA_CAP_MASK_IS_PORTINFO_CAP_MASK_MATCH_SUP,
    CAP2_SEND_ONLY_FULL_MEMBER = 1 << 12,
    CAP2_WIDTH_2X = 1 << 13,
    CAP2_HDR = 1 << 15,
    CAP2_NDR = 1 << 17,
    CAPABILITIES2 =
        UMAD_SA_CAP_MASK2_IS_QOS_SUP | UMAD_SA_CAP_MASK2_IS_MCAST_TOP_SUP |
        UMAD_SA_CAP_MASK2_IS_ADDITIONAL_GUID_SUP | UMAD_SA_CAP_MASK2_IS_FULL_PORTINFO_REC_SUP |
        UMAD_SA_CAP_MASK2_IS_EXT_SPEEDS_SUP | UMAD_SA_CAP_MASK2_IS_PORT_INFO_CAPMASK2_MATCH_SUP |
        CAP2_SEND_ONLY_FULL_MEMBER | CAP2_WIDTH_2X | CAP2_HDR | CAP2_NDR,
    /* Bit 26 stays clear, or Linux would ask for paths in Omni-Path's format. */
    OPA_CAPABILITIES2 = UMAD_SA_CAP_MASK2_IS_QOS_SUP | UMAD_SA_CAP_MASK2_IS_MCAST_TOP_SUP |
                        CAP2_SEND_ONLY_FULL_MEMBER,
    RESPONSE_TIME = 16, /* 268 ms */
};

/* The fields that are used lie alike in both formats. */
static uint16_t describe(struct sa_query *query)
{
    uint8_t record[SA_OPA_CLASS_SIZE] = {0};
    bool on_opa = query->view->family->base_version == OPA_BASE_VERSION;

    ib_put(record, IB_CLASS_BASE_VERSION, query->format->base_version);
    ib_put(record, IB_CLASS_VERSION, query->format->class_version);
    ib_put(record, IB_CLASS_CAPABILITIES, CAPABILITIES);
    ib_put(record, IB_CLASS_CAPABILITIES2, on_opa ? OPA_CAPABILITIES2 : CAPABILITIES2);
    ib_put(record, IB_CLASS_RESP_TIME, RESPONSE_TIME);
    ib_put(record, SA_CLASS_REDIRECT_QP, SA_QP);
    ib_put(record, SA_CLASS_REDIRECT_QKEY, UMAD_QKEY);
    ib_put(record, SA_CLASS_TRAP_QKEY, UMAD_QKEY);
    sa_emit(query, record);
    return UMAD_STATUS_SUCCESS;
}

const struct sa_kind sa_class_kind = {UMAD_ATTR_CLASS_PORT_INFO, &sa_class_layout, .open = describe,
                                      .no_table = true};
const struct sa_kind sa_opa_class_kind = {UMAD_ATTR_CLASS_PORT_INFO, &sa_opa_class_layout,
                                          .open = describe, .no_table = true};
