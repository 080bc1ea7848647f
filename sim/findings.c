#include "sim/findings.h"

const char *sim_rule_name(enum sim_rule rule)
{
    static const char *const names[SIM_RULE_COUNT] = {
        [SIM_RULE_BAD_WRITE] = "bad-write",
        [SIM_RULE_DUPLICATE_TID] = "duplicate-tid",
        [SIM_RULE_NO_TIMEOUT] = "no-timeout",
        [SIM_RULE_RESPONSE_TIMEOUT] = "response-timeout",
        [SIM_RULE_RMPP_FRAMING] = "rmpp-framing",
        [SIM_RULE_REPLY_ADDRESS] = "reply-address",
        [SIM_RULE_DIRECTED_HEADER] = "directed-header",
        [SIM_RULE_HOST_TRANSIT] = "host-transit",
        [SIM_RULE_SMP_HEADER] = "smp-header",
        [SIM_RULE_UNSUPPORTED_SET] = "unsupported-set",
        [SIM_RULE_BEYOND_CAPACITY] = "beyond-capacity",
        [SIM_RULE_OTHER_PORT] = "other-port",
        [SIM_RULE_PORT_STATE] = "port-state",
        [SIM_RULE_PEER_NOT_ARMED] = "peer-not-armed",
        [SIM_RULE_PHYSICAL_STATE] = "physical-state",
        [SIM_RULE_MTU] = "mtu",
        [SIM_RULE_VLS] = "vls",
        [SIM_RULE_LIVE_VL_CHANGE] = "live-vl-change",
        [SIM_RULE_WIDTH_OR_SPEED] = "width-or-speed",
        [SIM_RULE_INVALID_LID] = "invalid-lid",
        [SIM_RULE_UNALIGNED_LID] = "unaligned-lid",
        [SIM_RULE_LINK_MISMATCH] = "link-mismatch",
        [SIM_RULE_ZERO_LIFETIME] = "zero-lifetime",
        [SIM_RULE_EARLY_ENFORCEMENT] = "early-enforcement",
        [SIM_RULE_NO_SUCH_EXIT] = "no-such-exit",
        [SIM_RULE_WRONG_REPRESS] = "wrong-repress",
        [SIM_RULE_ROUTE_BROKEN] = "route-broken",
        [SIM_RULE_ROUTE_LOOPED] = "route-looped",
        [SIM_RULE_MULTICAST_LOOPED] = "multicast-looped",
        [SIM_RULE_CREDIT_LOOPED] = "credit-looped",
        [SIM_RULE_SMP_PKEY] = "smp-pkey",
        [SIM_RULE_MODIFIER] = "modifier",
        [SIM_RULE_SHORT_SET] = "short-set",
        [SIM_RULE_AGGREGATE] = "aggregate",
        [SIM_RULE_NOT_STARTED] = "not-started",
        [SIM_RULE_MANAGEMENT_PKEY] = "management-pkey",
        [SIM_RULE_SC_MAP] = "sc-map",
        [SIM_RULE_BUFFERS] = "buffers",
        [SIM_RULE_UNLIMITED_WEIGHT] = "unlimited-weight",
    };

    return names[rule];
}

const char *sim_problem_name(enum sim_problem problem)
{
    static const char *const names[SIM_PROBLEM_COUNT] = {
        [SIM_PROBLEM_INACTIVE_PORT] = "inactive-port",
        [SIM_PROBLEM_LINK_MISMATCH] = "link-mismatch",
        [SIM_PROBLEM_BAD_LID] = "bad-lid",
        [SIM_PROBLEM_BAD_SM_LID] = "bad-sm-lid",
        [SIM_PROBLEM_PKEYS] = "pkeys",
        [SIM_PROBLEM_CUT_OFF_FROM_SM] = "cut-off-from-sm",
        [SIM_PROBLEM_UNREACHABLE] = "unreachable",
        [SIM_PROBLEM_WRONG_PATH] = "wrong-path",
        [SIM_PROBLEM_SA_FAILED] = "sa-failed",
        [SIM_PROBLEM_MULTICAST] = "multicast",
        [SIM_PROBLEM_CREDIT_LOOP] = "credit-loop",
        [SIM_PROBLEM_ADAPTIVE_ROUTING] = "adaptive-routing",
    };

    return names[problem];
}

const char *sim_drop_name(enum sim_drop drop)
{
    static const char *const names[SIM_DROP_COUNT] = {
        [SIM_DELIVERED] = "delivered",
        [SIM_DROP_LOST] = "lost",
        [SIM_DROP_VANISHED] = "vanished",
        [SIM_DROP_LINK_DOWN] = "link-down",
        [SIM_DROP_NOT_ACTIVE] = "not-active",
        [SIM_DROP_NO_ROUTE] = "no-route",
        [SIM_DROP_ABOVE_TOP] = "above-top",
        [SIM_DROP_LOOP] = "loop",
        [SIM_DROP_WRONG_PORT] = "wrong-port",
        [SIM_DROP_BAD_PATH] = "bad-path",
        [SIM_DROP_BAD_VL] = "bad-vl",
        [SIM_DROP_PKEY_FILTERED] = "pkey-filtered",
        [SIM_DROP_PKEY_MISMATCH] = "pkey-mismatch",
        [SIM_DROP_WRONG_GID] = "wrong-gid",
        [SIM_DROP_M_KEY] = "m-key",
        [SIM_DROP_VL15_FULL] = "vl15-full",
        [SIM_DROP_MUTE] = "mute",
        [SIM_DROP_NO_AGENT] = "no-agent",
        [SIM_DROP_UNMATCHED] = "unmatched",
        [SIM_DROP_QUEUE_FULL] = "queue-full",
        [SIM_DROP_NO_CREDITS] = "no-credits",
        [SIM_DROP_NO_TURN] = "no-turn",
        [SIM_DROP_WRONG_SOURCE] = "wrong-source",
    };

    return names[drop];
}
