/* sim/findings.h - what the simulator can hold against a subnet manager, and why packets drop. */
#ifndef FM_SIM_FINDINGS_H
#define FM_SIM_FINDINGS_H

#include "cs/clock.h"
#include "fabric/fabric.h"

/* Something that was done, and that hardware or Linux refuses or suffers from. */
enum sim_rule {
    SIM_RULE_BAD_WRITE,
    SIM_RULE_DUPLICATE_TID,
    SIM_RULE_NO_TIMEOUT,
    SIM_RULE_RESPONSE_TIMEOUT,
    SIM_RULE_RMPP_FRAMING,
    SIM_RULE_REPLY_ADDRESS,
    SIM_RULE_DIRECTED_HEADER,
    SIM_RULE_HOST_TRANSIT,
    SIM_RULE_SMP_HEADER,
    SIM_RULE_UNSUPPORTED_SET,
    SIM_RULE_BEYOND_CAPACITY,
    SIM_RULE_OTHER_PORT,
    SIM_RULE_PORT_STATE,
    SIM_RULE_PEER_NOT_ARMED,
    SIM_RULE_PHYSICAL_STATE,
    SIM_RULE_MTU,
    SIM_RULE_VLS,
    SIM_RULE_LIVE_VL_CHANGE,
    SIM_RULE_WIDTH_OR_SPEED,
    SIM_RULE_INVALID_LID,
    SIM_RULE_UNALIGNED_LID,
    SIM_RULE_LINK_MISMATCH,
    SIM_RULE_ZERO_LIFETIME,
    SIM_RULE_EARLY_ENFORCEMENT,
    SIM_RULE_NO_SUCH_EXIT,
    SIM_RULE_WRONG_REPRESS,
    SIM_RULE_ROUTE_BROKEN,
    SIM_RULE_ROUTE_LOOPED,
    SIM_RULE_MULTICAST_LOOPED,
    SIM_RULE_CREDIT_LOOPED,
    /* Omni-Path only. */
    SIM_RULE_SMP_PKEY,
    SIM_RULE_MODIFIER,
    SIM_RULE_SHORT_SET,
    SIM_RULE_AGGREGATE,
    SIM_RULE_NOT_STARTED,
    SIM_RULE_MANAGEMENT_PKEY,
    SIM_RULE_SC_MAP,
    SIM_RULE_BUFFERS,
    SIM_RULE_UNLIMITED_WEIGHT,
    SIM_RULE_COUNT,
};

/* Something that is wrong with the fabric as it stands. */
enum sim_problem {
    SIM_PROBLEM_INACTIVE_PORT,
    SIM_PROBLEM_LINK_MISMATCH,
    SIM_PROBLEM_BAD_LID,
    SIM_PROBLEM_BAD_SM_LID,
    SIM_PROBLEM_PKEYS,
    SIM_PROBLEM_CUT_OFF_FROM_SM,
    SIM_PROBLEM_UNREACHABLE,
    SIM_PROBLEM_WRONG_PATH,
    SIM_PROBLEM_SA_FAILED,
    SIM_PROBLEM_MULTICAST,
    SIM_PROBLEM_CREDIT_LOOP,
    SIM_PROBLEM_ADAPTIVE_ROUTING,
    SIM_PROBLEM_COUNT,
};

enum sim_drop {
    SIM_DELIVERED,
    SIM_DROP_LOST,
    SIM_DROP_VANISHED,
    SIM_DROP_LINK_DOWN,
    SIM_DROP_NOT_ACTIVE,
    SIM_DROP_NO_ROUTE,
    SIM_DROP_ABOVE_TOP,
    SIM_DROP_LOOP,
    SIM_DROP_WRONG_PORT,
    SIM_DROP_BAD_PATH,
    SIM_DROP_BAD_VL,
    SIM_DROP_PKEY_FILTERED,
    SIM_DROP_PKEY_MISMATCH,
    SIM_DROP_WRONG_GID,
    SIM_DROP_M_KEY,
    SIM_DROP_VL15_FULL,
    SIM_DROP_MUTE,
    SIM_DROP_NO_AGENT,
    SIM_DROP_UNMATCHED,
    SIM_DROP_QUEUE_FULL,
    SIM_DROP_NO_CREDITS,
    SIM_DROP_NO_TURN,
    SIM_DROP_WRONG_SOURCE,
    SIM_DROP_COUNT,
};

struct sim_dropped {
    cs_time time;
    enum sim_drop reason;
    fabric_port_id from;
    fabric_port_id at;
    uint16_t attribute;
    uint16_t dlid;
    uint8_t mgmt_class;
    uint8_t method;
};

enum {
    SIM_TEXT_SIZE = 320
};

struct sim_finding {
    uint64_t count;
    char first[SIM_TEXT_SIZE]; /* where and what, for the first case */
};

struct sim_verdict {
    bool sound; /* no problem */
    bool clean; /* no rule broken */
    /* "sound", or the first problem or broken rule. */
    char summary[2 * SIM_TEXT_SIZE];

    uint32_t switches; /* these three count what was judged */
    uint32_t hosts;    /* ports of hosts and routers */
    uint32_t managers;
    uint32_t left_out; /* cabled end ports that were not judged */
    uint64_t paths_checked;
    uint32_t groups;
    uint32_t memberships;
    uint16_t sls; /* bit n: the SA has given out SL n */

    struct sim_finding problems[SIM_PROBLEM_COUNT];
    struct sim_finding rules[SIM_RULE_COUNT];
};

const char *sim_rule_name(enum sim_rule rule);
const char *sim_problem_name(enum sim_problem problem);
const char *sim_drop_name(enum sim_drop drop);

#endif
