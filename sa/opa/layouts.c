/* The components of Omni-Path's own records, in the order of their bits in the mask. Where the
 * mask has no bit for a field, a reserved component spans it. */
#include "sa/opa/wire.h"
#include "sa/wire/components.h"

#define LID FIELD("LID", 32)

static const struct sa_component node_components[] = {
    LID,
    RESERVED(32),
    FIELD("BaseVersion", 8),
    FIELD("ClassVersion", 8),
    FIELD("NodeType", 8),
    FIELD("NumPorts", 8),
    RESERVED(32),
    FIELD("SystemImageGUID", 64),
    FIELD("NodeGUID", 64),
    FIELD("PortGUID", 64),
    FIELD("PartitionCap", 16),
    FIELD("DeviceID", 16),
    FIELD("Revision", 32),
    FIELD("LocalPortNum", 8),
    FIELD("VendorID", 24),
    SPECIAL("NodeDescription", 512, TEXT),
    {0},
};
const struct sa_layout sa_opa_node_layout = {SA_OPA_NODE_SIZE, node_components};

static const struct sa_component port_components[] = {
    LID, FIELD("PortNum", 8), RESERVED((3 + 216) * 8), FIELD("CapabilityMask", 32), {0},
};
const struct sa_layout sa_opa_port_layout = {SA_OPA_PORT_SIZE, port_components};

static const struct sa_component switch_components[] = {
    LID,
    RESERVED(32),
    FIELD("LinearFDBCap", 32),
    RESERVED(32),
    FIELD("MulticastFDBCap", 32),
    FIELD("LinearFDBTop", 32),
    RESERVED(0),
    FIELD("MulticastFDBTop", 32),
    FIELD("CollectiveCap", 32),
    FIELD("CollectiveTop", 32),
    {0},
};
const struct sa_layout sa_opa_switch_layout = {SA_OPA_SWITCH_SIZE, switch_components};

static const struct sa_component link_components[] = {
    LID, FIELD("FromPort", 8), FIELD("ToPort", 8), RESERVED(16), FIELD("ToLID", 32), {0},
};
const struct sa_layout sa_opa_link_layout = {SA_OPA_LINK_SIZE, link_components};

static const struct sa_component sm_info_components[] = {
    LID,
    RESERVED(32),
    FIELD("GUID", 64),
    SPECIAL("SM_Key", 64, SECRET),
    FIELD("ActCount", 32),
    FIELD("ElapsedTime", 32),
    FIELD("Priority", 4),
    FIELD("ElevatedPriority", 4),
    FIELD("InitialPriority", 4),
    FIELD("SMState", 4),
    {0},
};
const struct sa_layout sa_opa_sm_info_layout = {SA_OPA_SM_INFO_SIZE, sm_info_components};

static const struct sa_component lft_components[] = {LID, RESERVED(14), FIELD("BlockNum", 18), {0}};
const struct sa_layout sa_opa_lft_layout = {SA_BLOCK_RECORD_SIZE, lft_components};

static const struct sa_component mft_components[] = {
    LID, FIELD("Position", 2), RESERVED(9), FIELD("BlockNum", 21), {0},
};
const struct sa_layout sa_opa_mft_layout = {SA_BLOCK_RECORD_SIZE, mft_components};

static const struct sa_component pkey_components[] = {
    LID,
    FIELD("BlockNum", 16),
    FIELD("PortNum", 8),
    {0},
};
const struct sa_layout sa_opa_pkey_layout = {SA_BLOCK_RECORD_SIZE, pkey_components};

static const struct sa_component end_port_components[] = {LID, {0}};
const struct sa_layout sa_opa_end_map_layout = {SA_OPA_MAP_SIZE, end_port_components};

static const struct sa_component of_port_components[] = {LID, FIELD("PortNum", 8), {0}};
const struct sa_layout sa_opa_port_map_layout = {SA_OPA_MAP_SIZE, of_port_components};
const struct sa_layout sa_opa_buffer_layout = {SA_OPA_BUFFER_SIZE, of_port_components};

static const struct sa_component of_part_components[] = {
    LID,
    FIELD("PortNum", 8),
    FIELD("OutputPortOrSection", 8),
    {0},
};
const struct sa_layout sa_opa_switch_map_layout = {SA_OPA_MAP_SIZE, of_part_components};
const struct sa_layout sa_opa_arbitration_layout = {SA_OPA_ARBITRATION_SIZE, of_part_components};

static const struct sa_component vf_components[] = {
    FIELD("Index", 16),
    SPECIAL("P_Key", 16, PARTITION),
    RESERVED(32),
    SPECIAL("Name", 512, TEXT),
    FIELD("ServiceID", 64),
    FIELD("MGID", 128),
    RESERVED(3),
    FIELD("SL", 5),
    {0},
};
const struct sa_layout sa_opa_vf_layout = {SA_OPA_VF_SIZE, vf_components};

static const struct sa_component subscription_components[] = {
    LID,
    FIELD("Enum", 16),
    RESERVED(16),
    FIELD("GID", 128),
    FIELD("LIDRangeBegin", 32),
    FIELD("LIDRangeEnd", 32),
    FIELD("IsGeneric", 8),
    FIELD("Subscribe", 8),
    FIELD("Type", 16),
    RESERVED(16),
    FIELD("TrapNumber", 16),
    SPECIAL("QPN", 24, SECRET),
    RESERVED(3),
    FIELD("RespTimeValue", 5),
    RESERVED(8),
    FIELD("ProducerType", 24),
    {0},
};
const struct sa_layout sa_opa_subscription_layout = {SA_OPA_SUBSCRIPTION_SIZE,
                                                     subscription_components};

static const struct sa_component no_components[] = {{0}};
const struct sa_layout sa_opa_class_layout = {SA_OPA_CLASS_SIZE, no_components};
const struct sa_layout sa_opa_trace_layout = {SA_OPA_TRACE_SIZE, no_components};
const struct sa_layout sa_opa_fabric_layout = {SA_OPA_FABRIC_SIZE, no_components};
