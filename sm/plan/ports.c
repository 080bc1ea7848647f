#include "sm/plan/ports.h"

#include "cs/alloc.h"
#include "cs/text.h"

enum {
    ERROR_THRESHOLD = 8,
    LEAST_MTU = 256,
};

static bool same_size(struct sm_link_size a, struct sm_link_size b)
{
    return a.mtu == b.mtu && a.vls == b.vls;
}

struct sm_link_size sm_best_link_size(const struct sm_plan *plan, fabric_port_id id)
{
    const struct config *config = &plan->env->config;
    const struct fabric_port_info *a = &fabric_port(plan->fabric, id)->info;
    const struct fabric_port_info *b =
        &fabric_port(plan->fabric, fabric_peer(plan->fabric, id))->info;
    int most_mtu = CS_MAX(config->max_mtu, plan->env->family->least_mtu);
    uint16_t mtu = CS_MIN(a->mtu_capacity, b->mtu_capacity);
    uint8_t vls = CS_MIN(a->vl_capacity, b->vl_capacity);

    return (struct sm_link_size){CS_MIN(mtu, most_mtu), CS_MIN(vls, config->max_vls)};
}

static bool has_link(const struct sm_plan *plan, fabric_port_id id)
{
    return fabric_peer(plan->fabric, id) != FABRIC_NONE &&
           fabric_link_state(plan->fabric, id) >= FABRIC_INIT;
}

/* The MTU and VLs of a link that is past Init change only when it trains again. */
static bool is_past_init(const struct sm_plan *plan, fabric_port_id id)
{
    const struct fabric_port *port = fabric_port(plan->fabric, id);

    return port->info.state > FABRIC_INIT ||
           fabric_port(plan->fabric, port->peer)->info.state > FABRIC_INIT;
}

unsigned sm_link_vls(const struct sm_plan *plan, fabric_port_id id)
{
    const struct fabric_port *port = fabric_port(plan->fabric, id);
    const struct fabric_port *peer =
        fabric_port(plan->fabric, port->peer == FABRIC_NONE ? id : port->peer);
    bool is_untold = !port->info.settings.vls && !peer->info.settings.vls;

    if (port->peer == FABRIC_NONE || (port->info.state > FABRIC_INIT && !is_untold))
        return fabric_port_vls(plan->fabric, id);

    unsigned mapped = port->info.state > FABRIC_INIT && plan->env->family->mapped_vls
                          ? plan->env->family->mapped_vls(plan->fabric, id)
                          : 0;
    return mapped ? mapped : sm_best_link_size(plan, id).vls;
}

static struct sm_link_size present_size(const struct sm_plan *plan, fabric_port_id id)
{
    const struct fabric_port_settings *settings = &fabric_port(plan->fabric, id)->info.settings;

    return (struct sm_link_size){settings->mtu,
                                 settings->vls ? settings->vls : (uint8_t)sm_link_vls(plan, id)};
}

struct sm_qos sm_link_qos(const struct sm_plan *plan, fabric_port_id id)
{
    return (struct sm_qos){
        .config = &plan->env->config,
        .lanes = plan->lanes.count,
        .vls = CS_MAX(sm_link_vls(plan, id), 1),
        .open_vls = fabric_port(plan->fabric, id)->info.open_vls,
        .has_scs = plan->env->family->has_scs,
        .is_trunk = fabric_is_trunk(plan->fabric, id) ||
                    (plan->env->family->has_scs && !fabric_port(plan->fabric, id)->number),
        .scs = &plan->lanes.scs,
    };
}

static uint16_t wanted_vls(const struct sm_plan *plan, fabric_port_id id)
{
    fabric_port_id peer = fabric_peer(plan->fabric, id);

    if (!plan->env->family->has_scs)
        return 0;

    /* An end that got a VL under other settings cannot give it up. */
    bool follows_peer =
        peer != FABRIC_NONE && fabric_port(plan->fabric, peer)->info.state > FABRIC_INIT;

    return sm_qos_open_vls(sm_link_qos(plan, id)) |
           (follows_peer ? fabric_port(plan->fabric, peer)->info.open_vls : 0);
}

uint16_t sm_link_vls_to_open(const struct sm_plan *plan, fabric_port_id id)
{
    return wanted_vls(plan, id) & ~fabric_port(plan->fabric, id)->info.open_vls;
}

static bool is_enhanced_port0(const struct fabric *fabric, fabric_port_id id)
{
    return !fabric_port(fabric, id)->number &&
           fabric_node_of(fabric, id)->switch_info.enhanced_port0;
}

static void want_address(const struct sm_plan *plan, fabric_port_id id,
                         struct fabric_port_settings *wanted)
{
    wanted->prefix = plan->env->config.prefix;
    wanted->lid = sm_lids_of(plan->fabric, id).first;
    wanted->lmc = (uint8_t)__builtin_ctz(sm_lids_of(plan->fabric, id).count);
    wanted->sm_lid = sm_lids_of(plan->fabric, plan->fabric->local_port).first;
    wanted->sm_sl = 0;
    wanted->subnet_timeout = (uint8_t)plan->env->config.subnet_timeout;
}

static void want_source(const struct sm_plan *plan, fabric_port_id id,
                        struct fabric_port_settings *wanted)
{
    fabric_port_id host = fabric_host_on(plan->fabric, id);
    bool has_lid = host != FABRIC_NONE && sm_lids_of(plan->fabric, host).count;

    wanted->source_lid = has_lid ? sm_lids_of(plan->fabric, host).first : 0;
    wanted->source_lmc = has_lid ? (uint8_t)__builtin_ctz(sm_lids_of(plan->fabric, host).count) : 0;
}

static void want_link(const struct sm_plan *plan, fabric_port_id id,
                      struct fabric_port_settings *wanted)
{
    const struct config *config = &plan->env->config;
    const struct fabric_port *port = fabric_port(plan->fabric, id);

    if (port->info.state == FABRIC_INIT) {
        struct sm_link_size size = sm_best_link_size(plan, id);

        wanted->mtu = size.mtu;
        wanted->vls = size.vls;
    }
    if (port->info.has_error_thresholds)
        wanted->phy_error_threshold = wanted->overrun_threshold = ERROR_THRESHOLD;
    if (!fabric_on_switch(plan->fabric, id))
        return;
    if (wanted->checks_source)
        want_source(plan, id, wanted);
    wanted->hoq_life =
        fabric_on_switch(plan->fabric, port->peer) ? config->hoq_life : config->host_hoq_life;
    wanted->vl_stall_count = (uint8_t)config->vl_stall_count;
    if (port->wanted.enforcement != FABRIC_ENFORCEMENT_AS_IS) {
        const struct fabric_switch_info *info = &fabric_node_of(plan->fabric, id)->switch_info;
        bool enforce = port->wanted.enforcement == FABRIC_ENFORCEMENT_ON;

        wanted->enforce_inbound = enforce && info->can_enforce_inbound;
        wanted->enforce_outbound = enforce && info->can_enforce_outbound;
    }
}

struct ib_port_change sm_port_change(const struct sm_plan *plan, fabric_port_id id,
                                     struct fabric_port_settings *wanted)
{
    const struct fabric_port *port = fabric_port(plan->fabric, id);
    struct ib_port_change change = {0};

    *wanted = port->info.settings;
    if (sm_lids_of(plan->fabric, id).count) {
        want_address(plan, id, wanted);
        change.address = wanted;
    }
    if (has_link(plan, id)) {
        want_link(plan, id, wanted);
        change.link = wanted;
    } else if (is_enhanced_port0(plan->fabric, id) && port->info.state == FABRIC_INIT) {
        wanted->mtu = port->info.mtu_capacity;
        change.link = wanted;
    }
    if (change.link)
        change.open_vls = wanted_vls(plan, id);
    return change;
}

bool sm_same_address(const struct fabric_port_settings *a, const struct fabric_port_settings *b)
{
    return a->lid == b->lid && a->lmc == b->lmc && a->sm_lid == b->sm_lid &&
           a->source_lid == b->source_lid && a->source_lmc == b->source_lmc;
}

/* A switch's timers may change in any state; its MTU and VLs must be right before it is armed.
 * The least of each may be the stand-in for an invalid value. */
static bool lacks_only_timers(const struct sm_plan *plan, fabric_port_id id)
{
    const struct fabric_port *port = fabric_port(plan->fabric, id);
    struct sm_link_size size = present_size(plan, id);

    return !plan->env->family->write_state && !fabric_is_end_port(plan->fabric, id) &&
           port->info.state == FABRIC_INIT && size.mtu > LEAST_MTU && size.vls > 1 &&
           same_size(size, sm_best_link_size(plan, id));
}

static bool needs_writing(const struct sm_plan *plan, fabric_port_id id)
{
    const struct fabric_port *port = fabric_port(plan->fabric, id);
    struct fabric_port_settings wanted;
    struct ib_port_change change = sm_port_change(plan, id, &wanted);

    if (change.open_vls & ~port->info.open_vls)
        return true;
    if (port->confirmed.settings)
        return !sm_same_address(&port->info.settings, &wanted);
    /* In Init, a value that reads as right may only be the stand-in for an invalid one. */
    return (change.link && port->info.state == FABRIC_INIT) ||
           !fabric_same_settings(&port->info.settings, &wanted);
}

/* Returns whether the link works, but with other than the configured MTU or VLs. */
static bool review_live_link(struct sm_plan *plan, fabric_port_id id)
{
    const struct fabric_port *port = fabric_port(plan->fabric, id);
    const struct fabric_port *peer = fabric_port(plan->fabric, port->peer);
    struct sm_link_size best = sm_best_link_size(plan, id);
    struct sm_link_size near = port->info.state == FABRIC_INIT ? best : present_size(plan, id);
    struct sm_link_size far =
        peer->info.state == FABRIC_INIT ? best : present_size(plan, port->peer);

    if (same_size(near, far))
        return !same_size(near, best);
    /* Once, so that a device that misreports is not bounced for ever. */
    if (!port->confirmed.settings && port->read && peer->read) {
        fabric_edit_port(plan->fabric, port->peer)->wanted.to_retrain = true;
        fabric_edit_port(plan->fabric, id)->wanted.to_retrain = true;
        fabric_changes_add(plan->changes, fabric_neighbour(plan->fabric, id));
    }
    return false;
}

/* Keeps a link in Init if the family cannot use it. */
static void review_new_link(struct sm_plan *plan, fabric_port_id id)
{
    const struct fabric *fabric = plan->fabric;
    fabric_port_id peer = fabric_peer(fabric, id);

    if (!plan->env->family->refuse_link || !fabric_port(plan->fabric, id)->read ||
        !fabric_port(plan->fabric, peer)->read)
        return;

    const char *reason = plan->env->family->refuse_link(fabric_port_image(fabric, id),
                                                        fabric_port_image(fabric, peer));
    if (!reason)
        return;
    sm_hold_port(plan, id);
    fabric_findings_add(plan->findings, FABRIC_FAULT, FINDING_LINK_KEPT_IN_INIT,
                        "the link at %s stays in Init: %s", fabric_port_name(fabric, id).text,
                        reason);
}

void sm_review_links(struct sm_plan *plan)
{
    const struct fabric *fabric = plan->fabric;
    unsigned deferred = 0;

    FABRIC_EACH_CHANGED_PORT(id, fabric, plan->changes) {
        if (!has_link(plan, id))
            continue;
        if (fabric_port(fabric, id)->info.state == FABRIC_INIT)
            review_new_link(plan, id);
        if (id < fabric_peer(fabric, id) && is_past_init(plan, id) && review_live_link(plan, id)) {
            sm_revisit(plan, id);
            deferred++;
        }
    }
    if (deferred)
        fabric_findings_add(plan->findings, FABRIC_NOTICE, FINDING_LINK_SETTINGS_DEFERRED,
                            "the configured MTU and VLs are not in force on %u live link%s; they "
                            "apply when a link next comes up",
                            deferred, cs_plural(deferred));
}

struct sm_ports sm_plan_ports(struct sm_plan *plan)
{
    struct fabric *fabric = plan->fabric;
    struct sm_ports differing = {0};

    FABRIC_EACH_CHANGED_PORT(id, fabric, plan->changes) {
        const struct fabric_port *port = fabric_port(fabric, id);

        if (!port->read ||
            (fabric_is_end_port(fabric, id) ? !sm_lids_of(fabric, id).count : !has_link(plan, id)))
            continue;
        if (lacks_only_timers(plan, id)) {
            fabric_edit_port(fabric, id)->wanted.timers_wait = true;
        } else if (needs_writing(plan, id)) {
            sm_ports_add(&differing, id);
            continue;
        }
        if (!port->confirmed.settings)
            fabric_edit_port(fabric, id)->confirmed.settings = true;
    }
    return differing;
}

struct fabric_switch_info sm_wanted_switch_info(const struct sm_plan *plan,
                                                const struct fabric_node *node)
{
    struct fabric_switch_info wanted = node->switch_info;

    wanted.lft_top = CS_MIN(plan->top, CS_MAX(wanted.lft_capacity, 1) - 1);
    wanted.lifetime = (uint8_t)plan->env->config.switch_lifetime;
    wanted.reroutes_itself = wanted.rerouting_paused = false;
    return wanted;
}

struct sm_ports sm_plan_switches(const struct sm_plan *plan)
{
    struct sm_ports differing = {0};

    FABRIC_EACH_CHANGED_NODE(id, plan->changes) {
        const struct fabric_node *node = fabric_node(plan->fabric, id);
        const struct fabric_switch_info *found = &node->switch_info;

        if (!fabric_is_answering_switch(node))
            continue;

        struct fabric_switch_info wanted = sm_wanted_switch_info(plan, node);
        if (found->port_state_changed || found->lft_top != wanted.lft_top ||
            found->lifetime != wanted.lifetime || found->reroutes_itself ||
            found->has_odd_address_masks)
            sm_ports_add(&differing, node->first_port);
    }
    return differing;
}
