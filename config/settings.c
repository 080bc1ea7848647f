#include "config/settings.h"

#include "cs/alloc.h"

#define AT(field) offsetof(struct config, field)
#define NO_NAMES "auto"
#define HOUR (3600 * CS_SECOND)

/* Exponents of 4.096 us x 2^n. Below a millisecond, switches discard good traffic and hosts'
 * timers wrap. */
enum {
    SHORTEST_TIMER = 8,
    LONGEST_TIMER = 24,
    LONGEST_PACKET_LIFE = 31,
};

/* The hash follows this order: add a setting among those of its section, but move none. */
const struct config_setting config_settings[] = {
    {"", "Port", CONFIG_PORT, AT(port), "auto", {0}},
    {"", "Priority", CONFIG_NUMBER, AT(priority), "0", {0, 15}},
    {"", "LogLevel", CONFIG_LOG_LEVEL, AT(log_level), "info", {0}},
    {"", "SweepInterval", CONFIG_DURATION, AT(sweep_interval), "10s", {100 * CS_MS, 24 * HOUR}},
    {"", "NodeNameMap", CONFIG_FILE, AT(node_name_map), CONFIG_NO_FILE, {0}},

    {"Subnet", "Prefix", CONFIG_PREFIX, AT(prefix), "0xfe80000000000000", {0}},
    {"Subnet", "Lmc", CONFIG_NUMBER, AT(lmc), "0", {0, 7}},
    {"Subnet",
     "SubnetTimeout",
     CONFIG_TIMER,
     AT(subnet_timeout),
     "1.07s",
     {SHORTEST_TIMER, LONGEST_TIMER}},
    {"Subnet", "FixedLids", CONFIG_FIXED_LIDS, AT(fixed_lids), "none", {0}},

    {"Links", "MaxMtu", CONFIG_MTU, AT(max_mtu), "10240", {0}},
    {"Links", "MaxVLs", CONFIG_VLS, AT(max_vls), "15", {0}},
    {"Links",
     "SwitchLifetime",
     CONFIG_LIFETIME,
     AT(switch_lifetime),
     "1.07s",
     {SHORTEST_TIMER, CONFIG_INFINITE_LIFETIME}},
    {"Links",
     "HoqLife",
     CONFIG_LIFETIME,
     AT(hoq_life),
     "1.07s",
     {SHORTEST_TIMER, CONFIG_INFINITE_LIFETIME}},
    {"Links",
     "HostHoqLife",
     CONFIG_LIFETIME,
     AT(host_hoq_life),
     "268ms",
     {SHORTEST_TIMER, CONFIG_INFINITE_LIFETIME}},
    {"Links", "VLStallCount", CONFIG_NUMBER, AT(vl_stall_count), "7", {1, 7}},
    {"Links", "FlapLimit", CONFIG_NUMBER, AT(flap_limit), "5", {0, 1000}},
    {"Links", "FlapWindow", CONFIG_DURATION, AT(flap_window), "5min", {CS_SECOND, 24 * HOUR}},

    {"Routing", "Lanes", CONFIG_NUMBER, AT(lanes), "1", {1, CONFIG_MOST_LANES}},
    {"Routing", "Roots", CONFIG_NODES, AT(roots), NO_NAMES, {0}},
    {"Routing", "HostOrder", CONFIG_NODES_IN_ORDER, AT(host_order), NO_NAMES, {0}},
    {"Routing", "RebalanceRate", CONFIG_NUMBER, AT(rebalance_rate), "64", {0, 1000000}},

    {"Requests",
     "MinRespTimeout",
     CONFIG_DURATION,
     AT(min_resp_timeout),
     "35ms",
     {0, 10 * CS_SECOND}},
    {"Requests",
     "RespTimeout",
     CONFIG_DURATION,
     AT(resp_timeout),
     "250ms",
     {CS_MS, 10 * CS_SECOND}},
    {"Requests", "MaxAttempts", CONFIG_NUMBER, AT(max_attempts), "3", {1, 100}},
    {"Requests", "MaxParallel", CONFIG_NUMBER, AT(max_parallel), "32", {1, 256}},
    {"Requests", "MaxPerNode", CONFIG_NUMBER, AT(max_per_node), "2", {1, 16}},

    {"SA", "MaxGroups", CONFIG_NUMBER, AT(max_groups), "512", {1, 1 << 16}},
    {"SA", "MaxServices", CONFIG_NUMBER, AT(max_services), "256", {0, 1 << 16}},
    {"SA", "MaxSubscriptions", CONFIG_NUMBER, AT(max_subscriptions), "64", {0, 1024}},
    {"SA", "MaxReplyMiB", CONFIG_NUMBER, AT(max_reply_mib), "64", {1, 64}},

    {"Failover", "Timeout", CONFIG_DURATION, AT(failover_timeout), "2s", {500 * CS_MS, HOUR}},
    {"Failover", "ElevatedPriority", CONFIG_NUMBER, AT(elevated_priority), "0", {0, 15}},
    {"Failover", "OnMismatch", CONFIG_MISMATCH, AT(on_mismatch), "take-over", {0}},

    {"Security", "KeyFile", CONFIG_FILE, AT(key_file), CONFIG_NO_FILE, {0}},
    {"Security", "MKey", CONFIG_M_KEY, AT(m_key), "off", {0}},
    {"Security", "MKeyProtection", CONFIG_NUMBER, AT(m_key_protection), "1", {0, 3}},
    {"Security", "MKeyLease", CONFIG_DURATION, AT(m_key_lease), "1min", {0, 18 * HOUR}},
    {"Security", "AllowedManagers", CONFIG_MANAGERS, AT(allowed_managers), "any", {0}},
    {"Security", "CheckSources", CONFIG_FLAG, AT(check_sources), "true", {0}},
    {"Security", "SpoofedGuids", CONFIG_SPOOFING, AT(spoofed_guids), "quarantine", {0}},

    {"Cabling", "Plan", CONFIG_FILE, AT(cabling_file), CONFIG_NO_FILE, {0}},
    {"Cabling", "Enforce", CONFIG_FLAG, AT(enforce_cabling), "false", {0}},

    {"Health", "Interval", CONFIG_DURATION, AT(health_interval), "30s", {0, 24 * HOUR}},
    {"Health", "Rate", CONFIG_NUMBER, AT(health_rate), "2000", {1, 100000}},

    {"Http", "Listen", CONFIG_ADDRESS, AT(http_listen), "off", {0}},
    {"Http", "Names", CONFIG_NAMES, AT(http_names), NO_NAMES, {0}},
};

#define FIELD(name, kind, field, initial, limit)                                            \
    {                                                                                       \
        "", name, kind, offsetof(struct policy_item, field), initial, .range.most = (limit) \
    }
#define REQUIRED(name, kind, field, most) FIELD(name, kind, field, NULL, most)
#define OPTIONAL(name, kind, field, most) FIELD(name, kind, field, "", most)

/* The stored policy follows the order of these tables, so it too must stay. */
static const struct config_setting group_fields[] = {
    REQUIRED("Name", CONFIG_LABEL, name, 0),
    OPTIONAL("Guid", CONFIG_GUIDS, group.guids, 0),
    OPTIONAL("Description", CONFIG_PATTERNS, group.descriptions, 0),
    OPTIONAL("NodeType", CONFIG_NODE_TYPES, group.types, 0),
    OPTIONAL("Include", CONFIG_NAMES, group.included, 0),
    OPTIONAL("PortGuid", CONFIG_GUID_RANGES, group.port_guids, 0),
    OPTIONAL("SystemGuid", CONFIG_GUIDS, group.system_guids, 0),
    OPTIONAL("PortNumber", CONFIG_NUMBER_RANGES, group.port_numbers, UINT8_MAX),
    OPTIONAL("Except", CONFIG_NAMES, group.excepted, 0),
};

static const struct config_setting partition_fields[] = {
    REQUIRED("Name", CONFIG_LABEL, name, 0),
    REQUIRED("PKey", CONFIG_PKEY, partition.pkey, 0),
    OPTIONAL("Full", CONFIG_NAMES, partition.full, 0),
    OPTIONAL("Limited", CONFIG_NAMES, partition.limited, 0),
    OPTIONAL("IndexZero", CONFIG_NAMES, partition.index_zero, 0),
    OPTIONAL("Enforce", CONFIG_FLAG, partition.enforce, 0),
    OPTIONAL("IPoIB", CONFIG_FLAG, partition.ipoib, 0),
    OPTIONAL("Mtu", CONFIG_MTU, partition.mtu, 0),
    OPTIONAL("Rate", CONFIG_RATE, partition.rate, 0),
    OPTIONAL("QKey", CONFIG_HEX, partition.qkey, UINT32_MAX),
    OPTIONAL("Both", CONFIG_NAMES, partition.both, 0),
    OPTIONAL("SL", CONFIG_NUMBER, partition.sl, POLICY_SLS - 1),
};

static const struct config_setting class_fields[] = {
    REQUIRED("Name", CONFIG_LABEL, name, 0),
    REQUIRED("SL", CONFIG_NUMBER, class.sl, POLICY_SLS - 1),
    OPTIONAL("Share", CONFIG_SHARE, class.share, 0),
    OPTIONAL("Partition", CONFIG_NAMES, class.partitions, 0),
    OPTIONAL("ServiceId", CONFIG_ID_RANGES, class.service_ids, 0),
    OPTIONAL("Mgid", CONFIG_MGID_PREFIXES, class.mgids, 0),
    OPTIONAL("OtherSLs", CONFIG_NUMBER_RANGES, class.other_sls, POLICY_SLS - 1),
};

static const struct config_setting rule_fields[] = {
    REQUIRED("Name", CONFIG_LABEL, name, 0),
    OPTIONAL("From", CONFIG_NAMES, rule.from, 0),
    OPTIONAL("To", CONFIG_NAMES, rule.to, 0),
    OPTIONAL("ServiceId", CONFIG_ID_RANGES, rule.service_ids, 0),
    OPTIONAL("PKey", CONFIG_PKEY_RANGES, rule.pkeys, 0),
    OPTIONAL("QosClass", CONFIG_NUMBER_RANGES, rule.qos_classes, POLICY_MOST_QOS_CLASS),
    OPTIONAL("SL", CONFIG_NUMBER, rule.terms.sl, POLICY_SLS - 1),
    OPTIONAL("UsePKey", CONFIG_PKEY_RANGES_IN_ORDER, rule.used_pkeys, 0),
    OPTIONAL("MaxMtu", CONFIG_MTU, rule.terms.max_mtu, 0),
    OPTIONAL("MaxRate", CONFIG_RATE, rule.terms.max_rate, 0),
    OPTIONAL("PacketLife", CONFIG_TIMER, rule.terms.lifetime, LONGEST_PACKET_LIFE),
};

static const struct config_setting multicast_fields[] = {
    REQUIRED("Name", CONFIG_LABEL, name, 0),
    OPTIONAL("PKey", CONFIG_PKEY, multicast.pkey, 0),
    OPTIONAL("Mgid", CONFIG_MGIDS, multicast.mgids, 0),
    OPTIONAL("Mtu", CONFIG_MTU, multicast.mtu, 0),
    OPTIONAL("Rate", CONFIG_RATE, multicast.rate, 0),
    OPTIONAL("QKey", CONFIG_HEX, multicast.qkey, UINT32_MAX),
    OPTIONAL("SL", CONFIG_NUMBER, multicast.given_sl, POLICY_SLS - 1),
    OPTIONAL("TClass", CONFIG_NUMBER, multicast.traffic_class, UINT8_MAX),
    OPTIONAL("FlowLabel", CONFIG_NUMBER, multicast.flow_label, POLICY_MOST_FLOW_LABEL),
};

const struct config_item_form config_item_forms[] = {
    [POLICY_GROUP] = {"Groups", "Group", group_fields, CS_COUNT(group_fields), POLICY_MOST_GROUPS},
    [POLICY_PARTITION] = {"Partitions", "Partition", partition_fields, CS_COUNT(partition_fields),
                          POLICY_MOST_PARTITIONS},
    [POLICY_CLASS] = {"QoS", "Class", class_fields, CS_COUNT(class_fields), POLICY_SLS},
    [POLICY_PATH_RULE] = {"PathRules", "Rule", rule_fields, CS_COUNT(rule_fields),
                          POLICY_MOST_PATH_RULES},
    [POLICY_MULTICAST_GROUP] = {"MulticastGroups", "MulticastGroup", multicast_fields,
                                CS_COUNT(multicast_fields), POLICY_MOST_MULTICAST_GROUPS},
};
