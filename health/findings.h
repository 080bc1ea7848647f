/* health/findings.h - what needs a person, and what to do about it. */
#ifndef FM_HEALTH_FINDINGS_H
#define FM_HEALTH_FINDINGS_H

#include "fabric/fabric.h"
#include "sm/problems.h"

/* The gravest comes first. */
enum health_severity {
    HEALTH_FAULT,   /* something does not work */
    HEALTH_WARNING, /* it works, but worse than it should */
    HEALTH_NOTICE,  /* it may be meant */
    HEALTH_SEVERITIES,
};

/* Within a severity, findings are ranked in this order. */
enum health_kind {
    HEALTH_OTHER_SM,
    HEALTH_DUPLICATE_GUID,
    HEALTH_SILENT,
    HEALTH_FLAPPING,
    HEALTH_MISCABLED,
    HEALTH_LOST_LINK,
    HEALTH_ERRORS,
    HEALTH_NARROW,
    HEALTH_SLOW,
    HEALTH_SMALL_MTU,
    HEALTH_PKEY,
    HEALTH_CONGESTED,
    HEALTH_OUT_OF_SERVICE,
    HEALTH_NOT_ACTIVE,
    HEALTH_NO_ROUTE,
    HEALTH_PROBLEM, /* any other that `status` lists */
    HEALTH_KINDS,
};

const char *health_severity_name(enum health_severity severity);
const char *health_kind_name(enum health_kind kind);

#endif
