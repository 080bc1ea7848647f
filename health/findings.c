#include "health/findings.h"

#include "cs/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void health_find(struct health_findings *findings, const struct health_finding *finding,
                 const char *format, ...)
{
    va_list args;

    if (findings->totals[finding->kind][finding->severity]++ >= HEALTH_MOST_OF_A_KIND) {
        findings->unlisted++;
        return;
    }
    findings->items = cs_grow(findings->items, &findings->capacity, findings->count + 1,
                              sizeof(*findings->items));

    struct health_finding *added = &findings->items[findings->count++];
    *added = *finding;
    va_start(args, format);
    vsnprintf(added->text, sizeof(added->text), format, args);
    va_end(args);
}

static int by_rank(const void *left, const void *right)
{
    const struct health_finding *a = left;
    const struct health_finding *b = right;

    if (a->severity != b->severity)
        return (int)a->severity - (int)b->severity;
    if (a->kind != b->kind)
        return (int)a->kind - (int)b->kind;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    return strverscmp(a->text, b->text);
}

void health_rank(struct health_findings *findings)
{
    if (findings->count)
        qsort(findings->items, findings->count, sizeof(*findings->items), by_rank);
}

unsigned health_count(const struct health_findings *findings, enum health_severity severity)
{
    unsigned count = 0;

    for (enum health_kind kind = 0; kind < HEALTH_KINDS; kind++)
        count += findings->totals[kind][severity];
    return count;
}

void health_findings_free(struct health_findings *findings)
{
    free(findings->items);
    *findings = (struct health_findings){0};
}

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
        [HEALTH_INHERITED] = "inherited",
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
