/* GeneralInfo says which of the other attributes a device has, and only those are asked for. A node
 * is asked when it is new to this SM, so a sweep that follows a fault sends nothing here. */
#include "sm/discover/vendor.h"

#include "cs/alloc.h"
#include "ib/vendor.h"
#include "sm/sweep/stages.h"

#include <string.h>

/* Old firmware may ignore GeneralInfo, so the usual retries would take a sound node for silent. */
enum {
    GENERAL_INFO_TRIES = 4,
    GENERAL_INFO_WAIT_MS = 100,
};

static struct fabric_vendor_info *vendor_of(const struct sm_pass *pass, fabric_port_id port)
{
    return &fabric_node_of(pass->fabric, port)->vendor;
}

#define GET(id) .method = UMAD_METHOD_GET, .attribute = (id)

/* ---- Switches that route by themselves ---- */

static uint32_t image_index(struct sm_call call)
{
    return call.op->attribute == IB_ATTR_PRIVATE_LFT_INFO;
}

static bool on_forwarding(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    struct fabric_node *node = fabric_node_of(pass->fabric, call.port);
    uint8_t found = ib_read_forwarding(call.op->attribute, data);

    node->vendor.forwarding &= ~ib_forwarding_in(call.op->attribute);
    node->vendor.forwarding |= found;
    if (found)
        fabric_table_put(&node->tables[FABRIC_FORWARDING_IMAGES], image_index(call), data,
                         IB_SMP_DATA_SIZE);
    return true;
}

static void no_forwarding(struct sm_pass *pass, struct sm_call call, uint16_t status)
{
    (void)status;
    vendor_of(pass, call.port)->forwarding |= FABRIC_FORWARDING_UNREAD;
}

static void fill_forwarding(struct sm_pass *pass, struct sm_call call, uint8_t *data)
{
    const struct fabric_node *node = fabric_node_of(pass->fabric, call.port);

    memcpy(data, fabric_table_get(node->tables[FABRIC_FORWARDING_IMAGES], image_index(call)),
           IB_SMP_DATA_SIZE);
    ib_clear_forwarding(call.op->attribute, data);
}

/* Only a Get that follows shows whether it was obeyed. */
static bool on_cleared(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    (void)pass, (void)call, (void)data;
    return true;
}

#define FORWARDING(id)                                                         \
    {GET(id), .answered = on_forwarding, .failed = no_forwarding},             \
    {                                                                          \
        .method = UMAD_METHOD_SET, .attribute = (id), .fill = fill_forwarding, \
        .answered = on_cleared, .failed = sm_pass_report                       \
    }

static const struct {
    uint8_t announced_by;
    struct sm_op get, clear;
} forwarding[] = {
    {FABRIC_HAS_AR_INFO, FORWARDING(IB_ATTR_AR_INFO)},
    {FABRIC_HAS_PRIVATE_LFT_INFO, FORWARDING(IB_ATTR_PRIVATE_LFT_INFO)},
};

static void read_forwarding(struct sm_pass *pass, fabric_port_id port0)
{
    struct fabric_vendor_info *vendor = vendor_of(pass, port0);

    vendor->forwarding &= ~FABRIC_FORWARDING_UNREAD;
    for (size_t i = 0; i < CS_COUNT(forwarding); i++) {
        if (vendor->attributes & forwarding[i].announced_by)
            sm_pass_ask(pass, &forwarding[i].get, port0, 0);
        else
            vendor->forwarding &= ~ib_forwarding_in(forwarding[i].get.attribute);
    }
}

void sm_end_adaptive_routing(struct sm_pass *pass, fabric_node_id id)
{
    const struct fabric_node *node = &pass->fabric->nodes[id];

    for (size_t i = 0; i < CS_COUNT(forwarding); i++) {
        if (node->vendor.forwarding & ib_forwarding_in(forwarding[i].clear.attribute))
            sm_pass_ask(pass, &forwarding[i].clear, node->first_port, 0);
    }
}

/* ---- Virtual ports ---- */

/* Where a later block's number goes in the modifier is not public. The top index, which travels as
 * the port's count meanwhile, shows whether one of those is in use. */
static bool on_vport_states(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    uint16_t *count = &pass->fabric->ports[call.port].virtual_ports;

    *count = (uint16_t)(ib_count_active_virtual_ports(data) + (*count >= IB_VPORT_STATE_BLOCK));
    return true;
}

static const struct sm_op get_vport_states = {GET(IB_ATTR_VPORT_STATE), .answered = on_vport_states,
                                              .failed = sm_pass_ignore};

static bool on_virtualization(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    unsigned top = ib_read_virtual_port_top(data);

    pass->fabric->ports[call.port].virtual_ports = (uint16_t)top;
    if (top)
        sm_pass_ask(pass, &get_vport_states, call.port, 0);
    return true;
}

static const struct sm_op get_virtualization = {
    GET(IB_ATTR_VIRTUALIZATION_INFO), .answered = on_virtualization, .failed = sm_pass_ignore};

/* ---- Planes ---- */

static bool on_extended_node(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    struct fabric_node *node = fabric_node_of(pass->fabric, call.port);

    node->vendor.has_planes = ib_read_planes(data, node->info.type);
    return true;
}

static const struct sm_op get_extended_node = {
    GET(IB_ATTR_EXT_NODE_INFO), .answered = on_extended_node, .failed = sm_pass_ignore};

bool sm_may_have_planes(const struct fabric *fabric, fabric_port_id end_port)
{
    fabric_port_id peer = fabric->ports[end_port].peer;

    return fabric_on_switch(fabric, end_port) || end_port == fabric->local_port ||
           (peer != FABRIC_NONE && fabric->ports[peer].info.best_speed >= FABRIC_XDR);
}

/* ---- FDR10, which PortInfo shows as QDR ---- */

static bool on_extended_port(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    struct fabric_port *port = &pass->fabric->ports[call.port];

    if (ib_get(data, IB_EXT_PORT_FDR10_ACTIVE))
        port->info.speed = pass->fabric->ports[port->peer].info.speed = FABRIC_FDR10;
    return true;
}

static const struct sm_op get_extended_port = {
    GET(UMAD_SM_ATTR_MLNX_EXT_PORT_INFO), .answered = on_extended_port, .failed = sm_pass_ignore};

static bool tells_of_fdr10(const struct sm_pass *pass, fabric_port_id port)
{
    const struct fabric_node *node = fabric_node_of(pass->fabric, port);

    return pass->ports[port].read &&
           (node->vendor.attributes & FABRIC_HAS_EXT_PORT_INFO || ib_may_run_fdr10(&node->info));
}

/* A link's speed changes only when it trains. One end speaks for both. */
static void read_speed(struct sm_pass *pass, fabric_port_id id)
{
    struct fabric_port *port = &pass->fabric->ports[id];
    const struct fabric_port *before = sm_pass_port_before(pass, id);

    if (pass->incremental && pass->ports[id].found_active && before &&
        before->peer != FABRIC_NONE) {
        if (before->info.speed == FABRIC_FDR10)
            port->info.speed = FABRIC_FDR10;
    } else if (tells_of_fdr10(pass, id) && (id < port->peer || !tells_of_fdr10(pass, port->peer))) {
        sm_pass_ask(pass, &get_extended_port, id, port->number);
    }
}

/* ---- The stages ---- */

static bool may_have_virtual_ports(const struct sm_pass *pass, fabric_port_id port)
{
    const struct fabric_port_info *info = &pass->fabric->ports[port].info;

    return !fabric_on_switch(pass->fabric, port) && pass->ports[port].found_active &&
           (info->best_speed >= FABRIC_FDR || info->has_virtual_ports);
}

static void read_announced(struct sm_pass *pass, fabric_port_id end_port)
{
    if (fabric_on_switch(pass->fabric, end_port))
        read_forwarding(pass, end_port);
    else if (may_have_virtual_ports(pass, end_port) &&
             vendor_of(pass, end_port)->attributes & FABRIC_HAS_VIRTUALIZATION_INFO)
        sm_pass_ask(pass, &get_virtualization, end_port, 0);
}

static bool on_general_info(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    struct fabric_vendor_info *vendor = vendor_of(pass, call.port);

    vendor->answer = FABRIC_ANSWERED;
    vendor->attributes = ib_read_general_info(data);
    vendor->has_planes = vendor->attributes & FABRIC_HAS_PLANE_FILTER;
    if (vendor->attributes & FABRIC_HAS_EXT_NODE_INFO &&
        sm_may_have_planes(pass->fabric, call.port))
        sm_pass_ask(pass, &get_extended_node, call.port, 0);
    read_announced(pass, call.port);
    return true;
}

static void no_general_info(struct sm_pass *pass, struct sm_call call, uint16_t status)
{
    struct fabric_vendor_info *vendor = vendor_of(pass, call.port);

    if (status != SM_NO_REPLY)
        *vendor = (struct fabric_vendor_info){.answer = FABRIC_REFUSED};
    else if (++pass->ports[call.port].general_info_tries < GENERAL_INFO_TRIES)
        sm_pass_ask(pass, call.op, call.port, call.block);
    else if (vendor->answer == FABRIC_ANSWERED)
        read_announced(pass, call.port);
    else
        vendor->answer = FABRIC_IGNORED;
}

static const struct sm_op get_general_info = {
    GET(IB_ATTR_GENERAL_INFO),   .send_once = true,         .least_wait_ms = GENERAL_INFO_WAIT_MS,
    .answered = on_general_info, .failed = no_general_info,
};

static void read_general_info(struct sm_pass *pass, fabric_port_id end_port)
{
    pass->ports[end_port].general_info_tries = 0;
    sm_pass_ask(pass, &get_general_info, end_port, IB_GENERAL_INFO_CAPABILITIES);
}

/* What a standby has learnt may be out of date by now. */
static bool is_taking_over(const struct sm_pass *pass)
{
    return pass->role.state != IB_SM_STANDBY && pass->role.term != pass->memory->led_term;
}

static void read_switch(struct sm_pass *pass, fabric_port_id port0)
{
    uint8_t answer = vendor_of(pass, port0)->answer;

    /* One with no live link may have come back with other firmware. */
    if (answer == FABRIC_UNASKED || !pass->ports[port0].found_active || pass->thorough ||
        is_taking_over(pass) || (answer == FABRIC_IGNORED && !pass->incremental))
        read_general_info(pass, port0);
    else if (!pass->incremental)
        read_forwarding(pass, port0);
}

/* Only another SM makes virtual ports Active, so under fm a port needs no second look while it
 * stays up. */
static void read_host(struct sm_pass *pass, fabric_port_id id, const struct fabric_port *before)
{
    bool is_known = before && before->virtual_ports_known && !pass->thorough &&
                    !pass->env->observe && (pass->memory->follows_fm || !is_taking_over(pass));
    bool is_live = pass->ports[id].found_active;

    pass->fabric->ports[id].virtual_ports_known = true;
    if (is_live && is_known)
        return;
    if (may_have_virtual_ports(pass, id) || sm_may_have_planes(pass->fabric, id))
        read_general_info(pass, id);
}

static void read_end_port(struct sm_pass *pass, fabric_port_id id)
{
    struct fabric_port *port = &pass->fabric->ports[id];
    const struct fabric_node *node = fabric_node_of(pass->fabric, id);
    const struct fabric_port *before = sm_pass_port_before(pass, id);

    if (before && pass->ports[id].found_active) {
        port->virtual_ports = before->virtual_ports;
        port->virtual_ports_known = before->virtual_ports_known;
    }
    if (!pass->ports[id].read || !ib_is_mellanox(node->info.vendor_id, node->info.device_id))
        return;
    if (fabric_is_switch(node))
        read_switch(pass, id);
    else
        read_host(pass, id, before);
}

bool sm_has_vendor_attributes(struct sm_pass *pass)
{
    return pass->env->family == &ib_infiniband;
}

enum sm_step sm_read_vendor(struct sm_pass *pass)
{
    FABRIC_EACH_PORT(id, pass->fabric) {
        const struct fabric_port *port = &pass->fabric->ports[id];

        if (pass->round == 0 && port->guid && fabric_is_end_port(pass->fabric, id))
            read_end_port(pass, id);
        else if (pass->round > 0 && port->info.speed == FABRIC_QDR && port->peer != FABRIC_NONE)
            read_speed(pass, id);
    }
    return pass->round == 0 ? SM_AGAIN : SM_DONE;
}

static bool has_leftovers(const struct fabric *fabric, fabric_port_id id)
{
    const struct fabric_node *node = fabric_node_of(fabric, id);

    if (!fabric_is_switch(node))
        return fabric->ports[id].virtual_ports;
    return id == node->first_port && (node->vendor.forwarding || node->rewrite == FABRIC_REWRITTEN);
}

bool sm_has_leftovers(struct sm_pass *pass)
{
    FABRIC_EACH_PORT(id, pass->fabric) {
        if (has_leftovers(pass->fabric, id))
            return true;
    }
    return false;
}

enum sm_step sm_reread_vendor(struct sm_pass *pass)
{
    FABRIC_EACH_PORT(id, pass->fabric) {
        const struct fabric_node *node = fabric_node_of(pass->fabric, id);

        if (!has_leftovers(pass->fabric, id) || !pass->ports[id].read)
            continue;
        if (pass->round == 0 && node->vendor.answer == FABRIC_IGNORED)
            read_general_info(pass, id);
        else if (pass->round == 0)
            read_announced(pass, id);
        /* Its LFT can now be read back, to see what became of the writes. */
        else if (node->rewrite == FABRIC_REWRITTEN && !node->vendor.forwarding)
            pass->sweep_again = true;
    }
    return pass->round == 0 ? SM_AGAIN : SM_DONE;
}
