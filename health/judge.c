/* Nodes that do not answer, links that are lost, and what the sweep has held out. */
#include "health/judge.h"

#include "cs/alloc.h"
#include "cs/text.h"

#include <stdio.h>

#define MINUTE (60 * CS_SECOND)
#define HOUR (60 * MINUTE)

void health_judge_node(const struct health_context *context, fabric_port_id end_port)
{
    const struct fabric *fabric = context->view->fabric;
    const struct fabric_node *node = fabric_node_of(fabric, end_port);

    if (!node->silent && !health_has_fallen_silent(context->db, fabric, end_port))
        return;

    struct fabric_finding finding = {
        .severity = node->silent ? FABRIC_FAULT : FABRIC_WARNING,
        .code = node->silent ? FINDING_NODE_SILENT : FINDING_PMA_SILENT,
        .advice =
            fabric_is_switch(node)
                ? "It may still forward, but its routes cannot be changed. Restart the switch."
                : "The host or its adapter's firmware may hang. Look at its console; restart "
                  "its driver, or the host.",
        .weight = fabric_is_switch(node),
        .ends = {fabric_place_of(fabric, end_port)},
    };
    fabric_findings_append(context->findings, &finding, "%s has a link, but %s",
                           fabric_node_title(fabric, fabric_port(fabric, end_port)->node).text,
                           node->silent ? "does not answer the subnet manager"
                                        : "no longer answers when asked for its port counters");
}

struct age {
    char text[32];
};

static struct age age_of(cs_time age)
{
    uint64_t count = age < MINUTE ? age / CS_SECOND : age / (age < HOUR ? MINUTE : HOUR);
    const char *unit = age < HOUR ? "minute" : "hour";
    struct age words;

    snprintf(words.text, sizeof(words.text), "%" PRIu64 " %s%s ago", count,
             age < MINUTE ? "second" : unit, cs_plural(count));
    return words;
}

static void report_moved_cable(const struct health_context *context, fabric_port_id lost,
                               fabric_port_id port)
{
    const struct fabric *fabric = context->view->fabric;
    const struct fabric *links = context->lost_links->links;
    struct fabric_finding finding = health_about_link(
        fabric, port, FABRIC_NOTICE, FINDING_CABLE_MOVED,
        "If that was not meant, move the cable back. `fmctl health --clear` accepts it.");

    fabric_findings_append(context->findings, &finding, "%s now leads to %s; until %s it led to %s",
                           fabric_port_name(fabric, port).text,
                           fabric_port_name(fabric, fabric_peer(fabric, port)).text,
                           age_of(context->now - context->lost_links->lost_at[lost]).text,
                           fabric_port_name(links, fabric_peer(links, lost)).text);
}

static void report_lost_link(const struct health_context *context, fabric_port_id lost)
{
    const struct fabric *links = context->lost_links->links;
    bool is_trunk = fabric_is_trunk(links, lost);
    cs_time age = context->now - context->lost_links->lost_at[lost];
    /* Hosts are switched off every day. */
    struct fabric_finding finding = health_about_link(
        links, lost, is_trunk || age < HOUR ? FABRIC_WARNING : FABRIC_NOTICE, FINDING_LINK_LOST,
        is_trunk ? "Check the cable and both ports. If it is meant, run `fmctl health --clear`."
                 : "Check that the host is on, and then its cable. If it is meant, run `fmctl "
                   "health --clear`.");

    fabric_findings_append(context->findings, &finding, "the link from %s to %s went down %s",
                           fabric_port_name(links, lost).text,
                           fabric_port_name(links, fabric_peer(links, lost)).text,
                           age_of(age).text);
}

/* By another tool, or by a hold that ended while its switch was out of reach. */
static void report_disabled_port(const struct health_context *context, fabric_port_id lost)
{
    const struct fabric *links = context->lost_links->links;
    struct fabric_finding finding = health_about_link(
        links, lost, FABRIC_WARNING, FINDING_PORT_TURNED_OFF,
        "`fmctl port enable SWITCH:PORT` turns it on. If it is meant, run `fmctl health --clear`.");

    fabric_findings_append(context->findings, &finding, "%s is turned off; it led to %s",
                           fabric_port_name(links, lost).text,
                           fabric_port_name(links, fabric_peer(links, lost)).text);
}

void health_judge_loss(const struct health_context *context, fabric_port_id lost)
{
    const struct fabric *fabric = context->view->fabric;
    const struct fabric *links = context->lost_links->links;
    fabric_port_id ends[] = {lost, fabric_peer(links, lost)};

    for (unsigned end = 0; end < 2; end++) {
        fabric_port_id port = fabric_counterpart(links, ends[end], fabric);

        if (port != FABRIC_NONE && fabric_peer(fabric, port) != FABRIC_NONE) {
            report_moved_cable(context, ends[end], port);
            return;
        }
        if (port != FABRIC_NONE && fabric_port(fabric, port)->info.disabled) {
            report_disabled_port(context, ends[end]);
            return;
        }
    }
    report_lost_link(context, lost);
}

static bool is_gone(const struct health_context *context, const struct fabric_node *node)
{
    return fabric_find_node(context->view->fabric, node->info.guid) == FABRIC_NONE;
}

/* Whether the port has a concern that explains the loss, or a successor to a node that is gone. */
static bool is_accounted_for(const struct health_context *context, fabric_port_id lost)
{
    const struct fabric *fabric = context->view->fabric;
    const struct fabric *links = context->lost_links->links;
    fabric_port_id port = fabric_counterpart(links, lost, fabric);

    return port != FABRIC_NONE &&
           (fabric_port(fabric, port)->concerns ||
            (fabric_peer(fabric, port) != FABRIC_NONE &&
             is_gone(context, fabric_node_of(links, fabric_peer(links, lost)))));
}

static bool is_told_otherwise(const struct health_context *context, fabric_port_id lost)
{
    const struct fabric_node *node = fabric_node_of(context->lost_links->links, lost);

    return (fabric_is_switch(node) && is_gone(context, node)) || is_accounted_for(context, lost);
}

static void report_lost_switch(const struct health_context *context, fabric_node_id id)
{
    const struct fabric *links = context->lost_links->links;
    unsigned hosts = 0;
    bool is_meant = true;
    cs_time lost_at = 0;

    FABRIC_EACH_PORT_OF(port, fabric_node(links, id)) {
        fabric_port_id peer = fabric_peer(links, port);

        if (peer == FABRIC_NONE)
            continue;
        hosts += !fabric_on_switch(links, peer);
        is_meant &= is_accounted_for(context, peer);
        lost_at = CS_MAX(lost_at, context->lost_links->lost_at[port]);
    }
    if (is_meant)
        return;

    struct fabric_finding finding = {
        .severity = hosts ? FABRIC_FAULT : FABRIC_WARNING,
        .code = FINDING_SWITCH_LOST,
        .advice = "Check its power, and its cables to other switches. If it is meant, run `fmctl "
                  "health --clear`.",
        .weight = 2 + hosts,
        .ends = {fabric_place_of(links, fabric_node(links, id)->first_port)},
    };
    fabric_findings_append(context->findings, &finding, "the switch %s vanished %s, with %u host%s",
                           fabric_node_title(links, id).text, age_of(context->now - lost_at).text,
                           hosts, cs_plural(hosts));
}

static void judge_losses(const struct health_context *context, const struct fabric *links)
{
    FABRIC_EACH_NODE(id, links) {
        if (fabric_is_switch(fabric_node(links, id)) && is_gone(context, fabric_node(links, id)))
            report_lost_switch(context, id);
    }
    FABRIC_EACH_PORT(port, links) {
        fabric_port_id peer = fabric_peer(links, port);

        if (peer != FABRIC_NONE && port < peer && !is_told_otherwise(context, port) &&
            !is_told_otherwise(context, peer))
            health_judge_loss(context, port);
    }
}

/* A node is judged at its first end port; a host's other ports each have an agent of their own. */
static void judge_nodes(const struct health_context *context, const struct fabric *fabric,
                        const struct fabric_changes *remarkable)
{
    FABRIC_EACH_NODE(id, fabric) {
        const struct fabric_node *node = fabric_node(fabric, id);

        if (!node->silent && !fabric_changes_have(remarkable, id))
            continue;
        FABRIC_EACH_SLOT_OF(port, node) {
            if (!fabric_is_end_port(fabric, port))
                continue;
            health_judge_node(context, port);
            if (node->silent)
                break;
        }
    }
}

void health_judge_fabric(const struct health_context *context)
{
    const struct fabric *fabric = context->view->fabric;
    struct fabric_changes remarkable = health_find_remarkable(context->db, fabric);

    for (size_t i = 0; i < fabric->concern_count; i++)
        fabric_findings_append_concern(context->findings, fabric, &fabric->concerns[i]);
    judge_nodes(context, fabric, &remarkable);
    FABRIC_EACH_PORT(id, fabric) {
        const struct fabric_port *port = fabric_port(fabric, id);

        if (port->peer == FABRIC_NONE || port->peer < id)
            continue;
        if (fabric_changes_have(&remarkable, port->node) ||
            fabric_changes_have(&remarkable, fabric_neighbour(fabric, id)))
            health_judge_link(context, id);
        else
            health_judge_training(context, id);
    }
    fabric_changes_free(&remarkable);
    if (context->lost_links->links)
        judge_losses(context, context->lost_links->links);
}

/* Less is not worth a person's time, although the drift sees to it on a tree. */
#define LEAST_GAP 0.05

void health_judge_routes(const struct route_shortfall *shortfall, struct fabric_findings *findings)
{
    const struct route_quality *now = &shortfall->present, *best = &shortfall->initial;
    struct fabric_finding finding = {
        .severity = FABRIC_WARNING,
        .code = FINDING_ROUTES_UNBALANCED,
        .advice = "`fmctl rebalance --afresh` gives the fabric those routes. With `--dry-run` it "
                  "shows first what would move, and what would pause.",
    };

    if (route_falls_short(shortfall) && shortfall->gap > LEAST_GAP)
        fabric_findings_append(
            findings, &finding,
            "the routes are well short of what the cabling allows: the busiest link carries "
            "%" PRIu64
            " host pairs, shift traffic gets %.2f of a link (its slowest flow %.2f) and random "
            "traffic %.2f; the routes of a cold start would give %" PRIu64 ", %.2f (%.2f) and %.2f",
            now->max_link_load, now->shift_bandwidth, now->slowest_in_shifts, now->random_bandwidth,
            best->max_link_load, best->shift_bandwidth, best->slowest_in_shifts,
            best->random_bandwidth);
}

bool health_shows_too(const struct fabric_finding *problem)
{
    switch (problem->code) {
    case FINDING_CABLING_DIFFERS:
    case FINDING_HOLDS:
    case FINDING_NODE_UNRESPONSIVE:
    case FINDING_NOT_MASTER:
        return true;
    default:
        /* The other kinds are those of the snapshot's concerns. */
        return fabric_finding_kind(problem->code) != FINDING_KIND_PROBLEM &&
               !fabric_finding_is_inherited(problem);
    }
}
