/* fabric/finding.h - something that an administrator should know, and what to do about it.
 * Sweeps, `fmctl status`, `health` and `explain` all report with this one type. */
#ifndef FM_FABRIC_FINDING_H
#define FM_FABRIC_FINDING_H

#include "cs/log.h"
#include "fabric/concerns.h"

enum fabric_severity {
    FABRIC_FAULT,   /* something does not work, or may not; sweeps go on trying */
    FABRIC_WARNING, /* it works, but worse than it should */
    FABRIC_NOTICE,  /* it works, and may be meant */
    FABRIC_SEVERITIES,
};

/* A group of codes. Within a severity, findings are ranked in this order. */
enum fabric_finding_kind {
    FINDING_KIND_INHERITED, /* left running by another SM */
    FINDING_KIND_OTHER_SM,
    FINDING_KIND_DUPLICATE_GUID,
    FINDING_KIND_SILENT,
    FINDING_KIND_FLAPPING,
    FINDING_KIND_MISCABLED,
    FINDING_KIND_LOST_LINK,
    FINDING_KIND_ERRORS,
    FINDING_KIND_NARROW,
    FINDING_KIND_SLOW,
    FINDING_KIND_SMALL_MTU,
    FINDING_KIND_PKEY,
    FINDING_KIND_CONGESTED,
    FINDING_KIND_OUT_OF_SERVICE,
    FINDING_KIND_NOT_ACTIVE,
    FINDING_KIND_NO_ROUTE,
    FINDING_KIND_PROBLEM, /* any other that `status` lists */
    FINDING_KINDS,
};

/* Each code, with its name and kind. Scripts match on the names, so they never change.
 * A new one also needs a line in the manual's list. */
#define FABRIC_EACH_FINDING_CODE(X)                                            \
    X(FINDING_ADAPTIVE_ROUTING_ON, "adaptive-routing-on", INHERITED)           \
    X(FINDING_ADAPTIVE_ROUTING_UNREAD, "adaptive-routing-unread", INHERITED)   \
    X(FINDING_ADAPTIVE_ROUTING_UNKNOWN, "adaptive-routing-unknown", INHERITED) \
    X(FINDING_VIRTUAL_PORTS_LIVE, "virtual-ports-live", INHERITED)             \
    X(FINDING_MULTI_PLANE, "multi-plane", INHERITED)                           \
    X(FINDING_ROUTE_ADAPTIVE, "route-adaptive", INHERITED)                     \
    X(FINDING_OTHER_MASTER, "other-master", OTHER_SM)                          \
    X(FINDING_MASTER_KEY_DIFFERS, "master-key-differs", OTHER_SM)              \
    X(FINDING_MASTER_SENT_NOTHING, "master-sent-nothing", OTHER_SM)            \
    X(FINDING_FOREIGN_SM_BARRED, "foreign-sm-barred", OTHER_SM)                \
    X(FINDING_FOREIGN_STANDBY, "foreign-standby", OTHER_SM)                    \
    X(FINDING_NO_STANDBY_READY, "no-standby-ready", OTHER_SM)                  \
    X(FINDING_DUPLICATE_GUID, "duplicate-guid", DUPLICATE_GUID)                \
    X(FINDING_SPOOFED_GUID, "spoofed-guid", DUPLICATE_GUID)                    \
    X(FINDING_QUARANTINED, "quarantined", DUPLICATE_GUID)                      \
    X(FINDING_NODE_SILENT, "node-silent", SILENT)                              \
    X(FINDING_PMA_SILENT, "pma-silent", SILENT)                                \
    X(FINDING_LINK_FLAPPING, "link-flapping", FLAPPING)                        \
    X(FINDING_TRAP_STORM, "trap-storm", FLAPPING)                              \
    X(FINDING_LINK_DROPS, "link-drops", FLAPPING)                              \
    X(FINDING_CABLE_MISSING, "cable-missing", MISCABLED)                       \
    X(FINDING_CABLE_EXTRA, "cable-extra", MISCABLED)                           \
    X(FINDING_CABLE_SWAPPED, "cable-swapped", MISCABLED)                       \
    X(FINDING_CABLE_MOVED, "cable-moved", MISCABLED)                           \
    X(FINDING_LINK_LOST, "link-lost", LOST_LINK)                               \
    X(FINDING_PORT_TURNED_OFF, "port-turned-off", LOST_LINK)                   \
    X(FINDING_SWITCH_LOST, "switch-lost", LOST_LINK)                           \
    X(FINDING_SWITCH_ABSENT, "switch-absent", LOST_LINK)                       \
    X(FINDING_NODE_CUT_OFF, "node-cut-off", LOST_LINK)                         \
    X(FINDING_LINK_ERRORS, "link-errors", ERRORS)                              \
    X(FINDING_LINK_NARROW, "link-narrow", NARROW)                              \
    X(FINDING_LINK_SLOW, "link-slow", SLOW)                                    \
    X(FINDING_LINK_SMALL_MTU, "link-small-mtu", SMALL_MTU)                     \
    X(FINDING_PKEY_VIOLATIONS, "pkey-violations", PKEY)                        \
    X(FINDING_NO_COMMON_PKEY, "no-common-pkey", PKEY)                          \
    X(FINDING_LINK_CONGESTED, "link-congested", CONGESTED)                     \
    X(FINDING_LINK_DISCARDS, "link-discards", CONGESTED)                       \
    X(FINDING_DRAINED, "drained", OUT_OF_SERVICE)                              \
    X(FINDING_DISABLED, "disabled", OUT_OF_SERVICE)                            \
    X(FINDING_LINK_NOT_ACTIVE, "link-not-active", NOT_ACTIVE)                  \
    X(FINDING_NO_LID, "no-lid", NOT_ACTIVE)                                    \
    X(FINDING_NO_ROUTE, "no-route", NO_ROUTE)                                  \
    X(FINDING_PATH_RULE_DENIES, "path-rule-denies", PKEY)                      \
    X(FINDING_ROUTES_UNBALANCED, "routes-unbalanced", CONGESTED)               \
    X(FINDING_CABLING_DIFFERS, "cabling-differs", PROBLEM)                     \
    X(FINDING_PLAN_BARS_LINKS, "plan-bars-links", PROBLEM)                     \
    X(FINDING_HOLDS, "holds", PROBLEM)                                         \
    X(FINDING_PORTS_NOT_ACTIVE, "ports-not-active", PROBLEM)                   \
    X(FINDING_TOO_MANY_HOPS, "too-many-hops", PROBLEM)                         \
    X(FINDING_FABRIC_TOO_LARGE, "fabric-too-large", PROBLEM)                   \
    X(FINDING_LOCAL_PORT_DOWN, "local-port-down", PROBLEM)                     \
    X(FINDING_MGMT_NOT_ALLOWED, "mgmt-not-allowed", PROBLEM)                   \
    X(FINDING_VIRTUAL_PORTS_DOWN, "virtual-ports-down", PROBLEM)               \
    X(FINDING_SM_SILENT, "sm-silent", PROBLEM)                                 \
    X(FINDING_RIVAL_MASTER, "rival-master", PROBLEM)                           \
    X(FINDING_M_KEY_NOT_KEPT, "m-key-not-kept", PROBLEM)                       \
    X(FINDING_HINT_UNUSED, "hint-unused", PROBLEM)                             \
    X(FINDING_NO_LID_LEFT, "no-lid-left", PROBLEM)                             \
    X(FINDING_LID_MOVED, "lid-moved", PROBLEM)                                 \
    X(FINDING_LFT_TOO_SMALL, "lft-too-small", PROBLEM)                         \
    X(FINDING_GUID_ABSENT, "guid-absent", PROBLEM)                             \
    X(FINDING_PKEY_NOT_AT_INDEX_ZERO, "pkey-not-at-index-zero", PROBLEM)       \
    X(FINDING_IPOIB_WOULD_BE_REFUSED, "ipoib-would-be-refused", PROBLEM)       \
    X(FINDING_SWITCH_CUT_OFF, "switch-cut-off", PROBLEM)                       \
    X(FINDING_ROUTES_REJECTED, "routes-rejected", PROBLEM)                     \
    X(FINDING_CHECK_DIFFERS, "check-differs", PROBLEM)                         \
    X(FINDING_LIDS_STRANDED, "lids-stranded", PROBLEM)                         \
    X(FINDING_SETTING_UNUSED, "setting-unused", PROBLEM)                       \
    X(FINDING_STANDBY_NEEDS_PLAN, "standby-needs-plan", PROBLEM)               \
    X(FINDING_PORT_STATE_REFUSED, "port-state-refused", PROBLEM)               \
    X(FINDING_LINK_RESTARTED, "link-restarted", PROBLEM)                       \
    X(FINDING_SL2SC_DIFFERS, "sl2sc-differs", PROBLEM)                         \
    X(FINDING_PKEYS_WITHHELD, "pkeys-withheld", PROBLEM)                       \
    X(FINDING_POLICY_MAY_BE_STALE, "policy-may-be-stale", PROBLEM)             \
    X(FINDING_PKEY_TABLE_FULL, "pkey-table-full", PROBLEM)                     \
    X(FINDING_DESCRIPTION_UNKNOWN, "description-unknown", PROBLEM)             \
    X(FINDING_PARTITIONS_NOT_ENFORCED, "partitions-not-enforced", PROBLEM)     \
    X(FINDING_PKEYS_NOT_KEPT, "pkeys-not-kept", PROBLEM)                       \
    X(FINDING_NO_ROOM_FOR_DEFAULT_PKEY, "no-room-for-default-pkey", PROBLEM)   \
    X(FINDING_UNKNOWN_PARTITIONS_KEPT, "unknown-partitions-kept", PROBLEM)     \
    X(FINDING_LID_NOT_KEPT, "lid-not-kept", PROBLEM)                           \
    X(FINDING_LINK_KEPT_IN_INIT, "link-kept-in-init", PROBLEM)                 \
    X(FINDING_LINK_SETTINGS_DEFERRED, "link-settings-deferred", PROBLEM)       \
    X(FINDING_TOO_FEW_VLS, "too-few-vls", PROBLEM)                             \
    X(FINDING_SL2VL_UNWRITTEN, "sl2vl-unwritten", PROBLEM)                     \
    X(FINDING_CLASS_WITHOUT_VL, "class-without-vl", PROBLEM)                   \
    X(FINDING_SMP_REFUSED, "smp-refused", PROBLEM)                             \
    X(FINDING_NODE_UNRESPONSIVE, "node-unresponsive", PROBLEM)                 \
    X(FINDING_SMP_UNANSWERED, "smp-unanswered", PROBLEM)                       \
    X(FINDING_HOLD_MAY_BE_STALE, "hold-may-be-stale", PROBLEM)                 \
    X(FINDING_FALSE_MASTER, "false-master", PROBLEM)                           \
    X(FINDING_SM_IGNORED, "sm-ignored", PROBLEM)                               \
    X(FINDING_SM_KEY_DIFFERS, "sm-key-differs", PROBLEM)                       \
    X(FINDING_NO_REPLICATION_HERE, "no-replication-here", PROBLEM)             \
    X(FINDING_NO_REPLICATION, "no-replication", PROBLEM)                       \
    X(FINDING_SM_SETTINGS_DIFFER, "sm-settings-differ", PROBLEM)               \
    X(FINDING_USURPED, "usurped", PROBLEM)                                     \
    X(FINDING_WILL_NOT_TAKE_OVER, "will-not-take-over", PROBLEM)               \
    X(FINDING_RELOAD_UNCONFIRMED, "reload-unconfirmed", PROBLEM)               \
    X(FINDING_CONFIG_NOT_IN_FORCE, "config-not-in-force", PROBLEM)             \
    X(FINDING_POLICY_WAITS, "policy-waits", PROBLEM)                           \
    X(FINDING_POLICY_DIFFERS, "policy-differs", PROBLEM)                       \
    X(FINDING_LAST_PARTITION_REMOVED, "last-partition-removed", PROBLEM)       \
    X(FINDING_CONFIG_WARNING, "config-warning", PROBLEM)                       \
    X(FINDING_NO_BROADCAST_MLID, "no-broadcast-mlid", PROBLEM)                 \
    X(FINDING_JOIN_WITHOUT_MLID, "join-without-mlid", PROBLEM)                 \
    X(FINDING_IPOIB_REFUSED, "ipoib-refused", PROBLEM)                         \
    X(FINDING_NO_LOCAL_PORT, "no-local-port", PROBLEM)                         \
    X(FINDING_NO_MASTER, "no-master", PROBLEM)                                 \
    X(FINDING_SM_DISABLED, "sm-disabled", PROBLEM)                             \
    X(FINDING_NOT_MASTER, "not-master", PROBLEM)                               \
    X(FINDING_STATE_NOT_SAVED, "state-not-saved", PROBLEM)                     \
    X(FINDING_HTTP_UNAVAILABLE, "http-unavailable", PROBLEM)

#define FABRIC_FINDING_ENUMERATOR(code, name, kind) code,
enum fabric_finding_code {
    FABRIC_EACH_FINDING_CODE(FABRIC_FINDING_ENUMERATOR) FINDING_CODES
};

/* Commands on a finding's link that may help. They are advised only where they would be obeyed. */
enum fabric_remedy {
    FINDING_TRY_BOUNCE = 1 << 0,
    FINDING_TRY_DRAIN = 1 << 1,
    FINDING_TRY_DISABLE = 1 << 2,
};

enum {
    FABRIC_FINDING_SIZE = 600,
    FABRIC_FEW_FINDINGS = 32,
    FABRIC_MOST_OF_A_KIND = 200,
};

struct fabric_finding {
    enum fabric_severity severity;
    enum fabric_finding_code code;
    const char *advice; /* a constant, or NULL */
    unsigned remedies;
    double weight;               /* ranks findings of one kind; the highest comes first */
    struct fabric_place ends[2]; /* GUID 0 where there is none */
    char text[FABRIC_FINDING_SIZE];
};

/* Starts zeroed. Beyond its limit, findings are only counted. */
struct fabric_findings {
    unsigned listed;
    unsigned unlisted;
    unsigned faults;
    unsigned inherited; /* of FINDING_KIND_INHERITED */
    unsigned totals[FINDING_KINDS][FABRIC_SEVERITIES];
    struct fabric_finding *grown; /* takes the place of 'items' once they are too few */
    size_t capacity;
    struct fabric_finding items[FABRIC_FEW_FINDINGS];
};

static inline const struct fabric_finding *fabric_finding_at(const struct fabric_findings *findings,
                                                             unsigned index)
{
    return (findings->grown ? findings->grown : findings->items) + index;
}

/* For a summary, as a sweep's: each text is listed once, inherited findings first, and at most
 * FABRIC_FEW_FINDINGS. Such a list owns no memory, and may be copied by assignment. */
void fabric_findings_add_advised(struct fabric_findings *findings, enum fabric_severity severity,
                                 enum fabric_finding_code code, const char *advice,
                                 const char *format, ...) __attribute__((format(printf, 5, 6)));
#define fabric_findings_add(findings, severity, code, ...) \
    fabric_findings_add_advised(findings, severity, code, NULL, __VA_ARGS__)
/* Logs what a summary has and the 'earlier' one had not, so that a lasting fault is logged once. */
void fabric_findings_log_new(const struct fabric_findings *findings,
                             const struct fabric_findings *earlier, const struct cs_log *log,
                             struct cs_log_limit *limit, cs_time now);

/* For a full account: appends a copy of 'finding' with this text, up to FABRIC_MOST_OF_A_KIND of
 * one kind and severity. Such a list must be freed. */
void fabric_findings_append(struct fabric_findings *findings, const struct fabric_finding *finding,
                            const char *format, ...) __attribute__((format(printf, 3, 4)));
void fabric_findings_append_concern(struct fabric_findings *findings, const struct fabric *fabric,
                                    const struct fabric_concern *concern);
void fabric_findings_free(struct fabric_findings *findings);

/* Gives this severity to all from the index 'first' on. */
void fabric_findings_regrade(struct fabric_findings *findings, unsigned first,
                             enum fabric_severity severity);
void fabric_findings_rank(struct fabric_findings *findings);
unsigned fabric_findings_count(const struct fabric_findings *findings,
                               enum fabric_severity severity);

enum fabric_finding_code fabric_concern_code(enum fabric_concern_kind kind);
enum fabric_finding_kind fabric_finding_kind(enum fabric_finding_code code);

static inline bool fabric_finding_is_inherited(const struct fabric_finding *finding)
{
    return fabric_finding_kind(finding->code) == FINDING_KIND_INHERITED;
}

const char *fabric_finding_code_name(enum fabric_finding_code code);
const char *fabric_finding_kind_name(enum fabric_finding_kind kind);
const char *fabric_severity_name(enum fabric_severity severity);

#endif
