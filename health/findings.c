#include "health/findings.h"

const char *health_severity_name(enum health_severity severity)
{
    static const char *const names[HEALTH_SEVERITIES] = {
        [HEALTH_FAULT] = "fault",
        [HEALTH_WARNING] = "warning",
        [HEALTH_NOTICE] = "notice",
    };

    return names[severity];
}

const char *health_kind_name(enum health_kind kind)
{
    static const char *const names[HEALTH_KINDS] = {
        [HEALTH_OTHER_SM] = "other-sm",
        [HEALTH_DUPLICATE_GUID] = "duplicate-guid",
        [HEALTH_SILENT] = "silent",
        [HEALTH_FLAPPING] = "flapping",
        [HEALTH_MISCABLED] = "miscabled",
        [HEALTH_LOST_LINK] = "lost-link",
        [HEALTH_ERRORS] = "errors",
        [HEALTH_NARROW] = "narrow",
        [HEALTH_SLOW] = "slow",
        [HEALTH_SMALL_MTU] = "small-mtu",
        [HEALTH_PKEY] = "pkey",
        [HEALTH_CONGESTED] = "congested",
        [HEALTH_OUT_OF_SERVICE] = "out-of-service",
        [HEALTH_NOT_ACTIVE] = "not-active",
        [HEALTH_NO_ROUTE] = "no-route",
        [HEALTH_PROBLEM] = "problem",
    };

    return names[kind];
}
