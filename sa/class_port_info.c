#include "sa/query.h"

/* Only what works is advertised: the rates that paths can carry. */
enum {
    CAP2_WIDTH_2X = 1 << 13,
    CAP2_HDR = 1 << 15,
    CAP2_NDR = 1 << 17,
    CAPABILITIES2 = UMAD_SA_CAP_MASK2_IS_EXT_SPEEDS_SUP | CAP2_WIDTH_2X | CAP2_HDR | CAP2_NDR,
    RESPONSE_TIME = 16, /* 268 ms */
};

uint16_t sa_class_port_info(const struct sa_query *query, uint8_t *record)
{
    (void)query;
    ib_put(record, IB_CLASS_BASE_VERSION, UMAD_BASE_VERSION);
    ib_put(record, IB_CLASS_VERSION, UMAD_SA_CLASS_VERSION);
    ib_put(record, IB_CLASS_CAPABILITIES2, CAPABILITIES2);
    ib_put(record, IB_CLASS_RESP_TIME, RESPONSE_TIME);
    return UMAD_STATUS_SUCCESS;
}
