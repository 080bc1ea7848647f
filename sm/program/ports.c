/* Writes each port's address and its link's MTU, lanes and timers, with no change of state. */
#include "sm/program/ports.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "sm/sweep/stages.h"

enum {
    ERROR_THRESHOLD = 8,
    LEAST_MTU = 256,
};

struct link_size {
    uint16_t mtu;
    uint8_t vls;
};

static bool same_size(struct link_size a, struct link_size b)
{
    return a.mtu == b.mtu && a.vls == b.vls;
}

static struct link_size best_size(const struct sm_env *env, const struct fabric_port *a,
                                  const struct fabric_port *b)
{
    int most_mtu = CS_MAX(env->config.max_mtu, env->family->least_mtu);
    uint16_t mtu = CS_MIN(a->info.mtu_capacity, b->info.mtu_capacity);
    uint8_t vls = CS_MIN(a->info.vl_capacity, b->info.vl_capacity);

    return (struct link_size){CS_MIN(mtu, most_mtu), CS_MIN(vls, env->config.max_vls)};
}

static bool has_link(const struct sm_pass *pass, fabric_port_id id)
{
    return pass->fabric->ports[id].peer != FABRIC_NONE &&
           fabric_link_state(pass->fabric, id) >= FABRIC_INIT;
}

/* The MTU and lanes of a link that is past Init change only when it trains again. */
static bool is_past_init(const struct sm_pass *pass, fabric_port_id id)
{
    const struct fabric_port *port = &pass->fabric->ports[id];

    return port->info.state > FABRIC_INIT ||
           pass->fabric->ports[port->peer].info.state > FABRIC_INIT;
}

unsigned sm_link_vls(const struct sm_pass *pass, fabric_port_id id)
{
    const struct fabric_port *port = &pass->fabric->ports[id];
    const struct fabric_port *peer =
        &pass->fabric->ports[port->peer == FABRIC_NONE ? id : port->peer];
    bool is_untold = !port->info.settings.vls && !peer->info.settings.vls;

    if (port->peer == FABRIC_NONE || (port->info.state > FABRIC_INIT && !is_untold))
        return fabric_port_vls(pass->fabric, id);

    unsigned mapped = port->info.state > FABRIC_INIT && pass->env->family->mapped_vls
                          ? pass->env->family->mapped_vls(pass->fabric, id)
                          : 0;
    return mapped ? mapped : best_size(pass->env, port, peer).vls;
}

static struct link_size present_size(const struct sm_pass *pass, fabric_port_id id)
{
    const struct fabric_port_settings *settings = &pass->fabric->ports[id].info.settings;

    return (struct link_size){settings->mtu,
                              settings->vls ? settings->vls : (uint8_t)sm_link_vls(pass, id)};
}

struct sm_qos sm_link_qos(const struct sm_pass *pass, fabric_port_id id)
{
    return (struct sm_qos){
        .config = &pass->env->config,
        .lanes = pass->lanes,
        .vls = CS_MAX(sm_link_vls(pass, id), 1),
        .open_vls = pass->fabric->ports[id].info.open_vls,
        .relabels = pass->env->family->relabels,
        .is_trunk = fabric_is_trunk(pass->fabric, id) ||
                    (pass->env->family->relabels && !pass->fabric->ports[id].number),
        .labels = &pass->labels,
    };
}

static uint16_t wanted_vls(const struct sm_pass *pass, fabric_port_id id)
{
    fabric_port_id peer = pass->fabric->ports[id].peer;

    if (!pass->env->family->relabels)
        return 0;

    /* An end that got a VL under other settings cannot give it up. */
    bool follows_peer = peer != FABRIC_NONE && pass->fabric->ports[peer].info.state > FABRIC_INIT;

    return sm_qos_open_vls(sm_link_qos(pass, id)) |
           (follows_peer ? pass->fabric->ports[peer].info.open_vls : 0);
}

uint16_t sm_link_vls_to_open(const struct sm_pass *pass, fabric_port_id id)
{
    return wanted_vls(pass, id) & ~pass->fabric->ports[id].info.open_vls;
}

static bool is_enhanced_port0(const struct fabric *fabric, fabric_port_id id)
{
    return !fabric->ports[id].number && fabric_node_of(fabric, id)->switch_info.enhanced_port0;
}

static void want_address(const struct sm_pass *pass, fabric_port_id id,
                         struct fabric_port_settings *wanted)
{
    wanted->prefix = pass->env->config.prefix;
    wanted->lid = pass->lids[id].first;
    wanted->lmc = (uint8_t)__builtin_ctz(pass->lids[id].count);
    wanted->sm_lid = pass->lids[pass->fabric->local_port].first;
    wanted->sm_sl = 0;
    wanted->subnet_timeout = (uint8_t)pass->env->config.subnet_timeout;
}

static void want_source(const struct sm_pass *pass, fabric_port_id id,
                        struct fabric_port_settings *wanted)
{
    fabric_port_id host = fabric_host_on(pass->fabric, id);
    bool has_lid = host != FABRIC_NONE && pass->lids[host].count;

    wanted->source_lid = has_lid ? pass->lids[host].first : 0;
    wanted->source_lmc = has_lid ? (uint8_t)__builtin_ctz(pass->lids[host].count) : 0;
}

static void want_link(const struct sm_pass *pass, fabric_port_id id,
                      struct fabric_port_settings *wanted)
{
    const struct config *config = &pass->env->config;
    const struct fabric_port *port = &pass->fabric->ports[id];

    if (port->info.state == FABRIC_INIT) {
        struct link_size size = best_size(pass->env, port, &pass->fabric->ports[port->peer]);

        wanted->mtu = size.mtu;
        wanted->vls = size.vls;
    }
    if (port->info.has_error_thresholds)
        wanted->phy_error_threshold = wanted->overrun_threshold = ERROR_THRESHOLD;
    if (!fabric_on_switch(pass->fabric, id))
        return;
    if (wanted->checks_source)
        want_source(pass, id, wanted);
    wanted->hoq_life =
        fabric_on_switch(pass->fabric, port->peer) ? config->hoq_life : config->host_hoq_life;
    wanted->vl_stall_count = (uint8_t)config->vl_stall_count;
    if (pass->ports[id].enforcement != SM_ENFORCEMENT_AS_IS) {
        const struct fabric_switch_info *info = &fabric_node_of(pass->fabric, id)->switch_info;
        bool enforce = pass->ports[id].enforcement == SM_ENFORCEMENT_ON;

        wanted->enforce_inbound = enforce && info->can_enforce_inbound;
        wanted->enforce_outbound = enforce && info->can_enforce_outbound;
    }
}

struct ib_port_change sm_port_change(const struct sm_pass *pass, fabric_port_id id,
                                     struct fabric_port_settings *wanted)
{
    const struct fabric_port *port = &pass->fabric->ports[id];
    struct ib_port_change change = {0};

    *wanted = port->info.settings;
    if (pass->lids[id].count) {
        want_address(pass, id, wanted);
        change.address = wanted;
    }
    if (has_link(pass, id)) {
        want_link(pass, id, wanted);
        change.link = wanted;
    } else if (is_enhanced_port0(pass->fabric, id) && port->info.state == FABRIC_INIT) {
        wanted->mtu = port->info.mtu_capacity;
        change.link = wanted;
    }
    if (change.link)
        change.open_vls = wanted_vls(pass, id);
    return change;
}

static bool same_address(const struct fabric_port_settings *a, const struct fabric_port_settings *b)
{
    return a->lid == b->lid && a->lmc == b->lmc && a->sm_lid == b->sm_lid &&
           a->source_lid == b->source_lid && a->source_lmc == b->source_lmc;
}

static void fill(struct sm_pass *pass, struct sm_call call, uint8_t *data)
{
    struct fabric_port_settings wanted;
    struct ib_port_change change = sm_port_change(pass, call.port, &wanted);

    sm_pass_fill_port(pass, call.port, &change, data);
}

/* Some devices accept fields that they do not keep, so only the address has to read back. */
static bool answered(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    struct fabric_port *port = &pass->fabric->ports[call.port];
    struct fabric_port_settings wanted;
    uint16_t open_before = port->info.open_vls;

    sm_port_change(pass, call.port, &wanted);
    if (!sm_pass_take_port(pass, call, data))
        return false;
    /* A VL that has got an MTU needs buffers and a turn. */
    if (port->info.open_vls != open_before)
        fabric_node_of(pass->fabric, call.port)->lanes = 0;
    port->configured = !pass->lids[call.port].count || same_address(&port->info.settings, &wanted);
    if (!port->configured)
        fabric_findings_add(&pass->problems, FABRIC_FAULT, FINDING_LID_NOT_KEPT,
                            "%s accepted LID %u but does not keep it",
                            fabric_port_name(pass->fabric, call.port).text, wanted.lid);
    return true;
}

/* The Set may have been applied in part or in whole; only a Get can tell. */
static void failed(struct sm_pass *pass, struct sm_call call, uint16_t status)
{
    pass->fabric->ports[call.port].configured = false;
    sm_pass_report(pass, call, status);
    sm_pass_ask(pass, &sm_reread_port, call.port, 0);
}

static const struct sm_op set_port = {
    .method = UMAD_METHOD_SET,
    .attribute = UMAD_SM_ATTR_PORT_INFO,
    .fill = fill,
    .answered = answered,
    .failed = failed,
};

void sm_port_write(struct sm_pass *pass, fabric_port_id port)
{
    sm_pass_ask(pass, &set_port, port, 0);
}

/* A switch's timers may change in any state; its MTU and lanes must be right before it is armed.
 * The least of each may be the stand-in for an invalid value. */
static bool lacks_only_timers(const struct sm_pass *pass, fabric_port_id id)
{
    const struct fabric_port *port = &pass->fabric->ports[id];
    struct link_size size = present_size(pass, id);

    return !pass->env->family->write_state && !fabric_is_end_port(pass->fabric, id) &&
           port->info.state == FABRIC_INIT && size.mtu > LEAST_MTU && size.vls > 1 &&
           same_size(size, best_size(pass->env, port, &pass->fabric->ports[port->peer]));
}

static bool needs_writing(const struct sm_pass *pass, fabric_port_id id)
{
    const struct fabric_port *port = &pass->fabric->ports[id];
    struct fabric_port_settings wanted;
    struct ib_port_change change = sm_port_change(pass, id, &wanted);

    if (change.open_vls & ~port->info.open_vls)
        return true;
    if (port->configured)
        return !same_address(&port->info.settings, &wanted);
    /* In Init, a value that reads as right may only be the stand-in for an invalid one. */
    return (change.link && port->info.state == FABRIC_INIT) ||
           !fabric_same_settings(&port->info.settings, &wanted);
}

/* Returns whether the link works, but with other than the configured MTU or lanes. */
static bool review_live_link(struct sm_pass *pass, fabric_port_id id)
{
    const struct fabric_port *port = &pass->fabric->ports[id];
    const struct fabric_port *peer = &pass->fabric->ports[port->peer];
    struct link_size best = best_size(pass->env, port, peer);
    struct link_size near = port->info.state == FABRIC_INIT ? best : present_size(pass, id);
    struct link_size far = peer->info.state == FABRIC_INIT ? best : present_size(pass, port->peer);

    if (same_size(near, far))
        return !same_size(near, best);
    /* Once, so that a device that misreports is not bounced for ever. */
    if (!port->configured && pass->ports[id].read && pass->ports[port->peer].read)
        pass->ports[id].needs_bounce = pass->ports[port->peer].needs_bounce = true;
    return false;
}

/* Keeps a link in Init if the family cannot use it. */
static void review_new_link(struct sm_pass *pass, fabric_port_id id)
{
    const struct fabric *fabric = pass->fabric;
    fabric_port_id peer = fabric->ports[id].peer;

    if (!pass->env->family->refuse_link || !pass->ports[id].read || !pass->ports[peer].read)
        return;

    const char *reason = pass->env->family->refuse_link(fabric_port_image(fabric, id),
                                                        fabric_port_image(fabric, peer));
    if (!reason)
        return;
    pass->ports[id].held = true;
    fabric_findings_add(&pass->problems, FABRIC_FAULT, FINDING_LINK_KEPT_IN_INIT,
                        "the link at %s stays in Init: %s", fabric_port_name(fabric, id).text,
                        reason);
}

enum sm_step sm_set_ports(struct sm_pass *pass)
{
    unsigned deferred = 0;

    FABRIC_EACH_PORT(id, pass->fabric) {
        struct fabric_port *port = &pass->fabric->ports[id];
        bool is_end_port = fabric_is_end_port(pass->fabric, id);

        if (port->info.state == FABRIC_INIT && has_link(pass, id))
            review_new_link(pass, id);
        if (has_link(pass, id) && id < port->peer && is_past_init(pass, id))
            deferred += review_live_link(pass, id);
        if (!pass->ports[id].read || (is_end_port ? !pass->lids[id].count : !has_link(pass, id)))
            continue;
        if (is_end_port && pass->ports[id].found_active &&
            port->info.settings.sm_lid != pass->lids[pass->fabric->local_port].first)
            port->registered = false;
        pass->ports[id].timers_wait = lacks_only_timers(pass, id);
        if (!pass->ports[id].timers_wait && needs_writing(pass, id))
            sm_port_write(pass, id);
        else
            port->configured = true;
    }
    if (deferred)
        fabric_findings_add(&pass->problems, FABRIC_NOTICE, FINDING_LINK_SETTINGS_DEFERRED,
                            "the configured MTU and lanes are not in force on %u live link%s; they "
                            "apply when a link next comes up",
                            deferred, cs_plural(deferred));
    return SM_DONE;
}
