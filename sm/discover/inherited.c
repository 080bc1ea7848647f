/* Says what another SM has left in the hardware, and what fm cannot manage there. */
#include "sm/discover/discover.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "ib/vendor.h"
#include "sm/tally.h"

#include <stdio.h>
#include <string.h>

#define UNDER_FM                                                                                  \
    "`fmctl adaptive-routing off`, on the master, tells the switches to stop, by a Set that has " \
    "not been tried on hardware. Or turn it off under the old SM, or restart those switches one " \
    "by one."
#define MAY_NOT_FOLLOW "packets may not follow fm's routes, so no drain or check of them holds"

static const char *switches(unsigned count)
{
    return count == 1 ? "switch" : "switches";
}

static struct fabric_name title_of(const struct sm_sweep *sweep, const struct sm_tally *tally)
{
    return fabric_node_title(sweep->fabric, fabric_port(sweep->fabric, tally->example)->node);
}

/* Such as " (SHIELD, private LFTs)"; empty for plain adaptive routing. */
static struct fabric_name name_modes(unsigned forwarding)
{
    static const struct {
        unsigned bit;
        const char *name;
    } modes[] = {{FABRIC_SHIELD, "SHIELD"},
                 {FABRIC_HASHED_FORWARDING, "hash-based forwarding"},
                 {FABRIC_PRIVATE_LFTS, "private LFTs"}};
    struct fabric_name names = {""};
    int length = 0;

    for (size_t i = 0; i < CS_COUNT(modes); i++) {
        if (forwarding & modes[i].bit)
            length += snprintf(names.text + length, sizeof(names.text) - (size_t)length, "%s%s",
                               length ? ", " : " (", modes[i].name);
    }
    if (length)
        snprintf(names.text + length, sizeof(names.text) - (size_t)length, ")");
    return names;
}

/* Then the takeover is past, whatever this SM's own part. */
static bool is_run_by_fm(const struct sm_sweep *sweep)
{
    return sweep->term || sweep->parts.mastership->follows_fm;
}

static void report_adaptive(struct sm_sweep *sweep, const struct sm_tally *on, unsigned forwarding)
{
    char start[FABRIC_FINDING_SIZE];

    snprintf(start, sizeof(start), "adaptive routing%s is %son in %u %s, such as %s",
             name_modes(forwarding).text, is_run_by_fm(sweep) ? "still " : "", on->count,
             switches(on->count), title_of(sweep, on).text);
    if (is_run_by_fm(sweep))
        fabric_findings_add_advised(&sweep->findings, sweep->term ? FABRIC_FAULT : FABRIC_NOTICE,
                                    FINDING_ADAPTIVE_ROUTING_ON,
                                    forwarding ? UNDER_FM : "Restart those switches one by one.",
                                    "%s: " MAY_NOT_FOLLOW, start);
    else if (forwarding)
        fabric_findings_add_advised(&sweep->findings, FABRIC_NOTICE, FINDING_ADAPTIVE_ROUTING_ON,
                                    IB_ADVICE_ON_ADAPTIVE_ROUTING,
                                    "%s: a takeover replaces all their routes by static ones and "
                                    "drops packets meanwhile, and the firmware may leave it on",
                                    start);
    else
        fabric_findings_add_advised(&sweep->findings, FABRIC_NOTICE, FINDING_ADAPTIVE_ROUTING_ON,
                                    "Nothing, unless your jobs depend on it: fm has none.",
                                    "%s: a takeover turns it off, and keeps the routes as they are",
                                    start);
}

static void report_unread(struct sm_sweep *sweep, const struct sm_tally *unread)
{
    fabric_findings_add_advised(
        &sweep->findings, sweep->term ? FABRIC_FAULT : FABRIC_NOTICE,
        FINDING_ADAPTIVE_ROUTING_UNREAD,
        is_run_by_fm(sweep)
            ? "Look with NVIDIA's `smparquery`, and turn it off under the old SM; or "
              "update the firmware."
            : IB_ADVICE_ON_ADAPTIVE_ROUTING,
        "adaptive routing may be on in %u %s, such as %s, where ARInfo is announced but cannot be "
        "read: %s",
        unread->count, switches(unread->count), title_of(sweep, unread).text,
        is_run_by_fm(sweep) ? MAY_NOT_FOLLOW
                            : "a takeover writes all their LFTs, and reports a fault");
}

static void report_switches(struct sm_sweep *sweep, const struct fabric_changes *unusual)
{
    const struct fabric *fabric = sweep->fabric;
    const struct sm_role *role = &sweep->role;
    struct sm_tally on = {0}, unread = {0}, unsure = {0};
    unsigned forwarding = 0;

    FABRIC_EACH_CHANGED_NODE(id, unusual) {
        const struct fabric_node *node = fabric_node(fabric, id);

        forwarding |= node->vendor.forwarding & ~FABRIC_FORWARDING_UNREAD;
        if (fabric_hides_lft(node) || node->switch_info.reroutes_itself)
            sm_tally_add(&on, fabric, node->first_port);
        else if (node->vendor.forwarding)
            sm_tally_add(&unread, fabric, node->first_port);
        else if (fabric_hides_forwarding(node))
            sm_tally_add(&unsure, fabric, node->first_port);
    }
    if (on.count)
        report_adaptive(sweep, &on, forwarding);
    if (unread.count)
        report_unread(sweep, &unread);
    if (unsure.count && !sweep->term && role->has_other && !sm_is_fm(&role->other.info))
        fabric_findings_add_advised(
            &sweep->findings, FABRIC_NOTICE, FINDING_ADAPTIVE_ROUTING_UNKNOWN,
            "Nothing, unless the old SM is NVIDIA's. " IB_ADVICE_ON_ADAPTIVE_ROUTING,
            "the firmware of %u %s, such as %s, does not say whether adaptive routing is on: a "
            "takeover writes all their LFTs once, but cannot check that this ends it",
            unsure.count, switches(unsure.count), title_of(sweep, &unsure).text);
}

static void report_virtual_ports(struct sm_sweep *sweep, const struct fabric_changes *unusual)
{
    const struct fabric *fabric = sweep->fabric;
    struct sm_tally live = {0}, idle = {0};

    FABRIC_EACH_CHANGED_PORT(id, fabric, unusual) {
        if (fabric_port(fabric, id)->virtual_ports)
            sm_tally_add(&live, fabric, id);
        else if (fabric_port(fabric, id)->info.has_virtual_ports && !fabric_on_switch(fabric, id))
            sm_tally_add(&idle, fabric, id);
    }
    if (live.count)
        fabric_findings_add_advised(
            &sweep->findings, sweep->term ? FABRIC_FAULT : FABRIC_NOTICE,
            FINDING_VIRTUAL_PORTS_LIVE,
            sweep->term ? "Go back to the old SM, or stop the guests and pods that use SR-IOV."
                        : "Stay with the old SM for as long as guests or pods need SR-IOV, or stop "
                          "them before you take over.",
            "virtual ports are live on %u port%s, such as %s, and fm does not serve them: %stheir "
            "guests can open no new connection, may lose their LIDs and P_Keys, and stay down once "
            "they restart",
            SM_TALLIED(fabric, live), sweep->term ? "" : "after a takeover ");
    if (idle.count)
        fabric_findings_add(&sweep->findings, FABRIC_NOTICE, FINDING_VIRTUAL_PORTS_DOWN,
                            "fm cannot program virtual ports, so SR-IOV functions stay down on %u "
                            "port%s, such as %s",
                            SM_TALLIED(fabric, idle));
}

fabric_port_id sm_find_planes(const struct sm_sweep *sweep)
{
    const struct fabric *fabric = sweep->fabric;
    const struct fabric_changes *unusual = sm_unusual_nodes(sweep);
    struct sm_tally found = {.example = FABRIC_NONE};

    FABRIC_EACH_CHANGED_NODE(id, unusual) {
        const struct fabric_node *node = fabric_node(fabric, id);

        for (unsigned number = 0; node->vendor.has_planes && number <= node->info.port_count;
             number++) {
            fabric_port_id port = node->first_port + number;

            if (fabric_is_end_port(fabric, port) && sm_may_have_planes(fabric, port))
                sm_tally_add(&found, fabric, port);
        }
    }
    return found.example;
}

static void report_planes(struct sm_sweep *sweep)
{
    fabric_port_id port = sm_find_planes(sweep);

    if (port == FABRIC_NONE)
        return;
    fabric_findings_add_advised(
        &sweep->findings, FABRIC_FAULT, FINDING_MULTI_PLANE,
        is_run_by_fm(sweep)
            ? "Unplug the devices that have planes, or move to NVIDIA's SM."
            : "Run NVIDIA's SM on this fabric, or unplug the devices that have planes.",
        "this is a multi-plane (XDR) fabric, as %s shows, and fm cannot route planes: %s",
        fabric_node_title(sweep->fabric, fabric_port(sweep->fabric, port)->node).text,
        is_run_by_fm(sweep)
            ? "it keeps the subnet that it ran before, but those devices may not work"
            : "it will not become master here");
}

void sm_report_inherited(struct sm_sweep *sweep)
{
    report_planes(sweep);

    const struct fabric_changes *unusual = sm_unusual_nodes(sweep);
    report_switches(sweep, unusual);
    report_virtual_ports(sweep, unusual);
}
