/* Here a fault is whatever stops the traffic that was asked about, so some findings are regraded.
 */
#include "health/judge.h"

#include "cs/alloc.h"
#include "sa/records/path.h"

#include <string.h>

bool health_find_subject(const struct health_context *context, const char *name,
                         struct health_subject *subject, struct cs_error *error)
{
    const struct fabric *fabric = context->view->fabric;
    const struct fabric *places[] = {fabric, context->lost_links->links,
                                     context->view->config->cabling_plan};

    for (size_t i = 0; i < CS_COUNT(places); i++) {
        subject->fabric = places[i];
        if (!places[i] || !fabric_knows(places[i], name, &subject->match))
            continue;

        /* Otherwise the name is ambiguous, or the LID an old one. */
        fabric_port_id port = fabric_counterpart(places[i], subject->match.port, fabric);
        if (places[i] == fabric || port == FABRIC_NONE || !fabric_is_end_port(fabric, port))
            return true;
    }
    subject->fabric = fabric;
    return fabric_lookup(fabric, name, &subject->match, error);
}

/* Returns whether there are any. */
static bool judge_concerns(const struct health_context *context, fabric_port_id port)
{
    bool found = false;

    for (enum fabric_concern_kind kind = 0; kind < FABRIC_CONCERN_KINDS; kind++) {
        const struct fabric_concern *concern = fabric_concern_at(context->view->fabric, port, kind);

        if (concern)
            fabric_findings_append_concern(context->findings, context->view->fabric, concern);
        found |= concern != NULL;
    }
    return found;
}

static bool judge_loss_at(const struct health_context *context, const struct fabric *fabric,
                          fabric_port_id port)
{
    const struct fabric *links = context->lost_links->links;
    fabric_port_id lost = fabric_counterpart(fabric, port, links);

    if (lost == FABRIC_NONE || fabric_peer(links, lost) == FABRIC_NONE)
        return false;

    /* The port may be down because the one at the other end was turned off. */
    fabric_port_id far = fabric_counterpart(links, fabric_peer(links, lost), context->view->fabric);
    if (far != FABRIC_NONE &&
        fabric_has_concern(fabric_port(context->view->fabric, far), FABRIC_DISABLED))
        judge_concerns(context, far);
    else
        health_judge_loss(context, lost);
    return true;
}

static struct fabric_finding fault_at(const struct fabric *fabric, fabric_port_id port,
                                      enum fabric_finding_code code, const char *advice)
{
    return (struct fabric_finding){.severity = FABRIC_FAULT,
                                   .code = code,
                                   .advice = advice,
                                   .ends = {fabric_place_of(fabric, port)}};
}

static void report_inactive(const struct health_context *context, fabric_port_id port)
{
    const struct fabric *fabric = context->view->fabric;
    fabric_port_id peer = fabric_peer(fabric, port);
    bool has_link = fabric_port(fabric, port)->info.state > FABRIC_DOWN;
    struct fabric_finding finding = fault_at(
        fabric, port, FINDING_LINK_NOT_ACTIVE,
        has_link ? "The cable works, but no master has made the link Active. `fmctl status` "
                   "says what holds it back."
                 : "Check the cable, and that the node at its other end is on.");

    if (peer == FABRIC_NONE) {
        fabric_findings_append(
            context->findings, &finding, "%s %s", fabric_port_name(fabric, port).text,
            has_link ? "has a link, but the node behind it is not known" : "has no link");
        return;
    }
    finding.ends[1] = fabric_place_of(fabric, peer);
    fabric_findings_append(context->findings, &finding, "the link from %s to %s is in the state %s",
                           fabric_port_name(fabric, port).text, fabric_port_name(fabric, peer).text,
                           fabric_state_name(fabric_link_state(fabric, port)));
}

/* A port that takes a cable. Only one that 'is_needed' must be Active. */
static void explain_link(const struct health_context *context, fabric_port_id port, bool is_needed)
{
    const struct fabric *fabric = context->view->fabric;
    bool has_cable = fabric_peer(fabric, port) != FABRIC_NONE;
    unsigned first = context->findings->listed;
    bool has_cause = judge_concerns(context, port);

    if (has_cable && fabric_link_state(fabric, port) == FABRIC_ACTIVE) {
        health_judge_link(context, port);
        return;
    }
    has_cause = has_cause || (!has_cable && judge_loss_at(context, fabric, port));
    if (has_cause && is_needed)
        fabric_findings_regrade(context->findings, first, FABRIC_FAULT);
    if (!has_cause && (is_needed || fabric_port(fabric, port)->info.state > FABRIC_DOWN))
        report_inactive(context, port);
}

/* Looks at the far end of the cable that the port had, or should have. */
static void explain_absent_port(const struct health_context *context, const struct fabric *old,
                                fabric_port_id port)
{
    fabric_port_id peer = fabric_peer(old, port);

    if (peer == FABRIC_NONE)
        return;

    fabric_port_id far = fabric_counterpart(old, peer, context->view->fabric);
    if (far != FABRIC_NONE && judge_concerns(context, far))
        return;
    if (far == FABRIC_NONE && fabric_on_switch(old, peer) && !fabric_on_switch(old, port)) {
        struct fabric_finding finding =
            health_about_link(old, port, FABRIC_FAULT, FINDING_SWITCH_ABSENT,
                              "Check that switch's power, and its cables to other switches.");

        fabric_findings_append(context->findings, &finding,
                               "%s is cabled to the switch %s, which is not there",
                               fabric_port_name(old, port).text,
                               fabric_node_title(old, fabric_port(old, peer)->node).text);
    } else if (far != FABRIC_NONE && !judge_loss_at(context, old, port)) {
        explain_link(context, far, false);
    }
}

static void explain_absence(const struct health_context *context,
                            const struct health_subject *subject)
{
    const struct fabric *old = subject->fabric;
    fabric_port_id end = subject->match.port;
    unsigned first = context->findings->listed;

    if (fabric_on_switch(old, end)) {
        FABRIC_EACH_PORT_OF(port, fabric_node_of(old, end))
            explain_absent_port(context, old, port);
    } else {
        explain_absent_port(context, old, end);
    }
    fabric_findings_regrade(context->findings, first, FABRIC_FAULT);
    if (context->findings->listed > first)
        return;

    struct fabric_finding finding =
        fault_at(old, end, FINDING_NODE_CUT_OFF, "`fmctl health` shows what else is missing.");
    fabric_findings_append(context->findings, &finding, "%s is cut off from the fabric",
                           fabric_node_title(old, fabric_port(old, end)->node).text);
}

static void judge_address(const struct health_context *context, fabric_port_id end)
{
    const struct fabric *fabric = context->view->fabric;
    struct fabric_finding finding =
        fault_at(fabric, end, FINDING_NO_LID, "`fmctl status` says what holds the master back.");

    if (!sa_is_addressed(context->view, end))
        fabric_findings_append(context->findings, &finding, "%s has no LID of its own",
                               fabric_port_name(fabric, end).text);
}

/* The node and its address; for a host, its link too. */
static void explain_end(const struct health_context *context, const struct health_subject *subject)
{
    fabric_port_id end = subject->match.port;

    if (!health_is_present(context, subject)) {
        explain_absence(context, subject);
        return;
    }
    health_judge_node(context, end);
    if (!fabric_on_switch(subject->fabric, end))
        explain_link(context, end, true);
    judge_address(context, end);
}

static void report_no_route(const struct health_context *context, const struct fabric_trace *trace,
                            fabric_port_id to)
{
    const struct fabric *fabric = context->view->fabric;
    struct fabric_finding finding =
        fault_at(fabric, trace->reached, FINDING_NO_ROUTE,
                 "`fmctl status` says why the LFTs are not right; `fmctl sweep` tries again.");

    fabric_findings_append(
        context->findings, &finding, "packets for %s end at %s: %s",
        fabric_port_name(fabric, to).text,
        fabric_node_title(fabric, fabric_port(fabric, trace->reached)->node).text,
        fabric_trace_end_name(trace->end));
}

/* A host's own link may be Active on a part of the fabric that no route leads out of. */
static void judge_route_to_sm(const struct health_context *context, fabric_port_id end)
{
    const struct fabric *fabric = context->view->fabric;
    fabric_lid lid = fabric_port(fabric, end)->info.settings.sm_lid;
    fabric_port_id sm = fabric_find_lid(fabric, lid);
    struct fabric_trace trace;

    if (fabric_on_switch(fabric, end) || sm == FABRIC_NONE ||
        fabric_findings_count(context->findings, FABRIC_FAULT))
        return;
    if (!fabric_trace_on_trust(fabric, end, lid, &trace) && trace.end != FABRIC_NO_TABLE)
        report_no_route(context, &trace, sm);
}

void health_explain_subject(const struct health_context *context,
                            const struct health_subject *subject)
{
    const struct fabric *fabric = subject->fabric;
    fabric_port_id end = subject->match.port;
    fabric_port_id named = subject->match.named_port;

    explain_end(context, subject);
    if (!health_is_present(context, subject))
        return;
    judge_route_to_sm(context, end);
    if (named != FABRIC_NONE && named != end) {
        explain_link(context, named, true);
    } else if (named == FABRIC_NONE || fabric_on_switch(fabric, end)) {
        FABRIC_EACH_PORT_OF(port, fabric_node_of(fabric, end)) {
            if (port != end)
                explain_link(context, port, false);
        }
    }
}

static const char *membership(uint16_t key)
{
    if (!key)
        return "is not a member";
    return key & FABRIC_PKEY_FULL ? "is a full member" : "is a limited member";
}

/* The partition that comes nearest to serving them: a's first as a full member, or else one
 * that both hold. */
static uint16_t nearest_pkey(const struct sa_view *view, fabric_port_id a, fabric_port_id b)
{
    const uint16_t *keys = fabric_pkeys(view->fabric, a);
    uint16_t nearest = 0;

    for (unsigned i = 0; i < fabric_pkey_count(view->fabric, a); i++) {
        uint16_t base = sa_is_for_management(view, keys[i]) ? 0 : keys[i] & FABRIC_PKEY_BASE;

        if (base && (keys[i] & FABRIC_PKEY_FULL))
            return base;
        if (base && (!nearest || sa_key_held(view, b, base)))
            nearest = base;
    }
    return nearest ? nearest : view->family->application_pkey;
}

static void judge_pkeys(const struct health_context *context, fabric_port_id a, fabric_port_id b,
                        uint16_t wanted)
{
    const struct sa_view *view = context->view;
    const struct fabric *fabric = view->fabric;
    uint16_t pkey = wanted ? wanted : sa_common_pkey(view, a, b);
    bool are_hosts = !fabric_on_switch(fabric, a) && !fabric_on_switch(fabric, b);

    /* Applications cannot use it. */
    if (!wanted && are_hosts && sa_is_for_management(view, pkey))
        pkey = 0;
    if ((pkey && sa_can_talk_in(view, a, b, pkey)) || !fabric_pkeys(fabric, a) ||
        !fabric_pkeys(fabric, b))
        return;
    pkey = wanted ? wanted & FABRIC_PKEY_BASE : nearest_pkey(view, a, b);

    const char *name = sa_partition_name(view, pkey);
    struct fabric_finding finding =
        fault_at(fabric, a, FINDING_NO_COMMON_PKEY,
                 "Put both into one partition, at least one of them as <Full>, and run `fmctl "
                 "reload`.");
    finding.ends[1] = fabric_place_of(fabric, b);
    fabric_findings_append(
        context->findings, &finding, "%s: in the partition \"%s\" (P_Key 0x%04x), %s %s and %s %s",
        wanted ? "they cannot talk" : "no P_Key lets them talk", name ? name : "?", pkey,
        fabric_port_name(fabric, a).text, membership(sa_key_held(view, a, pkey)),
        fabric_port_name(fabric, b).text, membership(sa_key_held(view, b, pkey)));
}

static bool crosses(const struct fabric_trace *trace, fabric_port_id exit)
{
    for (unsigned hop = 0; trace && hop < trace->hops; hop++) {
        if (trace->exits[hop] == exit)
            return true;
    }
    return false;
}

static bool leaves_node(const struct fabric *fabric, const struct fabric_trace *trace,
                        fabric_node_id node)
{
    for (unsigned hop = 0; trace && hop < trace->hops; hop++) {
        if (fabric_port(fabric, trace->exits[hop])->node == node)
            return true;
    }
    return false;
}

static void report_adaptive(const struct health_context *context, fabric_node_id node,
                            fabric_port_id to)
{
    const struct fabric *fabric = context->view->fabric;
    struct fabric_finding finding =
        fault_at(fabric, fabric_node(fabric, node)->first_port, FINDING_ROUTE_ADAPTIVE,
                 "`fmctl status` says what to do about adaptive routing.");

    fabric_findings_append(context->findings, &finding,
                           "the route to %s cannot be followed: %s may route adaptively",
                           fabric_port_name(fabric, to).text, fabric_node_title(fabric, node).text);
}

/* The hosts' own links, and what 'other' passes, are judged already. */
static void explain_route(const struct health_context *context, const struct fabric_trace *trace,
                          const struct fabric_trace *other, fabric_port_id to)
{
    const struct fabric *fabric = context->view->fabric;

    for (unsigned hop = 0; hop < trace->hops; hop++) {
        fabric_port_id exit = trace->exits[hop];

        if (hop && !leaves_node(fabric, other, fabric_port(fabric, exit)->node)) {
            unsigned first = context->findings->listed;

            /* A switch that does not answer most likely still forwards. */
            health_judge_node(context, fabric_end_port_of(fabric, exit));
            fabric_findings_regrade(context->findings, first, FABRIC_WARNING);
        }
        if (fabric_is_trunk(fabric, exit) && !crosses(other, fabric_peer(fabric, exit)))
            explain_link(context, exit, true);
    }

    fabric_node_id adaptive = fabric_trace_find_adaptive(fabric, trace);
    if (adaptive != FABRIC_NONE)
        report_adaptive(context, adaptive, to);
    else if (trace->end != FABRIC_DELIVERED && trace->end != FABRIC_UNSEEN)
        report_no_route(context, trace, to);
}

static bool has_address(const struct health_context *context, const struct health_subject *subject)
{
    return health_is_present(context, subject) &&
           sa_is_addressed(context->view, subject->match.port);
}

static void ask_for_path(const struct health_context *context, struct fabric_match from,
                         struct fabric_match to, uint64_t pkey, struct health_route *route)
{
    const struct sa_view *view = context->view;
    struct sa_path_request wish = {.components = pkey ? IB_PATH_BY_PKEY : 0};
    struct sa_path_end ends[] = {sa_path_end_at(view, from.port), sa_path_end_at(view, to.port)};
    struct policy_path_query query = {
        .from = from.port, .to = to.port, .pkey = pkey ? &pkey : NULL};
    struct fabric_finding finding =
        fault_at(view->fabric, from.port, FINDING_PATH_RULE_DENIES,
                 "Put both into a partition that the rule allows, or change the rule.");
    finding.ends[1] = fabric_place_of(view->fabric, to.port);

    ends[0].lid = from.lid;
    ends[1].lid = to.lid;
    ib_put(wish.record, IB_PATH_PKEY, pkey);
    route->has_path = sa_make_path(view, &wish, &ends[0], &ends[1], route->record);
    route->terms = policy_path_terms(view->config->policy, view->fabric, &query);
    if (!route->has_path && route->terms && !fabric_findings_count(context->findings, FABRIC_FAULT))
        fabric_findings_append(context->findings, &finding,
                               "the path rule \"%s\" leaves them no path", route->terms->rule);
}

void health_explain_pair(const struct health_context *context, const struct health_subject *from,
                         const struct health_subject *to, uint16_t pkey, struct health_route *route)
{
    const struct fabric *fabric = context->view->fabric;

    memset(route, 0, sizeof(*route));
    explain_end(context, from);
    if (from->fabric != to->fabric || from->match.port != to->match.port)
        explain_end(context, to);
    if (!has_address(context, from) || !has_address(context, to))
        return;
    judge_pkeys(context, from->match.port, to->match.port, pkey);
    fabric_trace(fabric, from->match.port, to->match.lid, &route->out);
    fabric_trace(fabric, to->match.port, from->match.lid, &route->back);
    explain_route(context, &route->out, NULL, to->match.port);
    explain_route(context, &route->back, &route->out, from->match.port);
    ask_for_path(context, from->match, to->match, pkey, route);
}
