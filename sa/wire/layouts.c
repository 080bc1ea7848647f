/* The components of each record, in the order of their bits in the mask. */
#include "sa/wire/components.h"

static const struct sa_component node_components[] = {
    FIELD("LID", 16),
    RESERVED(16),
    FIELD("BaseVersion", 8),
    FIELD("ClassVersion", 8),
    FIELD("NodeType", 8),
    FIELD("NumPorts", 8),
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
const struct sa_layout sa_node_layout = {SA_NODE_SIZE, node_components};

static const struct sa_component port_components[] = {
    FIELD("EndportLID", 16),
    FIELD("PortNum", 8),
    SPECIAL("Options", 8, RESERVED),
    SPECIAL("M_Key", 64, SECRET),
    FIELD("GIDPrefix", 64),
    FIELD("LID", 16),
    FIELD("MasterSMLID", 16),
    FIELD("CapabilityMask", 32),
    FIELD("DiagCode", 16),
    FIELD("M_KeyLeasePeriod", 16),
    FIELD("LocalPortNum", 8),
    FIELD("LinkWidthEnabled", 8),
    FIELD("LinkWidthSupported", 8),
    FIELD("LinkWidthActive", 8),
    FIELD("LinkSpeedSupported", 4),
    FIELD("PortState", 4),
    FIELD("PortPhysicalState", 4),
    FIELD("LinkDownDefaultState", 4),
    FIELD("M_KeyProtectBits", 2),
    RESERVED(3),
    FIELD("LMC", 3),
    FIELD("LinkSpeedActive", 4),
    FIELD("LinkSpeedEnabled", 4),
    FIELD("NeighborMTU", 4),
    FIELD("MasterSMSL", 4),
    FIELD("VLCap", 4),
    FIELD("InitType", 4),
    FIELD("VLHighLimit", 8),
    FIELD("VLArbitrationHighCap", 8),
    FIELD("VLArbitrationLowCap", 8),
    FIELD("InitTypeReply", 4),
    FIELD("MTUCap", 4),
    FIELD("VLStallCount", 3),
    FIELD("HOQLife", 5),
    FIELD("OperationalVLs", 4),
    FIELD("PartitionEnforcementInbound", 1),
    FIELD("PartitionEnforcementOutbound", 1),
    FIELD("FilterRawInbound", 1),
    FIELD("FilterRawOutbound", 1),
    FIELD("M_KeyViolations", 16),
    FIELD("P_KeyViolations", 16),
    FIELD("Q_KeyViolations", 16),
    FIELD("GUIDCap", 8),
    FIELD("ClientReregister", 1),
    RESERVED(2),
    FIELD("SubnetTimeOut", 5),
    RESERVED(3),
    FIELD("RespTimeValue", 5),
    FIELD("LocalPhyErrors", 4),
    FIELD("OverrunErrors", 4),
    FIELD("MaxCreditHint", 16),
    RESERVED(8),
    FIELD("LinkRoundTripLatency", 24),
    FIELD("CapabilityMask2", 16),
    FIELD("LinkSpeedExtActive", 4),
    FIELD("LinkSpeedExtSupported", 4),
    RESERVED(3),
    FIELD("LinkSpeedExtEnabled", 5),
    {0},
};
const struct sa_layout sa_port_layout = {SA_PORT_SIZE, port_components};

static const struct sa_component switch_components[] = {
    FIELD("LID", 16),
    RESERVED(16),
    FIELD("LinearFDBCap", 16),
    FIELD("RandomFDBCap", 16),
    FIELD("MulticastFDBCap", 16),
    FIELD("LinearFDBTop", 16),
    FIELD("DefaultPort", 8),
    FIELD("DefaultMulticastPrimaryPort", 8),
    FIELD("DefaultMulticastNotPrimaryPort", 8),
    FIELD("LifeTimeValue", 5),
    FIELD("PortStateChange", 1),
    FIELD("OptimizedSLtoVLMappingProgramming", 2),
    FIELD("LIDsPerPort", 16),
    FIELD("PartitionEnforcementCap", 16),
    FIELD("InboundEnforcementCap", 1),
    FIELD("OutboundEnforcementCap", 1),
    FIELD("FilterRawInboundCap", 1),
    FIELD("FilterRawOutboundCap", 1),
    FIELD("EnhancedPort0", 1),
    RESERVED(11),
    FIELD("MulticastFDBTop", 16),
    {0},
};
const struct sa_layout sa_switch_layout = {SA_SWITCH_SIZE, switch_components};

static const struct sa_component link_components[] = {
    FIELD("FromLID", 16), FIELD("FromPort", 8), FIELD("ToPort", 8), FIELD("ToLID", 16), {0},
};
const struct sa_layout sa_link_layout = {SA_LINK_SIZE, link_components};

static const struct sa_component sm_info_components[] = {
    FIELD("LID", 16),      RESERVED(16),         FIELD("GUID", 64),   SPECIAL("SM_Key", 64, SECRET),
    FIELD("ActCount", 32), FIELD("Priority", 4), FIELD("SMState", 4), {0},
};
const struct sa_layout sa_sm_info_layout = {SA_SM_INFO_SIZE, sm_info_components};

static const struct sa_component sl2vl_components[] = {
    FIELD("LID", 16), FIELD("InputPortNum", 8), FIELD("OutputPortNum", 8),
    RESERVED(32),     ARRAY("SLtoVL", 4, 16),   {0},
};
const struct sa_layout sa_sl2vl_layout = {SA_SL2VL_SIZE, sl2vl_components};

static const struct sa_component arbitration_components[] = {
    FIELD("LID", 16), FIELD("OutputPortNum", 8),        FIELD("BlockNum", 8),
    RESERVED(32),     FIELD("VLArbitrationTable", 512), {0},
};
const struct sa_layout sa_arbitration_layout = {SA_BLOCK_RECORD_SIZE, arbitration_components};

static const struct sa_component lft_components[] = {
    FIELD("LID", 16), FIELD("BlockNum", 16), RESERVED(32), FIELD("LinearForwardingTable", 512), {0},
};
const struct sa_layout sa_lft_layout = {SA_BLOCK_RECORD_SIZE, lft_components};

static const struct sa_component mft_components[] = {
    FIELD("LID", 16),
    FIELD("Position", 4),
    RESERVED(3),
    FIELD("BlockNum", 9),
    RESERVED(32),
    FIELD("MulticastForwardingTable", 512),
    {0},
};
const struct sa_layout sa_mft_layout = {SA_BLOCK_RECORD_SIZE, mft_components};

static const struct sa_component pkey_components[] = {
    FIELD("LID", 16), FIELD("BlockNum", 16),    FIELD("PortNum", 8),
    RESERVED(24),     FIELD("P_KeyTable", 512), {0},
};
const struct sa_layout sa_pkey_layout = {SA_BLOCK_RECORD_SIZE, pkey_components};

static const struct sa_component alias_components[] = {
    FIELD("LID", 16), FIELD("BlockNum", 8), RESERVED(8), RESERVED(32), ARRAY("GUID", 64, 8), {0},
};
const struct sa_layout sa_alias_layout = {SA_BLOCK_RECORD_SIZE, alias_components};

static const struct sa_component member_components[] = {
    FIELD("MGID", 128),
    SPECIAL("PortGID", 128, SECRET),
    FIELD("Q_Key", 32),
    FIELD("MLID", 16),
    SPECIAL("MTUSelector", 2, SELECTOR),
    SPECIAL("MTU", 6, ORDERED),
    FIELD("TClass", 8),
    SPECIAL("P_Key", 16, PARTITION),
    SPECIAL("RateSelector", 2, SELECTOR),
    SPECIAL("Rate", 6, RATE),
    SPECIAL("PacketLifeTimeSelector", 2, SELECTOR),
    SPECIAL("PacketLifeTime", 6, ORDERED),
    FIELD("SL", 4),
    FIELD("FlowLabel", 20),
    FIELD("HopLimit", 8),
    FIELD("Scope", 4),
    SPECIAL("JoinState", 4, SECRET),
    SPECIAL("ProxyJoin", 1, SECRET),
    {0},
};
const struct sa_layout sa_member_layout = {SA_MEMBER_SIZE, member_components};

static const struct sa_component service_components[] = {
    FIELD("ServiceID", 64),
    FIELD("ServiceGID", 128),
    SPECIAL("ServiceP_Key", 16, PARTITION),
    RESERVED(16),
    FIELD("ServiceLease", 32),
    SPECIAL("ServiceKey", 128, SECRET),
    SPECIAL("ServiceName", 512, TEXT),
    ARRAY("ServiceData8", 8, 16),
    ARRAY("ServiceData16", 16, 8),
    ARRAY("ServiceData32", 32, 4),
    ARRAY("ServiceData64", 64, 2),
    {0},
};
const struct sa_layout sa_service_layout = {SA_SERVICE_SIZE, service_components};

static const struct sa_component subscription_components[] = {
    FIELD("SubscriberGID", 128),
    FIELD("Enum", 16),
    RESERVED(48),
    FIELD("GID", 128),
    FIELD("LIDRangeBegin", 16),
    FIELD("LIDRangeEnd", 16),
    RESERVED(16),
    FIELD("IsGeneric", 8),
    FIELD("Subscribe", 8),
    FIELD("Type", 16),
    FIELD("TrapNumber", 16),
    SPECIAL("QPN", 24, SECRET),
    RESERVED(3),
    FIELD("RespTimeValue", 5),
    RESERVED(8),
    FIELD("ProducerType", 24),
    {0},
};
const struct sa_layout sa_subscription_layout = {SA_SUBSCRIPTION_SIZE, subscription_components};

/* The rest are built, not matched. Their tables tell only how long a request must be. */
static const struct sa_component path_components[] = {
    SPECIAL("ServiceID8MSB", 8, RESERVED),
    SPECIAL("ServiceID56LSB", 56, RESERVED),
    SPECIAL("DGID", 128, RESERVED),
    SPECIAL("SGID", 128, RESERVED),
    SPECIAL("DLID", 16, RESERVED),
    SPECIAL("SLID", 16, RESERVED),
    SPECIAL("RawTraffic", 1, RESERVED),
    RESERVED(3),
    SPECIAL("FlowLabel", 20, RESERVED),
    SPECIAL("HopLimit", 8, RESERVED),
    SPECIAL("TClass", 8, RESERVED),
    SPECIAL("Reversible", 1, RESERVED),
    SPECIAL("NumbPath", 7, RESERVED),
    SPECIAL("P_Key", 16, RESERVED),
    SPECIAL("QoSClass", 12, RESERVED),
    SPECIAL("SL", 4, RESERVED),
    SPECIAL("MTUSelector", 2, RESERVED),
    SPECIAL("MTU", 6, RESERVED),
    SPECIAL("RateSelector", 2, RESERVED),
    SPECIAL("Rate", 6, RESERVED),
    SPECIAL("PacketLifeTimeSelector", 2, RESERVED),
    SPECIAL("PacketLifeTime", 6, RESERVED),
    {0},
};
const struct sa_layout sa_path_layout = {IB_PATH_RECORD_SIZE, path_components};

static const struct sa_component inform_components[] = {RESERVED(SA_INFORM_USED_SIZE * 8), {0}};
const struct sa_layout sa_inform_layout = {SA_INFORM_SIZE, inform_components};

static const struct sa_component no_components[] = {{0}};
const struct sa_layout sa_class_layout = {IB_CLASS_PORT_INFO_SIZE, no_components};
const struct sa_layout sa_multipath_layout = {IB_PATH_RECORD_SIZE, no_components};
