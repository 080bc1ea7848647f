/* What a live link's own attributes and counters say of it. */
#include "health/judge.h"

#include "cs/alloc.h"

enum {
    USUAL_WIDTH = 4, /* ports offer more than any cable of today has */
    PERCENT = 100,
};

struct fabric_finding health_about_link(const struct fabric *fabric, fabric_port_id port,
                                        enum fabric_severity severity,
                                        enum fabric_finding_code code, const char *advice)
{
    return (struct fabric_finding){
        .severity = severity,
        .code = code,
        .advice = advice,
        .weight = fabric_is_trunk(fabric, port),
        .ends = {fabric_place_of(fabric, port), fabric_place_of(fabric, fabric_peer(fabric, port))},
    };
}

static void judge_signal(const struct health_context *context, fabric_port_id port)
{
    const struct fabric *fabric = context->view->fabric;
    fabric_port_id peer = fabric_peer(fabric, port);
    const struct fabric_port_info *near = &fabric_port(fabric, port)->info;
    const struct fabric_port_info *far = &fabric_port(fabric, peer)->info;
    unsigned width = CS_MIN(near->width, far->width);
    unsigned best_width = CS_MIN(near->best_width, far->best_width);
    enum fabric_speed best_speed = CS_MIN(near->best_speed, far->best_speed);
    struct fabric_finding finding;

    best_width = CS_MIN(best_width, USUAL_WIDTH);
    if (width && width < best_width) {
        finding = health_about_link(
            fabric, port, FABRIC_WARNING, FINDING_LINK_NARROW,
            "Reseat the cable at both ends; if the link stays narrow, replace the cable.");
        finding.remedies = FINDING_TRY_BOUNCE | FINDING_TRY_DRAIN;
        fabric_findings_append(context->findings, &finding,
                               "the link from %s to %s is %ux wide, not %ux",
                               fabric_port_name(fabric, port).text,
                               fabric_port_name(fabric, peer).text, width, best_width);
    }
    if (near->speed && near->speed < best_speed) {
        finding = health_about_link(fabric, port, FABRIC_WARNING, FINDING_LINK_SLOW,
                                    "Check that the cable is made for the higher speed. If it is, "
                                    "reseat it, and then replace it.");
        finding.remedies = FINDING_TRY_BOUNCE;
        fabric_findings_append(context->findings, &finding,
                               "the link from %s to %s runs at %s, though both ends can do %s",
                               fabric_port_name(fabric, port).text,
                               fabric_port_name(fabric, peer).text, fabric_speed_name(near->speed),
                               fabric_speed_name(best_speed));
    }
}

/* The partition with the largest IPoIB MTU above 'mtu' that needs the link; or NULL. */
static const struct policy_partition *partition_beyond(const struct sa_view *view,
                                                       fabric_port_id port, unsigned mtu)
{
    const struct fabric *fabric = view->fabric;
    fabric_port_id host = fabric_on_switch(fabric, port) ? fabric_host_on(fabric, port) : port;
    const struct policy_partition *found = NULL;

    if (!view->widest || view->widest->mtu <= mtu)
        return NULL;
    if (host == FABRIC_NONE)
        return view->widest;

    const uint16_t *keys = fabric_pkeys(fabric, host);
    for (size_t i = 0, count = fabric_pkey_count(fabric, host); i < count; i++) {
        const struct policy_partition *partition =
            keys[i] & FABRIC_PKEY_BASE ? sa_partition_of(view, keys[i]) : NULL;

        if (partition && partition->ipoib && partition->mtu > (found ? found->mtu : mtu))
            found = partition;
    }
    return found;
}

static void judge_mtu(const struct health_context *context, fabric_port_id port)
{
    const struct fabric *fabric = context->view->fabric;
    fabric_port_id peer = fabric_peer(fabric, port);
    const struct fabric_port_info *near = &fabric_port(fabric, port)->info;
    const struct fabric_port_info *far = &fabric_port(fabric, peer)->info;
    unsigned mtu = CS_MIN(near->settings.mtu, far->settings.mtu);

    /* `fmctl check` warns of settings that contradict each other. */
    if (!mtu || mtu >= context->view->config->max_mtu)
        return;

    const struct policy_partition *partition = partition_beyond(context->view, port, mtu);
    if (!partition)
        return;

    bool can_grow = CS_MIN(near->mtu_capacity, far->mtu_capacity) >= partition->mtu;
    struct fabric_finding finding = health_about_link(
        fabric, port, FABRIC_WARNING, FINDING_LINK_SMALL_MTU,
        can_grow ? "Both ends can do more: the link gets its full MTU when it next comes up."
                 : "Raise the MTU in that adapter's or switch's own settings, or lower the "
                   "partition's <Mtu>.");
    finding.remedies = can_grow ? FINDING_TRY_BOUNCE : 0;
    fabric_findings_append(
        context->findings, &finding,
        "the link from %s to %s has an MTU of %u (its ends can do %u and %u), but IPoIB in "
        "the partition \"%s\" needs %" PRIu64,
        fabric_port_name(fabric, port).text, fabric_port_name(fabric, peer).text, mtu,
        near->mtu_capacity, far->mtu_capacity, partition->name, partition->mtu);
}

static void report_errors(const struct health_context *context, fabric_port_id port,
                          const struct health_counts *counts)
{
    const struct fabric *fabric = context->view->fabric;
    struct fabric_finding finding =
        health_about_link(fabric, port, FABRIC_WARNING, FINDING_LINK_ERRORS,
                          "Clean and reseat the cable, or replace it. If the errors stay with the "
                          "port, use another.");

    finding.remedies = FINDING_TRY_DRAIN;
    for (enum fabric_counter counter = FABRIC_SYMBOL_ERRORS; counter < FABRIC_COUNTERS; counter++)
        finding.weight += counts->recent[counter];
    fabric_findings_append(context->findings, &finding,
                           "%s reports %s in the last hour, on its link from %s",
                           fabric_port_name(fabric, port).text, health_describe_errors(counts).text,
                           fabric_port_name(fabric, fabric_peer(fabric, port)).text);
}

static void report_congestion(const struct health_context *context, fabric_port_id port,
                              const struct health_counts *counts)
{
    const struct fabric *fabric = context->view->fabric;
    fabric_port_id peer = fabric_peer(fabric, port);
    bool drops = health_is_excessive(counts, FABRIC_DISCARDS);
    struct fabric_finding finding = health_about_link(
        fabric, port, drops ? FABRIC_WARNING : FABRIC_NOTICE,
        drops ? FINDING_LINK_DISCARDS : FINDING_LINK_CONGESTED,
        fabric_on_switch(fabric, peer)
            ? "Look beyond this link for a slow link, or a host that is sent more than it takes. "
              "`fmctl rebalance --dry-run` shows whether other routes would help."
            : "The host takes packets too slowly: check its load, and its adapter's PCIe link.");

    finding.weight = drops ? (double)counts->recent[FABRIC_DISCARDS] : counts->waiting;
    if (drops)
        fabric_findings_append(context->findings, &finding,
                               "%s has dropped %" PRIu32 " packets for %s in the last hour",
                               fabric_port_name(fabric, port).text, counts->recent[FABRIC_DISCARDS],
                               fabric_port_name(fabric, peer).text);
    else
        fabric_findings_append(
            context->findings, &finding, "%s waits about %.0f%% of the time to send to %s",
            fabric_port_name(fabric, port).text, (double)(counts->waiting * PERCENT),
            fabric_port_name(fabric, peer).text);
}

static void report_pkey_errors(const struct health_context *context, fabric_port_id port,
                               const struct health_counts *counts)
{
    const struct fabric *fabric = context->view->fabric;
    struct fabric_finding finding = health_about_link(
        fabric, port, FABRIC_WARNING, FINDING_PKEY_VIOLATIONS,
        "A program uses a partition that its host is not in. `fmctl explain` shows the host's.");

    finding.weight = counts->recent[FABRIC_PKEY_ERRORS];
    fabric_findings_append(context->findings, &finding,
                           "%s has refused %" PRIu32
                           " packets from %s in the last hour, for their P_Key",
                           fabric_port_name(fabric, port).text, counts->recent[FABRIC_PKEY_ERRORS],
                           fabric_port_name(fabric, fabric_peer(fabric, port)).text);
}

static void judge_counters(const struct health_context *context, fabric_port_id port)
{
    const struct fabric *fabric = context->view->fabric;
    struct health_counts counts;

    if (!health_get_counts(context->db, fabric, port, &counts) ||
        !health_is_current(&counts, fabric_port(fabric, port), context->now))
        return;
    if (health_has_errors(&counts))
        report_errors(context, port, &counts);
    if (health_is_congested(&counts) || health_is_excessive(&counts, FABRIC_DISCARDS))
        report_congestion(context, port, &counts);
    if (health_is_excessive(&counts, FABRIC_PKEY_ERRORS))
        report_pkey_errors(context, port, &counts);
}

/* Drops too far apart for the sweep to hold the link out. Both ends count the same ones. */
static void judge_drops(const struct health_context *context, fabric_port_id port)
{
    const struct fabric *fabric = context->view->fabric;
    const fabric_port_id ends[] = {port, fabric_peer(fabric, port)};
    uint32_t drops = 0;

    for (size_t i = 0; i < CS_COUNT(ends); i++) {
        struct health_counts counts;

        if (fabric_has_concern(fabric_port(fabric, ends[i]), FABRIC_FLAPPING) ||
            fabric_has_concern(fabric_port(fabric, ends[i]), FABRIC_DRAINED))
            return;
        if (health_get_counts(context->db, fabric, ends[i], &counts) &&
            health_keeps_dropping(&counts, context->now))
            drops = CS_MAX(drops, counts.recent[FABRIC_LINK_DOWNS]);
    }
    if (!drops)
        return;

    struct fabric_finding finding =
        health_about_link(fabric, port, FABRIC_WARNING, FINDING_LINK_DROPS,
                          "Unless a node keeps restarting, reseat or replace the cable, and then "
                          "run `fmctl health --clear`.");
    finding.remedies = FINDING_TRY_DRAIN;
    fabric_findings_append(
        context->findings, &finding,
        "the link from %s to %s has gone down at least %" PRIu32 " times in the last hour",
        fabric_port_name(fabric, port).text, fabric_port_name(fabric, ends[1]).text, drops);
}

static bool is_live(const struct fabric *fabric, fabric_port_id port)
{
    return fabric_peer(fabric, port) != FABRIC_NONE &&
           fabric_link_state(fabric, port) == FABRIC_ACTIVE;
}

void health_judge_training(const struct health_context *context, fabric_port_id port)
{
    if (!is_live(context->view->fabric, port))
        return;
    judge_signal(context, port);
    judge_mtu(context, port);
}

void health_judge_link(const struct health_context *context, fabric_port_id port)
{
    if (!is_live(context->view->fabric, port))
        return;
    health_judge_training(context, port);
    judge_drops(context, port);
    judge_counters(context, port);
    judge_counters(context, fabric_peer(context->view->fabric, port));
}
