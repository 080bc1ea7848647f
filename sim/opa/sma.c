/* How a request is taken apart: into segments if it is an Aggregate, and into blocks. */
#include "sim/opa/sma.h"

#include "cs/alloc.h"

#include <string.h>

enum trait {
    COUNTED = 1 << 0,   /* the modifier says how many blocks there are */
    ADDRESSED = 1 << 1, /* there is one block, but the modifier need not be 0 */
    READ_ONLY = 1 << 2,
    SWITCHES_ONLY = 1 << 3,
    HFIS_ONLY = 1 << 4,
    SHOWN_IF_REFUSED = 1 << 5, /* other refusals come as a bare header */
};

static const struct attribute {
    uint16_t id;
    uint16_t size;
    unsigned traits;
    uint16_t (*serve)(struct sim_smp *smp);
    uint16_t (*serve_port)(struct sim_smp *smp, fabric_port_id port, uint8_t *block);
} attributes[] = {
    {UMAD_SM_ATTR_LINEAR_FT, OPA_TABLE_BLOCK_SIZE, COUNTED | SWITCHES_ONLY, .serve = sim_opa_lft},
    {UMAD_SM_ATTR_PORT_INFO, OPA_PORT_INFO_SIZE, COUNTED | SHOWN_IF_REFUSED,
     .serve_port = sim_opa_port_info},
    {OPA_ATTR_PORT_STATE_INFO, OPA_PORT_STATE_INFO_SIZE, COUNTED | SHOWN_IF_REFUSED,
     .serve_port = sim_opa_port_state_info},
    {UMAD_SM_ATTR_NODE_INFO, OPA_NODE_INFO_SIZE, READ_ONLY, .serve = sim_opa_node_info},
    {UMAD_SM_ATTR_NODE_DESC, FABRIC_DESCRIPTION_SIZE, READ_ONLY, .serve = sim_opa_node_description},
    {UMAD_SM_ATTR_SWITCH_INFO, OPA_SWITCH_INFO_SIZE, SWITCHES_ONLY, .serve = sim_opa_switch_info},
    {UMAD_SM_ATTR_PKEY_TABLE, OPA_TABLE_BLOCK_SIZE, COUNTED, .serve = sim_opa_pkeys},
    {UMAD_SM_ATTR_MCAST_FT, OPA_TABLE_BLOCK_SIZE, COUNTED | SWITCHES_ONLY, .serve = sim_opa_mft},
    {OPA_ATTR_SL_TO_SC, OPA_MAP_SIZE, .serve = sim_opa_sl_to_sc},
    {OPA_ATTR_SC_TO_SL, OPA_MAP_SIZE, .serve = sim_opa_sc_to_sl},
    {OPA_ATTR_SC_TO_SC, OPA_MAP_SIZE, COUNTED | SWITCHES_ONLY, .serve = sim_opa_sc_to_sc},
    {OPA_ATTR_SC_TO_SC_MULTI, OPA_SC_TO_SC_MULTI_SIZE, COUNTED | SWITCHES_ONLY,
     .serve = sim_opa_sc_to_sc_multi},
    {OPA_ATTR_SC_TO_VLT, OPA_MAP_SIZE, COUNTED, .serve_port = sim_opa_sc_to_vl},
    {OPA_ATTR_SC_TO_VLNT, OPA_MAP_SIZE, COUNTED, .serve_port = sim_opa_sc_to_vl},
    {UMAD_SM_ATTR_VL_ARB_TABLE, OPA_VL_ARBITRATION_SIZE, COUNTED,
     .serve_port = sim_opa_vl_arbitration},
    {OPA_ATTR_BUFFER_CONTROL, OPA_BUFFER_CONTROL_SIZE, COUNTED,
     .serve_port = sim_opa_buffer_control},
    {UMAD_SM_ATTR_LED_INFO, OPA_LED_INFO_SIZE, COUNTED, .serve_port = sim_opa_led_info},
    {OPA_ATTR_CABLE_INFO, OPA_CABLE_INFO_SIZE, ADDRESSED | READ_ONLY, .serve = sim_opa_cable_info},
    {OPA_ATTR_CONGESTION_INFO, OPA_CONGESTION_INFO_SIZE, READ_ONLY,
     .serve = sim_opa_congestion_info},
    {OPA_ATTR_SWITCH_CONGESTION, OPA_SWITCH_CONGESTION_SIZE, SWITCHES_ONLY,
     .serve = sim_opa_congestion_setting},
    {OPA_ATTR_HFI_CONGESTION, OPA_HFI_CONGESTION_SIZE, HFIS_ONLY,
     .serve = sim_opa_congestion_setting},
};

/* The data of an SMP, or of one of its segments. */
struct extent {
    size_t room;
    size_t given;    /* by the request */
    size_t answered; /* by the response */
};

uint16_t sim_opa_bad_modifier(const struct sim_smp *smp)
{
    if (smp->set)
        SIM_BROKE(smp->sim, SIM_RULE_MODIFIER, smp->end_port,
                  "0x%08x is no valid modifier for attribute 0x%04x", smp->modifier,
                  smp->attribute);
    return UMAD_STATUS_INVALID_ATTR_VALUE;
}

fabric_port_id sim_opa_named_port(const struct sim_smp *smp, unsigned number)
{
    return sim_sma_port(smp, sim_on_switch(smp->sim, smp->end_port) ? number : 0);
}

static const struct attribute *find_attribute(const struct sim_smp *smp)
{
    unsigned barred = sim_on_switch(smp->sim, smp->end_port) ? HFIS_ONLY : SWITCHES_ONLY;

    if (smp->set)
        barred |= READ_ONLY;
    for (size_t i = 0; i < CS_COUNT(attributes); i++) {
        if (attributes[i].id == smp->attribute && !(attributes[i].traits & barred))
            return &attributes[i];
    }
    return NULL;
}

/* A port that refuses does not keep the later ones from being set. */
static uint16_t serve_ports(struct sim_smp *smp, const struct attribute *attribute)
{
    const struct fabric_node *node = fabric_node(smp->sim->fabric, smp->node);
    unsigned count = sim_opa_asks(smp, OPA_MOD_COUNT);
    bool all = sim_opa_asks(smp, OPA_MOD_ALL_PORTS);
    fabric_port_id first = sim_opa_named_port(smp, sim_opa_asks(smp, OPA_MOD_PORT));
    fabric_port_id last = fabric_is_switch(node) ? node->first_port + node->info.port_count : first;
    uint8_t request[OPA_VL_ARBITRATION_SIZE];
    uint16_t status = UMAD_STATUS_SUCCESS;

    if (all && (!smp->set || count != 1 || smp->attribute == OPA_ATTR_PORT_STATE_INFO))
        return sim_opa_bad_modifier(smp);
    if (first == FABRIC_NONE || first + count - 1 > last)
        return sim_sma_beyond_capacity(smp);
    memcpy(request, smp->data, attribute->size);
    for (fabric_port_id port = first; port <= (all ? last : first + count - 1); port++) {
        uint8_t *block = smp->data + (all ? 0 : (port - first) * opa_padded(attribute->size));

        if (all)
            memcpy(block, request, attribute->size);

        uint16_t result = attribute->serve_port(smp, port, block);
        status = status ? status : result;
    }
    return status;
}

static uint16_t serve_attribute(struct sim_smp *smp, struct extent *extent)
{
    const struct attribute *attribute = find_attribute(smp);

    /* Without IsSM, SMInfo is the firmware's to refuse, and its sender could not know. */
    if (!attribute)
        return smp->attribute == UMAD_SM_ATTR_SM_INFO ? UMAD_STATUS_ATTR_NOT_SUPPORTED
                                                      : sim_sma_unsupported(smp);

    size_t count = attribute->traits & COUNTED ? sim_opa_asks(smp, OPA_MOD_COUNT) : 1;
    size_t stride = opa_padded(attribute->size);
    if (!count || count * stride > extent->room ||
        (smp->modifier && !(attribute->traits & (COUNTED | ADDRESSED))))
        return sim_opa_bad_modifier(smp);
    if (sim_sma_is_chosen_for_refusal(smp, smp->modifier))
        return UMAD_STATUS_INVALID_ATTR_VALUE;
    if (smp->set && extent->given < (count - 1) * stride + attribute->size)
        SIM_BROKE(smp->sim, SIM_RULE_SHORT_SET, smp->end_port,
                  "a Set of attribute 0x%04x, modifier 0x%08x, has only %zu bytes of data",
                  smp->attribute, smp->modifier, extent->given);
    if (!smp->set)
        memset(smp->data, 0, count * stride);

    uint16_t status = attribute->serve ? attribute->serve(smp) : serve_ports(smp, attribute);
    if (!status || (attribute->traits & SHOWN_IF_REFUSED))
        extent->answered = count * stride;
    return status;
}

/* Ends at the first segment that fails, and leaves the later ones as they came. */
static uint16_t serve_aggregate(struct sim_smp *smp, struct extent *whole)
{
    unsigned count = sim_opa_asks(smp, OPA_MOD_SEGMENTS);
    uint8_t *start = smp->data;
    uint16_t status = UMAD_STATUS_SUCCESS;
    size_t used = 0;

    if (!count || count > OPA_MOST_SEGMENTS)
        return SIM_OPA_REFUSE(smp, SIM_RULE_AGGREGATE, smp->end_port,
                              "an Aggregate cannot have %u segments", count);
    if (sim_sma_is_chosen_for_refusal(smp, smp->modifier))
        return UMAD_STATUS_INVALID_ATTR_VALUE;
    for (unsigned i = 0; i < count && !status; i++) {
        uint8_t *segment = start + used;
        size_t data = used + OPA_SEGMENT_DATA;
        struct extent extent = {0};

        if (data <= whole->given)
            extent.room = ib_get(segment, OPA_SEGMENT_WORDS) * OPA_ALIGNMENT;
        if (data > whole->given || data + extent.room > whole->room)
            return SIM_OPA_REFUSE(smp, SIM_RULE_AGGREGATE, smp->end_port,
                                  "segment %u of an Aggregate lies beyond its end", i + 1);
        extent.given = CS_MIN(extent.room, whole->given - data);
        smp->attribute = (uint16_t)ib_get(segment, OPA_SEGMENT_ATTRIBUTE);
        smp->modifier = (uint32_t)ib_get(segment, OPA_SEGMENT_MODIFIER);
        smp->data = start + data;
        if (smp->set && smp->attribute < SIM_COUNTED_ATTRIBUTES)
            smp->sim->counts.sets_of[smp->attribute]++;
        status = serve_attribute(smp, &extent);
        used = data + extent.room;

        /* An HFI marks the segment for every status but this one. */
        if (status &&
            (status != UMAD_STATUS_INVALID_ATTR_VALUE || sim_on_switch(smp->sim, smp->end_port)))
            ib_put(segment, OPA_SEGMENT_ERROR, 1);
    }
    whole->answered = CS_MAX(used, whole->given);
    return status;
}

/* Just enough for a program to find out that the port is not InfiniBand's. */
static uint16_t serve_ib_format(struct sim_smp *smp)
{
    smp->data = smp->packet->mad + IB_SMP_DATA;
    if (smp->set || smp->attribute != UMAD_SM_ATTR_NODE_INFO)
        return sim_sma_unsupported(smp);
    memset(smp->data, 0, IB_SMP_DATA_SIZE);
    return sim_opa_ib_node_info(smp);
}

static bool has_versions(const uint8_t *mad, unsigned base_version, unsigned class_version)
{
    return ib_get(mad, IB_MAD_BASE_VERSION) == base_version &&
           ib_get(mad, IB_MAD_CLASS_VERSION) == class_version;
}

uint16_t sim_opa_serve(struct sim_smp *smp)
{
    struct sim_packet *packet = smp->packet;
    size_t header = sim_is_directed(packet->mad) ? OPA_DIRECTED_DATA : OPA_LID_ROUTED_DATA;
    struct extent extent = {.room = OPA_MAD_SIZE - header,
                            .given = CS_MAX(packet->length, header) - header};
    uint16_t status;

    if (has_versions(packet->mad, UMAD_BASE_VERSION, IB_SMP_CLASS_VERSION))
        return serve_ib_format(smp);
    if (!has_versions(packet->mad, OPA_BASE_VERSION, OPA_CLASS_VERSION)) {
        SIM_BROKE(smp->sim, SIM_RULE_SMP_HEADER, smp->end_port, "an SMP's versions are not 0x80");
        return UMAD_STATUS_BAD_VERSION;
    }
    smp->data = packet->mad + header;
    if (sim_chance(smp->sim, smp->sim->options.busy))
        status = UMAD_STATUS_BUSY;
    else if (smp->attribute == OPA_ATTR_AGGREGATE)
        status = serve_aggregate(smp, &extent);
    else
        status = serve_attribute(smp, &extent);
    packet->length = header + opa_padded(extent.answered);
    return status;
}
