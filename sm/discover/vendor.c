/* GeneralInfo says which of the other attributes a device has, and only those are asked for. A node
 * is asked when it is new to this SM, so a sweep that follows a fault sends nothing here. */
#include "sm/discover/discover.h"

#include "cs/alloc.h"
#include "ib/vendor.h"

#include <string.h>

/* Old firmware may ignore GeneralInfo, so the usual retries would take a sound node for silent. */
enum {
    GENERAL_INFO_TRIES = 4,
    GENERAL_INFO_WAIT_MS = 100,
};

static struct fabric_vendor_info *vendor_of(const struct sm_sweep *sweep, fabric_port_id port)
{
    return &fabric_edit_node_of(sweep->fabric, port)->vendor;
}

#define GET(id) .method = UMAD_METHOD_GET, .attribute = (id)

/* ---- Switches that route by themselves ---- */

static uint32_t image_index(struct sm_call call)
{
    return call.op->attribute == IB_ATTR_PRIVATE_LFT_INFO;
}

static bool on_forwarding(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    struct fabric_node *node = fabric_edit_node_of(sweep->fabric, call.port);
    uint8_t found = ib_read_forwarding(call.op->attribute, data);

    node->vendor.forwarding &= ~ib_forwarding_in(call.op->attribute);
    node->vendor.forwarding |= found;
    if (found)
        fabric_table_put(&node->tables[FABRIC_FORWARDING_IMAGES], image_index(call), data,
                         IB_SMP_DATA_SIZE);
    return true;
}

static void no_forwarding(struct sm_sweep *sweep, struct sm_call call, uint16_t status)
{
    (void)status;
    vendor_of(sweep, call.port)->forwarding |= FABRIC_FORWARDING_UNREAD;
}

static void fill_forwarding(struct sm_sweep *sweep, struct sm_call call, uint8_t *data)
{
    const struct fabric_node *node = fabric_node_of(sweep->fabric, call.port);

    memcpy(data, fabric_table_get(node->tables[FABRIC_FORWARDING_IMAGES], image_index(call)),
           IB_SMP_DATA_SIZE);
    ib_clear_forwarding(call.op->attribute, data);
}

/* Only a Get that follows shows whether it was obeyed. */
static bool on_cleared(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    (void)sweep, (void)call, (void)data;
    return true;
}

#define FORWARDING(id)                                                         \
    {GET(id), .answered = on_forwarding, .failed = no_forwarding},             \
    {                                                                          \
        .method = UMAD_METHOD_SET, .attribute = (id), .fill = fill_forwarding, \
        .answered = on_cleared, .failed = sm_report                            \
    }

static const struct {
    uint8_t announced_by;
    struct sm_op get, clear;
} forwarding[] = {
    {FABRIC_HAS_AR_INFO, FORWARDING(IB_ATTR_AR_INFO)},
    {FABRIC_HAS_PRIVATE_LFT_INFO, FORWARDING(IB_ATTR_PRIVATE_LFT_INFO)},
};

static void read_forwarding(struct sm_sweep *sweep, fabric_port_id port0)
{
    struct fabric_vendor_info *vendor = vendor_of(sweep, port0);

    vendor->forwarding &= ~FABRIC_FORWARDING_UNREAD;
    for (size_t i = 0; i < CS_COUNT(forwarding); i++) {
        if (vendor->attributes & forwarding[i].announced_by)
            sm_ask(sweep, &forwarding[i].get, port0, 0);
        else
            vendor->forwarding &= ~ib_forwarding_in(forwarding[i].get.attribute);
    }
}

void sm_end_adaptive_routing(struct sm_sweep *sweep, fabric_node_id id)
{
    const struct fabric_node *node = fabric_node(sweep->fabric, id);

    for (size_t i = 0; i < CS_COUNT(forwarding); i++) {
        if (node->vendor.forwarding & ib_forwarding_in(forwarding[i].clear.attribute))
            sm_ask(sweep, &forwarding[i].clear, node->first_port, 0);
    }
}

/* ---- Virtual ports ---- */

/* Where a later block's number goes in the modifier is not public. The top index, which travels as
 * the port's count meanwhile, shows whether one of those is in use. */
static bool on_vport_states(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    uint16_t *count = &fabric_edit_port(sweep->fabric, call.port)->virtual_ports;

    *count = (uint16_t)(ib_count_active_virtual_ports(data) + (*count >= IB_VPORT_STATE_BLOCK));
    return true;
}

static const struct sm_op get_vport_states = {GET(IB_ATTR_VPORT_STATE), .answered = on_vport_states,
                                              .failed = sm_ignore};

static bool on_virtualization(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    unsigned top = ib_read_virtual_port_top(data);

    fabric_edit_port(sweep->fabric, call.port)->virtual_ports = (uint16_t)top;
    if (top)
        sm_ask(sweep, &get_vport_states, call.port, 0);
    return true;
}

static const struct sm_op get_virtualization = {GET(IB_ATTR_VIRTUALIZATION_INFO),
                                                .answered = on_virtualization, .failed = sm_ignore};

/* ---- Planes ---- */

static bool on_extended_node(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    struct fabric_node *node = fabric_edit_node_of(sweep->fabric, call.port);

    node->vendor.has_planes = ib_read_planes(data, node->info.type);
    return true;
}

static const struct sm_op get_extended_node = {GET(IB_ATTR_EXT_NODE_INFO),
                                               .answered = on_extended_node, .failed = sm_ignore};

bool sm_may_have_planes(const struct fabric *fabric, fabric_port_id end_port)
{
    fabric_port_id peer = fabric_peer(fabric, end_port);

    return fabric_on_switch(fabric, end_port) || end_port == fabric->local_port ||
           (peer != FABRIC_NONE && fabric_port(fabric, peer)->info.best_speed >= FABRIC_XDR);
}

/* ---- FDR10, which PortInfo shows as QDR ---- */

static bool on_extended_port(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    struct fabric_port *port = fabric_edit_port(sweep->fabric, call.port);

    if (ib_get(data, IB_EXT_PORT_FDR10_ACTIVE))
        port->info.speed = fabric_edit_port(sweep->fabric, port->peer)->info.speed = FABRIC_FDR10;
    return true;
}

static const struct sm_op get_extended_port = {GET(UMAD_SM_ATTR_MLNX_EXT_PORT_INFO),
                                               .answered = on_extended_port, .failed = sm_ignore};

static bool tells_of_fdr10(const struct sm_sweep *sweep, fabric_port_id port)
{
    const struct fabric_node *node = fabric_node_of(sweep->fabric, port);

    return fabric_port(sweep->fabric, port)->read &&
           (node->vendor.attributes & FABRIC_HAS_EXT_PORT_INFO || ib_may_run_fdr10(&node->info));
}

/* A link's speed changes only when it trains. One end speaks for both. */
static void read_speed(struct sm_sweep *sweep, fabric_port_id id)
{
    struct fabric_port *port = fabric_edit_port(sweep->fabric, id);
    const struct fabric_port *before = sm_port_before(sweep, id);

    if (sweep->incremental && fabric_port(sweep->fabric, id)->found_active && before &&
        before->peer != FABRIC_NONE) {
        if (before->info.speed == FABRIC_FDR10)
            port->info.speed = FABRIC_FDR10;
    } else if (tells_of_fdr10(sweep, id) &&
               (id < port->peer || !tells_of_fdr10(sweep, port->peer))) {
        sm_ask(sweep, &get_extended_port, id, port->number);
    }
}

/* ---- The stages ---- */

static bool may_have_virtual_ports(const struct sm_sweep *sweep, fabric_port_id port)
{
    const struct fabric_port_info *info = &fabric_port(sweep->fabric, port)->info;

    return !fabric_on_switch(sweep->fabric, port) &&
           fabric_port(sweep->fabric, port)->found_active &&
           (info->best_speed >= FABRIC_FDR || info->has_virtual_ports);
}

static void read_announced(struct sm_sweep *sweep, fabric_port_id end_port)
{
    if (fabric_on_switch(sweep->fabric, end_port))
        read_forwarding(sweep, end_port);
    else if (may_have_virtual_ports(sweep, end_port) &&
             vendor_of(sweep, end_port)->attributes & FABRIC_HAS_VIRTUALIZATION_INFO)
        sm_ask(sweep, &get_virtualization, end_port, 0);
}

static bool on_general_info(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    struct fabric_vendor_info *vendor = vendor_of(sweep, call.port);

    vendor->answer = FABRIC_ANSWERED;
    vendor->attributes = ib_read_general_info(data);
    vendor->has_planes = vendor->attributes & FABRIC_HAS_PLANE_FILTER;
    if (vendor->attributes & FABRIC_HAS_EXT_NODE_INFO &&
        sm_may_have_planes(sweep->fabric, call.port))
        sm_ask(sweep, &get_extended_node, call.port, 0);
    read_announced(sweep, call.port);
    return true;
}

static const struct sm_op get_general_info[GENERAL_INFO_TRIES];

static void no_general_info(struct sm_sweep *sweep, struct sm_call call, uint16_t status)
{
    struct fabric_vendor_info *vendor = vendor_of(sweep, call.port);

    if (status != SM_NO_REPLY)
        *vendor = (struct fabric_vendor_info){.answer = FABRIC_REFUSED};
    else if (call.op < &get_general_info[GENERAL_INFO_TRIES - 1])
        sm_ask(sweep, call.op + 1, call.port, call.block);
    else if (vendor->answer == FABRIC_ANSWERED)
        read_announced(sweep, call.port);
    else
        vendor->answer = FABRIC_IGNORED;
}

#define TRY_GENERAL_INFO                                                                   \
    {                                                                                      \
        GET(IB_ATTR_GENERAL_INFO), .most_sends = 1, .least_wait_ms = GENERAL_INFO_WAIT_MS, \
                                   .answered = on_general_info, .failed = no_general_info  \
    }

/* One for each try. */
static const struct sm_op get_general_info[GENERAL_INFO_TRIES] = {
    TRY_GENERAL_INFO, TRY_GENERAL_INFO, TRY_GENERAL_INFO, TRY_GENERAL_INFO};

static void read_general_info(struct sm_sweep *sweep, fabric_port_id end_port)
{
    sm_ask(sweep, get_general_info, end_port, IB_GENERAL_INFO_CAPABILITIES);
}

/* What a standby has learnt may be out of date by now. */
static bool is_taking_over(const struct sm_sweep *sweep)
{
    return sweep->role.state != IB_SM_STANDBY &&
           sweep->role.term != sweep->parts.mastership->led_term;
}

static void read_switch(struct sm_sweep *sweep, fabric_port_id port0)
{
    uint8_t answer = vendor_of(sweep, port0)->answer;

    /* One with no live link may have come back with other firmware. */
    if (answer == FABRIC_UNASKED || !fabric_port(sweep->fabric, port0)->found_active ||
        sweep->cause.thorough || is_taking_over(sweep) ||
        (answer == FABRIC_IGNORED && !sweep->incremental))
        read_general_info(sweep, port0);
    else if (!sweep->incremental)
        read_forwarding(sweep, port0);
}

/* Only another SM makes virtual ports Active, so under fm a port needs no second look while it
 * stays up. */
static void read_host(struct sm_sweep *sweep, fabric_port_id id)
{
    struct fabric_port *port = fabric_edit_port(sweep->fabric, id);
    bool is_known = port->virtual_ports_known && !sweep->cause.thorough && !sweep->env->observe &&
                    (sweep->parts.mastership->follows_fm || !is_taking_over(sweep));

    port->virtual_ports_known = true;
    if (!is_known && (may_have_virtual_ports(sweep, id) || sm_may_have_planes(sweep->fabric, id)))
        read_general_info(sweep, id);
}

static enum sm_step read_nodes(struct sm_sweep *sweep)
{
    FABRIC_EACH_CHANGED_PORT(id, sweep->fabric, sweep->changes) {
        if (!fabric_is_end_port(sweep->fabric, id))
            continue;

        struct fabric_port *port = fabric_edit_port(sweep->fabric, id);
        const struct fabric_node *node = fabric_node_of(sweep->fabric, id);

        if (!port->found_active) {
            port->virtual_ports = 0;
            port->virtual_ports_known = false;
        }
        if (port->read && ib_is_mellanox(node->info.vendor_id, node->info.device_id))
            (fabric_is_switch(node) ? read_switch : read_host)(sweep, id);
    }
    return SM_DONE;
}

static enum sm_step read_speeds(struct sm_sweep *sweep)
{
    FABRIC_EACH_CHANGED_PORT(id, sweep->fabric, sweep->changes) {
        if (fabric_port(sweep->fabric, id)->info.speed == FABRIC_QDR &&
            fabric_peer(sweep->fabric, id) != FABRIC_NONE)
            read_speed(sweep, id);
    }
    return SM_DONE;
}

static bool is_infiniband(const struct sm_sweep *sweep)
{
    return sweep->env->family == &ib_infiniband;
}

const struct sm_stage sm_read_vendor = {"vendor", is_infiniband,
                                        .steps = {read_nodes, read_speeds}};

/* Whether anything that an earlier SM left on was still so when it was last read. */
static bool has_leftovers(const struct fabric *fabric, fabric_port_id end_port)
{
    const struct fabric_node *node = fabric_node_of(fabric, end_port);

    if (!fabric_is_end_port(fabric, end_port))
        return false;
    if (!fabric_is_switch(node))
        return fabric_port(fabric, end_port)->virtual_ports;
    return node->vendor.forwarding || node->wanted.rewrite == FABRIC_REWRITTEN;
}

static bool any_has_leftovers(const struct sm_sweep *sweep)
{
    const struct fabric_changes *unusual = sm_unusual_nodes(sweep);

    FABRIC_EACH_CHANGED_PORT(id, sweep->fabric, unusual) {
        if (has_leftovers(sweep->fabric, id))
            return true;
    }
    return false;
}

static enum sm_step reread_leftovers(struct sm_sweep *sweep)
{
    const struct fabric_changes *unusual = sm_unusual_nodes(sweep);

    FABRIC_EACH_CHANGED_PORT(id, sweep->fabric, unusual) {
        bool ignores = fabric_node_of(sweep->fabric, id)->vendor.answer == FABRIC_IGNORED;

        if (has_leftovers(sweep->fabric, id) && fabric_port(sweep->fabric, id)->read)
            (ignores ? read_general_info : read_announced)(sweep, id);
    }
    return SM_DONE;
}

/* Such an LFT can now be read back, to see what became of the writes. */
static enum sm_step review_rewrites(struct sm_sweep *sweep)
{
    const struct fabric_changes *unusual = sm_unusual_nodes(sweep);

    FABRIC_EACH_CHANGED_NODE(id, unusual) {
        const struct fabric_node *node = fabric_node(sweep->fabric, id);

        if (!node->silent && node->wanted.rewrite == FABRIC_REWRITTEN && !node->vendor.forwarding)
            sm_sweep_again(sweep, SM_SWEEP_AGAIN);
    }
    return SM_DONE;
}

const struct sm_stage sm_reread_vendor = {"reread-vendor", any_has_leftovers,
                                          .steps = {reread_leftovers, review_rewrites}};
