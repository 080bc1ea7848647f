/* health/findings.h - what needs a person, and what to do about it. */
#ifndef FM_HEALTH_FINDINGS_H
#define FM_HEALTH_FINDINGS_H

#include "fabric/concerns.h"

/* The gravest comes first. */
enum health_severity {
    HEALTH_FAULT,   /* something does not work */
    HEALTH_WARNING, /* it works, but worse than it should */
    HEALTH_NOTICE,  /* it may be meant */
    HEALTH_SEVERITIES,
};

/* Within a severity, findings are ranked in this order. */
enum health_kind {
    HEALTH_INHERITED,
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

enum {
    HEALTH_MOST_OF_A_KIND = 200, /* and severity; the rest are only counted */
    HEALTH_TEXT_SIZE = 600,
};

/* Orders on a finding's link that may help, and are advised only where they would be obeyed. */
enum health_remedy {
    HEALTH_BOUNCE = 1 << 0,
    HEALTH_DRAIN = 1 << 1,
    HEALTH_DISABLE = 1 << 2,
};

struct health_finding {
    enum health_severity severity;
    enum health_kind kind;
    const char *advice;
    unsigned remedies;
    double weight;               /* ranks findings of one kind; the highest comes first */
    struct fabric_place ends[2]; /* GUID 0 where there is none */
    char text[HEALTH_TEXT_SIZE];
};

/* Starts zeroed. */
struct health_findings {
    struct health_finding *items;
    size_t count;
    size_t capacity;
    size_t unlisted;
    unsigned totals[HEALTH_KINDS][HEALTH_SEVERITIES];
};

/* Adds a copy of 'finding', with this text. */
void health_find(struct health_findings *findings, const struct health_finding *finding,
                 const char *format, ...) __attribute__((format(printf, 3, 4)));
void health_rank(struct health_findings *findings);
/* How many there are of that severity. */
unsigned health_count(const struct health_findings *findings, enum health_severity severity);
void health_findings_free(struct health_findings *findings);

const char *health_severity_name(enum health_severity severity);
const char *health_kind_name(enum health_kind kind);

#endif
