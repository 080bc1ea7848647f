/* The attributes that only Mellanox's devices have. Their layouts are public, but hardly any of the
 * firmware's behaviour is, so each doubt is a setting. */
#include "cs/alloc.h"
#include "ib/vendor_wire.h"
#include "sim/ib/ib.h"
#include "sim/ib/speeds.h"
#include "sim/model/adaptive.h"

#include <string.h>

enum {
    AR_GROUPS = 2048,
    PRIVATE_LFT_MODES = 2,
};

static const struct ar_mode {
    unsigned mode;
    ib_field field;
} ar_modes[] = {
    {SIM_ADAPTIVE_ROUTING, IB_AR_ENABLED},
    {SIM_SHIELD, IB_AR_FALLBACK_ENABLED},
    {SIM_HASHED_FORWARDING, IB_AR_HBF_ENABLED},
};

static bool is_mellanox(const struct sim *sim, fabric_node_id node)
{
    const struct fabric_node_info *info = &fabric_node(sim->fabric, node)->info;

    return ib_is_mellanox(info->vendor_id, info->device_id);
}

/* Adapters have had virtual ports since ConnectX-4, the first for EDR. */
static bool has_virtual_ports(const struct sim *sim, fabric_port_id port)
{
    return !sim_on_switch(sim, port) && fabric_port(sim->fabric, port)->info.speed >= FABRIC_EDR;
}

static uint16_t general_info(struct sim_smp *smp)
{
    bool is_switch = sim_on_switch(smp->sim, smp->end_port);
    bool has_planes = smp->sim->nodes[smp->node].planes > 1;

    if (smp->modifier != IB_GENERAL_INFO_CAPABILITIES)
        return UMAD_STATUS_INVALID_ATTR_VALUE;
    ib_put(smp->data, IB_GENERAL_HAS_PRIVATE_LFTS, is_switch);
    ib_put(smp->data, IB_GENERAL_HAS_AR, is_switch);
    ib_put(smp->data, IB_GENERAL_HAS_LATER_AR, is_switch);
    ib_put(smp->data, IB_GENERAL_HAS_EXT_PORT_INFO, true);
    ib_put(smp->data, IB_GENERAL_HAS_EXT_NODE_INFO, smp->sim->nodes[smp->node].planes > 0);
    ib_put(smp->data, IB_GENERAL_HAS_VIRTUALIZATION, has_virtual_ports(smp->sim, smp->end_port));
    ib_put(smp->data, IB_GENERAL_HAS_PLANE_FILTER, has_planes && !is_switch);
    return UMAD_STATUS_SUCCESS;
}

static uint16_t ar_info(struct sim_smp *smp)
{
    for (const struct ar_mode *ar = ar_modes; ar < ar_modes + CS_COUNT(ar_modes); ar++) {
        if (smp->set && smp->sim->options.vendor_set_ends_ar && !ib_get(smp->data, ar->field))
            sim_adaptive_end(smp->sim, smp->node, ar->mode);
    }
    memset(smp->data, 0, IB_SMP_DATA_SIZE);
    ib_put(smp->data, IB_AR_FALLBACK_SUPPORTED, true);
    ib_put(smp->data, IB_AR_GROUP_CAP, AR_GROUPS);
    for (const struct ar_mode *ar = ar_modes; ar < ar_modes + CS_COUNT(ar_modes); ar++)
        ib_put(smp->data, ar->field, (sim_adaptive_modes(smp->sim, smp->node) & ar->mode) != 0);
    return UMAD_STATUS_SUCCESS;
}

static uint16_t private_lft_info(struct sim_smp *smp)
{
    if (smp->set && smp->sim->options.vendor_set_ends_ar &&
        !ib_get(smp->data, IB_PRIVATE_LFT_ACTIVE_MODE))
        sim_adaptive_end(smp->sim, smp->node, SIM_PRIVATE_LFTS);
    memset(smp->data, 0, IB_SMP_DATA_SIZE);
    ib_put(smp->data, IB_PRIVATE_LFT_MODE_CAP, PRIVATE_LFT_MODES);
    ib_put(smp->data, IB_PRIVATE_LFT_ACTIVE_MODE,
           (sim_adaptive_modes(smp->sim, smp->node) & SIM_PRIVATE_LFTS) != 0);
    return UMAD_STATUS_SUCCESS;
}

static uint16_t extended_node_info(struct sim_smp *smp)
{
    unsigned planes = smp->sim->nodes[smp->node].planes;

    if (planes > 1 && !sim_on_switch(smp->sim, smp->end_port))
        ib_put(smp->data, IB_EXT_NODE_TYPE, IB_MULTI_PLANE_ADAPTER);
    ib_put(smp->data, IB_EXT_NODE_MOST_PLANES, planes);
    return UMAD_STATUS_SUCCESS;
}

/* The only place where FDR10 differs from QDR. */
static uint16_t extended_port_info(struct sim_smp *smp)
{
    fabric_port_id port = sim_sma_port(smp, smp->modifier);

    if (port == FABRIC_NONE)
        return sim_sma_beyond_capacity(smp);

    bool supported = fabric_port(smp->sim->fabric, port)->info.speed == FABRIC_FDR10;
    ib_put(smp->data, IB_EXT_PORT_FDR10_SUPPORTED, supported);
    ib_put(smp->data, IB_EXT_PORT_FDR10_ENABLED, supported);
    ib_put(smp->data, IB_EXT_PORT_FDR10_ACTIVE, sim_active_speed(smp->sim, port) == FABRIC_FDR10);
    return UMAD_STATUS_SUCCESS;
}

static uint16_t virtualization_info(struct sim_smp *smp)
{
    unsigned live = smp->sim->ports[smp->end_port].virtual_ports;

    ib_put(smp->data, IB_VIRTUALIZATION_VPORT_CAP, SIM_MOST_VIRTUAL_PORTS + 1);
    ib_put(smp->data, IB_VIRTUALIZATION_TOP, live);
    ib_put(smp->data, IB_VIRTUALIZATION_ENABLED, live > 0);
    return UMAD_STATUS_SUCCESS;
}

/* Index 0 is the physical function. */
static uint16_t vport_state(struct sim_smp *smp)
{
    unsigned top = smp->sim->ports[smp->end_port].virtual_ports;

    if (smp->modifier > SIM_MOST_VIRTUAL_PORTS / IB_VPORT_STATE_BLOCK)
        return sim_sma_beyond_capacity(smp);
    for (unsigned i = 0; i < IB_VPORT_STATE_BLOCK; i++)
        ib_put(smp->data, IB_VPORT_STATE(i),
               top && smp->modifier * IB_VPORT_STATE_BLOCK + i <= top ? FABRIC_ACTIVE
                                                                      : FABRIC_DOWN);
    return UMAD_STATUS_SUCCESS;
}

static uint16_t serve_newer(struct sim_smp *smp)
{
    bool shows_ar = sim_on_switch(smp->sim, smp->end_port) && smp->sim->options.ar_info_readable;
    bool shows_vports = !smp->set && has_virtual_ports(smp->sim, smp->end_port);

    if (smp->attribute == IB_ATTR_GENERAL_INFO && !smp->set)
        return general_info(smp);
    if (smp->attribute == IB_ATTR_AR_INFO && shows_ar)
        return ar_info(smp);
    if (smp->attribute == IB_ATTR_PRIVATE_LFT_INFO && shows_ar)
        return private_lft_info(smp);
    if (smp->attribute == IB_ATTR_EXT_NODE_INFO && !smp->set && smp->sim->nodes[smp->node].planes)
        return extended_node_info(smp);
    if (smp->attribute == IB_ATTR_VIRTUALIZATION_INFO && shows_vports)
        return virtualization_info(smp);
    if (smp->attribute == IB_ATTR_VPORT_STATE && shows_vports)
        return vport_state(smp);
    return sim_sma_unsupported(smp);
}

uint16_t sim_ib_serve_vendor(struct sim_smp *smp)
{
    const struct sim_options *options = &smp->sim->options;
    bool is_known = is_mellanox(smp->sim, smp->node);

    if (smp->attribute == UMAD_SM_ATTR_MLNX_EXT_PORT_INFO && !smp->set)
        return extended_port_info(smp);
    if (is_known && options->general_info)
        return serve_newer(smp);
    smp->unanswered = options->vendor_silence;
    return sim_sma_unsupported(smp);
}

bool sim_ib_leave_adaptive(struct sim *sim, fabric_node_id node, unsigned modes)
{
    if (!is_mellanox(sim, node))
        return false;
    if (modes)
        sim_adaptive_freeze(sim, node);
    return true;
}

bool sim_leave_virtual_ports(struct sim *sim, fabric_port_id port, unsigned count)
{
    if (sim->options.omni_path || !is_mellanox(sim, fabric_port(sim->fabric, port)->node) ||
        !has_virtual_ports(sim, port) || sim_state(sim, port) != FABRIC_ACTIVE ||
        count > SIM_MOST_VIRTUAL_PORTS)
        return false;
    sim->ports[port].virtual_ports = (uint16_t)count;
    return true;
}

bool sim_give_planes(struct sim *sim, fabric_node_id node, unsigned planes)
{
    if (sim->options.omni_path || !is_mellanox(sim, node) || planes > SIM_MOST_PLANES)
        return false;
    sim->nodes[node].planes = (uint8_t)planes;
    return true;
}
