#include "fabric/finding.h"

#include "cs/alloc.h"
#include "cs/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ROW(code, name, kind) {name, FINDING_KIND_##kind},
static const struct {
    const char *name;
    enum fabric_finding_kind kind;
} codes[FINDING_CODES] = {FABRIC_EACH_FINDING_CODE(ROW)};

static const struct {
    enum fabric_severity severity;
    enum fabric_finding_code code;
    const char *advice;
} concerns[FABRIC_CONCERN_KINDS] = {
    [FABRIC_DRAINED] = {FABRIC_NOTICE, FINDING_DRAINED,
                        "When the work is done, run `fmctl undrain`."},
    [FABRIC_DISABLED] = {FABRIC_NOTICE, FINDING_DISABLED,
                         "`fmctl port enable` puts it back into service."},
    [FABRIC_FLAPPING] = {FABRIC_WARNING, FINDING_LINK_FLAPPING,
                         "Reseat or replace the cable. fm takes the link back once it is steady, "
                         "or at once after `fmctl release`."},
    [FABRIC_TRAP_STORM] = {FABRIC_WARNING, FINDING_TRAP_STORM,
                           "`fmctl events` shows what it reports. Check its cables and firmware."},
    [FABRIC_QUARANTINED] = {FABRIC_FAULT, FINDING_QUARANTINED,
                            "Find out who set that GUID. Once it is right, run `fmctl release` on "
                            "the switch's port."},
    [FABRIC_DUPLICATE] = {FABRIC_FAULT, FINDING_DUPLICATE_GUID,
                          "Give one of the two its own GUID, or unplug it."},
    [FABRIC_SPOOFED] = {FABRIC_FAULT, FINDING_SPOOFED_GUID, "Find out who set that GUID."},
    [FABRIC_CABLE_MISSING] = {FABRIC_WARNING, FINDING_CABLE_MISSING,
                              "Check the cable, and that both nodes are on; or update the plan."},
    [FABRIC_CABLE_EXTRA] = {FABRIC_WARNING, FINDING_CABLE_EXTRA,
                            "Pull the cable, or add it to the plan."},
    [FABRIC_CABLE_SWAPPED] = {FABRIC_WARNING, FINDING_CABLE_SWAPPED,
                              "Move the cable to where the plan has it, or update the plan."},
};

static struct fabric_finding *items_of(struct fabric_findings *findings)
{
    return findings->grown ? findings->grown : findings->items;
}

/* Returns how many there now are of its kind and severity. */
static unsigned count(struct fabric_findings *findings, const struct fabric_finding *finding,
                      int change)
{
    if (finding->severity == FABRIC_FAULT)
        findings->faults += (unsigned)change;
    if (fabric_finding_is_inherited(finding))
        findings->inherited += (unsigned)change;
    return findings->totals[codes[finding->code].kind][finding->severity] += (unsigned)change;
}

static bool is_listed(const struct fabric_findings *findings, const struct fabric_finding *finding)
{
    for (unsigned i = 0; i < findings->listed; i++) {
        if (strcmp(findings->items[i].text, finding->text) == 0)
            return true;
    }
    return false;
}

__attribute__((format(printf, 2, 0))) static void set_text(struct fabric_finding *finding,
                                                           const char *format, va_list args)
{
    char raw[FABRIC_FINDING_SIZE];

    /* It may be cut short within a character. */
    vsnprintf(raw, sizeof(raw), format, args);
    cs_text_clean(finding->text, sizeof(finding->text), raw, strlen(raw));
}

static void add(struct fabric_findings *findings, const struct fabric_finding *finding)
{
    if (is_listed(findings, finding))
        return;

    unsigned place = fabric_finding_is_inherited(finding) ? findings->inherited : findings->listed;
    count(findings, finding, 1);
    if (findings->listed < FABRIC_FEW_FINDINGS)
        findings->listed++;
    else
        findings->unlisted++;
    if (place >= findings->listed)
        return;
    memmove(findings->items + place + 1, findings->items + place,
            (findings->listed - place - 1) * sizeof(*finding));
    findings->items[place] = *finding;
}

void fabric_findings_add_advised(struct fabric_findings *findings, enum fabric_severity severity,
                                 enum fabric_finding_code code, const char *advice,
                                 const char *format, ...)
{
    struct fabric_finding finding = {.severity = severity, .code = code, .advice = advice};
    va_list args;

    va_start(args, format);
    set_text(&finding, format, args);
    va_end(args);
    add(findings, &finding);
}

void fabric_findings_log_new(const struct fabric_findings *findings,
                             const struct fabric_findings *earlier, const struct cs_log *log,
                             struct cs_log_limit *limit, cs_time now)
{
    for (unsigned i = 0; i < findings->listed; i++) {
        const struct fabric_finding *finding = &findings->items[i];
        bool is_grave = finding->severity != FABRIC_NOTICE || fabric_finding_is_inherited(finding);

        if (!is_listed(earlier, finding))
            cs_log_limited(log, limit, now, is_grave ? CS_LOG_WARNING : CS_LOG_INFO, "%s",
                           finding->text);
    }
}

void fabric_findings_append(struct fabric_findings *findings, const struct fabric_finding *finding,
                            const char *format, ...)
{
    va_list args;

    if (count(findings, finding, 1) > FABRIC_MOST_OF_A_KIND) {
        findings->unlisted++;
        return;
    }
    if (findings->listed >= FABRIC_FEW_FINDINGS)
        findings->grown =
            cs_grow(findings->grown, &findings->capacity, findings->listed + 1, sizeof(*finding));
    if (findings->listed == FABRIC_FEW_FINDINGS)
        memcpy(findings->grown, findings->items, sizeof(findings->items));

    struct fabric_finding *added = items_of(findings) + findings->listed++;
    *added = *finding;
    va_start(args, format);
    set_text(added, format, args);
    va_end(args);
}

void fabric_findings_append_concern(struct fabric_findings *findings, const struct fabric *fabric,
                                    const struct fabric_concern *concern)
{
    struct fabric_finding finding = {
        .severity = concerns[concern->kind].severity,
        .code = concerns[concern->kind].code,
        .advice = concerns[concern->kind].advice,
        .remedies = concern->kind == FABRIC_SPOOFED ? FINDING_TRY_DISABLE : 0,
        .weight = concern->count,
        .ends = {concern->near, concern->far},
    };

    fabric_findings_append(findings, &finding, "%s", fabric_concern_text(fabric, concern).text);
}

void fabric_findings_free(struct fabric_findings *findings)
{
    free(findings->grown);
}

void fabric_findings_regrade(struct fabric_findings *findings, unsigned first,
                             enum fabric_severity severity)
{
    for (unsigned i = first; i < findings->listed; i++) {
        struct fabric_finding *finding = items_of(findings) + i;

        count(findings, finding, -1);
        finding->severity = severity;
        count(findings, finding, 1);
    }
}

static int by_rank(const void *left, const void *right)
{
    const struct fabric_finding *a = left;
    const struct fabric_finding *b = right;

    if (a->severity != b->severity)
        return (int)a->severity - (int)b->severity;
    if (codes[a->code].kind != codes[b->code].kind)
        return (int)codes[a->code].kind - (int)codes[b->code].kind;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    return strverscmp(a->text, b->text);
}

void fabric_findings_rank(struct fabric_findings *findings)
{
    qsort(items_of(findings), findings->listed, sizeof(struct fabric_finding), by_rank);
}

unsigned fabric_findings_count(const struct fabric_findings *findings,
                               enum fabric_severity severity)
{
    unsigned total = 0;

    for (enum fabric_finding_kind kind = 0; kind < FINDING_KINDS; kind++)
        total += findings->totals[kind][severity];
    return total;
}

enum fabric_finding_code fabric_concern_code(enum fabric_concern_kind kind)
{
    return concerns[kind].code;
}

enum fabric_finding_kind fabric_finding_kind(enum fabric_finding_code code)
{
    return codes[code].kind;
}

const char *fabric_finding_code_name(enum fabric_finding_code code)
{
    return codes[code].name;
}

const char *fabric_severity_name(enum fabric_severity severity)
{
    static const char *const names[FABRIC_SEVERITIES] = {
        [FABRIC_FAULT] = "fault",
        [FABRIC_WARNING] = "warning",
        [FABRIC_NOTICE] = "notice",
    };

    return names[severity];
}

const char *fabric_finding_kind_name(enum fabric_finding_kind kind)
{
    static const char *const names[FINDING_KINDS] = {
        [FINDING_KIND_INHERITED] = "inherited",
        [FINDING_KIND_OTHER_SM] = "other-sm",
        [FINDING_KIND_DUPLICATE_GUID] = "duplicate-guid",
        [FINDING_KIND_SILENT] = "silent",
        [FINDING_KIND_FLAPPING] = "flapping",
        [FINDING_KIND_MISCABLED] = "miscabled",
        [FINDING_KIND_LOST_LINK] = "lost-link",
        [FINDING_KIND_ERRORS] = "errors",
        [FINDING_KIND_NARROW] = "narrow",
        [FINDING_KIND_SLOW] = "slow",
        [FINDING_KIND_SMALL_MTU] = "small-mtu",
        [FINDING_KIND_PKEY] = "pkey",
        [FINDING_KIND_CONGESTED] = "congested",
        [FINDING_KIND_OUT_OF_SERVICE] = "out-of-service",
        [FINDING_KIND_NOT_ACTIVE] = "not-active",
        [FINDING_KIND_NO_ROUTE] = "no-route",
        [FINDING_KIND_PROBLEM] = "problem",
    };

    return names[kind];
}
