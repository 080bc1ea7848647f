/* Omni-Path's SMPs around their data: headers, modifiers and Aggregates. */
#include "opa/private.h"

#include "cs/alloc.h"

#include <string.h>

enum {
    DIRECTED_ROOM = OPA_MAD_SIZE - OPA_DIRECTED_DATA,
    MOST_SEGMENT_DATA = 127 * OPA_ALIGNMENT,
    MOST_COUNT = UINT8_MAX,
};

static const struct format {
    uint16_t attribute;
    uint16_t size;
    bool is_counted;
    bool runs_on; /* neighbouring ports or blocks may share one modifier */
} formats[] = {
    {UMAD_SM_ATTR_LINEAR_FT, OPA_TABLE_BLOCK_SIZE, true, true},
    /* The vendor's manager never asks for two at once, so firmware may not allow it. */
    {UMAD_SM_ATTR_PORT_INFO, OPA_PORT_INFO_SIZE, true, false},
    {OPA_ATTR_PORT_STATE_INFO, OPA_PORT_STATE_INFO_SIZE, true, true},
    {UMAD_SM_ATTR_NODE_INFO, OPA_NODE_INFO_SIZE, false, false},
    {UMAD_SM_ATTR_NODE_DESC, FABRIC_DESCRIPTION_SIZE, false, false},
    {UMAD_SM_ATTR_SWITCH_INFO, OPA_SWITCH_INFO_SIZE, false, false},
    {UMAD_SM_ATTR_PKEY_TABLE, OPA_TABLE_BLOCK_SIZE, true, true},
    {UMAD_SM_ATTR_VL_ARB_TABLE, OPA_VL_ARBITRATION_SIZE, true, true},
    {UMAD_SM_ATTR_MCAST_FT, OPA_TABLE_BLOCK_SIZE, true, true},
    {OPA_ATTR_SC_TO_VLT, OPA_MAP_SIZE, true, true},
    {OPA_ATTR_SC_TO_VLNT, OPA_MAP_SIZE, true, true},
    {OPA_ATTR_BUFFER_CONTROL, OPA_BUFFER_CONTROL_SIZE, true, true},
    {OPA_ATTR_SL_TO_SC, OPA_MAP_SIZE, false, false},
    {OPA_ATTR_SC_TO_SL, OPA_MAP_SIZE, false, false},
    {OPA_ATTR_SC_TO_SC, OPA_MAP_SIZE, true, false},
    {UMAD_SM_ATTR_SM_INFO, OPA_SM_INFO_SIZE, false, false},
    {UMAD_ATTR_NOTICE, OPA_NOTICE_SIZE, false, false},
    {0, 0, false, false},
};

static const struct format *format_of(uint16_t attribute)
{
    const struct format *format = formats;

    while (format->attribute && format->attribute != attribute)
        format++;
    return format;
}

/* Blocks of one attribute that follow each other: a whole SMP's data, or one segment's. */
struct run {
    const struct format *format;
    uint32_t first; /* the modifier, without the count */
    unsigned count;
};

static struct run run_at(uint16_t attribute, uint32_t first)
{
    return (struct run){format_of(attribute), first, 1};
}

static size_t size_of(struct run run)
{
    return run.count * opa_padded(run.format->size);
}

static uint32_t modifier_of(struct run run)
{
    return run.first | (run.format->is_counted ? opa_modifier(OPA_MOD_COUNT, run.count) : 0);
}

static struct run between_ports(unsigned ingress, unsigned egress, uint32_t flags)
{
    return run_at(OPA_ATTR_SC_TO_SC, opa_modifier(OPA_MOD_INGRESS, ingress) |
                                         opa_modifier(OPA_MOD_EGRESS, egress) | flags);
}

static struct run channel_map_run(const struct ib_smp *smp)
{
    bool is_set = smp->method == UMAD_METHOD_SET;

    switch (smp->block) {
    case OPA_SL_TO_SC:
        return run_at(OPA_ATTR_SL_TO_SC, 0);
    case OPA_SC_TO_SL:
        return run_at(OPA_ATTR_SC_TO_SL, 0);
    case OPA_SC_TO_VLT:
        return run_at(OPA_ATTR_SC_TO_VLT, smp->port);
    case OPA_SC_TO_VLNT:
        return run_at(OPA_ATTR_SC_TO_VLNT, smp->port);
    default:
        return between_ports(1, 1,
                             opa_modifier(OPA_MOD_ALL_INGRESS, is_set) |
                                 opa_modifier(OPA_MOD_ALL_EGRESS, is_set));
    }
}

/* One block of the model has the MLIDs of several on the wire, and a part of their ports. */
static struct run mft_run(const struct ib_smp *smp)
{
    unsigned blocks = FABRIC_MFT_BLOCK / OPA_MFT_BLOCK;
    unsigned position = smp->block % IB_MFT_POSITIONS / OPA_MFT_PARTS;
    uint32_t first = opa_modifier(OPA_MOD_MFT_POSITION, position) |
                     opa_modifier(OPA_MOD_MFT_BLOCK, smp->block / IB_MFT_POSITIONS * blocks);

    return (struct run){format_of(UMAD_SM_ATTR_MCAST_FT), first, blocks};
}

static struct run run_of(const struct ib_smp *smp)
{
    bool begins = smp->method == UMAD_METHOD_GET && smp->block == IB_BEGIN_CONFIGURING;
    bool is_high = smp->block >= FABRIC_VL_ARB_BLOCKS / 2;

    switch (smp->attribute) {
    case UMAD_SM_ATTR_PORT_INFO:
        return run_at(UMAD_SM_ATTR_PORT_INFO,
                      opa_modifier(OPA_MOD_START_CONFIG, begins) | smp->port);
    case IB_ATTR_PORT_STATE:
        return run_at(OPA_ATTR_PORT_STATE_INFO, smp->port);
    case IB_ATTR_BUFFERS:
        return run_at(OPA_ATTR_BUFFER_CONTROL, smp->port);
    case IB_ATTR_CHANNEL_MAP:
        return channel_map_run(smp);
    case UMAD_SM_ATTR_SLVL_TABLE:
        return smp->block == IB_ALL_INPUTS
                   ? between_ports(1, smp->port, opa_modifier(OPA_MOD_ALL_INGRESS, true))
                   : between_ports(smp->block, smp->port, 0);
    case UMAD_SM_ATTR_MCAST_FT:
        return mft_run(smp);
    case UMAD_SM_ATTR_PKEY_TABLE:
        return run_at(smp->attribute, opa_modifier(OPA_MOD_PKEY_PORT, smp->port) | smp->block);
    case UMAD_SM_ATTR_VL_ARB_TABLE:
        return run_at(smp->attribute, opa_modifier(OPA_MOD_SECTION, is_high) | smp->port);
    case UMAD_SM_ATTR_LINEAR_FT:
    case UMAD_SM_ATTR_SM_INFO:
        return run_at(smp->attribute, smp->block);
    default:
        return run_at(smp->attribute, 0);
    }
}

static void start_directed(uint8_t *mad, const struct ib_smp *smp, uint32_t tid)
{
    ib_mad_start(mad, OPA_MAD_SIZE, OPA_BASE_VERSION, UMAD_CLASS_SUBN_DIRECTED_ROUTE, smp->method,
                 0, tid);
    ib_put(mad, IB_SMP_M_KEY, smp->m_key);
    ib_put(mad, IB_SMP_HOP_COUNT, smp->route.hops);
    ib_put(mad, OPA_SMP_DR_SLID, OPA_PERMISSIVE_LID);
    ib_put(mad, OPA_SMP_DR_DLID, OPA_PERMISSIVE_LID);
    memcpy(mad + OPA_SMP_INITIAL_PATH + 1, smp->route.exits + 1, smp->route.hops);
}

/* Returns the length. A Get needs no data. */
static size_t finish_plain(uint8_t *mad, struct run run)
{
    ib_put(mad, IB_MAD_ATTRIBUTE, run.format->attribute);
    ib_put(mad, IB_MAD_MODIFIER, modifier_of(run));
    return OPA_DIRECTED_DATA + (ib_get(mad, IB_MAD_METHOD) == UMAD_METHOD_SET ? size_of(run) : 0);
}

size_t opa_frame(uint8_t *mad, const struct ib_smp *smp, uint32_t tid)
{
    start_directed(mad, smp, tid);
    return finish_plain(mad, run_of(smp));
}

/* Makes the longest run that starts with request '*next' and fits into 'room' bytes at 'offset',
 * and moves '*next' past it. Its count is 0 if not even one fits. */
static struct run take_run(struct ib_batch *batch, size_t *next, size_t offset, size_t room)
{
    struct run run = run_of(&batch->smps[*next]);
    struct run last = run;

    if (size_of(run) > room)
        return (struct run){run.format, 0, 0};
    batch->offsets[*next] = (uint16_t)offset;
    while (++*next < batch->count) {
        struct run more = run_of(&batch->smps[*next]);
        bool follows = more.first == run.first + run.count && run.format->runs_on;

        if (more.format != run.format)
            break;
        if (more.first == last.first && run.format->attribute == UMAD_SM_ATTR_MCAST_FT) {
            batch->offsets[*next] = batch->offsets[*next - 1];
            continue;
        }
        if (!follows || size_of(run) + size_of(more) > room || run.count + more.count > MOST_COUNT)
            break;
        batch->offsets[*next] = (uint16_t)(offset + size_of(run));
        run.count += more.count;
        last = more;
    }
    return run;
}

static size_t fill_aggregate(uint8_t *mad, struct ib_batch *batch)
{
    size_t length = OPA_DIRECTED_DATA;
    size_t next = 0;
    unsigned segments = 0;

    while (next < batch->count && segments < OPA_MOST_SEGMENTS &&
           length + OPA_SEGMENT_DATA < OPA_MAD_SIZE) {
        size_t data = length + OPA_SEGMENT_DATA;
        struct run run =
            take_run(batch, &next, data, CS_MIN(OPA_MAD_SIZE - data, MOST_SEGMENT_DATA));

        if (!run.count)
            break;
        ib_put(mad + length, OPA_SEGMENT_ATTRIBUTE, run.format->attribute);
        ib_put(mad + length, OPA_SEGMENT_WORDS, size_of(run) / OPA_ALIGNMENT);
        ib_put(mad + length, OPA_SEGMENT_MODIFIER, modifier_of(run));
        length = data + size_of(run);
        segments++;
    }
    ib_put(mad, IB_MAD_ATTRIBUTE, OPA_ATTR_AGGREGATE);
    ib_put(mad, IB_MAD_MODIFIER, segments);
    batch->count = next;
    return length;
}

size_t opa_frame_batch(uint8_t *mad, struct ib_batch *batch, uint32_t tid)
{
    size_t next = 0;
    struct run run = take_run(batch, &next, OPA_DIRECTED_DATA, DIRECTED_ROOM);

    start_directed(mad, &batch->smps[0], tid);
    if (next < batch->count && size_of(run) + opa_padded(run.format->size) <= DIRECTED_ROOM)
        return fill_aggregate(mad, batch);
    batch->count = next;
    return finish_plain(mad, run);
}

/* No flag here tells of a priority, but any trap 144 makes a master look at its sender. */
size_t opa_frame_priority_trap(uint8_t *mad, fabric_lid own, uint32_t tid)
{
    uint8_t *notice = mad + OPA_LID_ROUTED_DATA;

    ib_mad_start(mad, OPA_MAD_SIZE, OPA_BASE_VERSION, UMAD_CLASS_SUBN_LID_ROUTED, UMAD_METHOD_TRAP,
                 UMAD_ATTR_NOTICE, tid);
    ib_trap144_start(notice);
    ib_put(notice, OPA_NOTICE_ISSUER_LID, own);
    ib_put(notice, OPA_TRAP_LID, own);
    ib_put(notice, OPA_TRAP144_CAPABILITIES, IB_CAP_IS_SM);
    return OPA_LID_ROUTED_DATA + OPA_NOTICE_SIZE;
}

static bool is_directed(const uint8_t *mad)
{
    return ib_get(mad, IB_MAD_CLASS) == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
}

static size_t header_size(const uint8_t *mad)
{
    return is_directed(mad) ? OPA_DIRECTED_DATA : OPA_LID_ROUTED_DATA;
}

static struct run run_named(uint16_t attribute, uint32_t modifier)
{
    struct run run = run_at(attribute, 0);

    if (run.format->is_counted)
        run.count = CS_MAX(opa_modifier_get(modifier, OPA_MOD_COUNT), 1);
    return run;
}

/* Where the last block ends, without its padding. */
static size_t end_of_plain(const uint8_t *mad)
{
    struct run run = run_named(ib_get(mad, IB_MAD_ATTRIBUTE), ib_get(mad, IB_MAD_MODIFIER));

    return header_size(mad) + size_of(run) - opa_padded(run.format->size) + run.format->size;
}

/* 0 if it failed or has another size than its blocks, since data are read where they were asked. */
static size_t segment_size(const uint8_t *segment)
{
    size_t size = size_of(
        run_named(ib_get(segment, OPA_SEGMENT_ATTRIBUTE), ib_get(segment, OPA_SEGMENT_MODIFIER)));
    bool is_sound = size && ib_get(segment, OPA_SEGMENT_WORDS) * OPA_ALIGNMENT == size &&
                    !ib_get(segment, OPA_SEGMENT_ERROR);

    return is_sound ? OPA_SEGMENT_DATA + size : 0;
}

static bool has_whole_segments(const uint8_t *mad, size_t length)
{
    size_t end = header_size(mad);

    for (unsigned left = opa_modifier_get(ib_get(mad, IB_MAD_MODIFIER), OPA_MOD_SEGMENTS); left;
         left--) {
        size_t size = end + OPA_SEGMENT_DATA <= length ? segment_size(mad + end) : 0;

        if (!size)
            return false;
        end += size;
    }
    return end <= length;
}

/* A request may leave out a tail of zeros, but a reply that is cut short would be misread. */
size_t opa_data_offset(const uint8_t *mad, size_t length)
{
    bool is_whole = length >= header_size(mad);

    if (ib_get(mad, IB_MAD_BASE_VERSION) != OPA_BASE_VERSION ||
        ib_get(mad, IB_MAD_CLASS_VERSION) != OPA_CLASS_VERSION)
        return 0;
    if (ib_get(mad, IB_MAD_METHOD) == UMAD_METHOD_GET_RESP)
        is_whole = ib_get(mad, IB_MAD_ATTRIBUTE) == OPA_ATTR_AGGREGATE
                       ? has_whole_segments(mad, length)
                       : length >= end_of_plain(mad);
    return is_whole ? header_size(mad) : 0;
}

size_t opa_reply_length(const uint8_t *mad)
{
    return CS_MIN(opa_padded(end_of_plain(mad)), OPA_MAD_SIZE);
}

uint32_t opa_echo(const uint8_t *mad)
{
    uint32_t attribute = ib_get(mad, IB_MAD_ATTRIBUTE);

    /* An odd factor spreads the attribute over all bits, since the modifier leaves none free. */
    return (uint32_t)ib_get(mad, IB_MAD_MODIFIER) ^ attribute * UINT32_C(0x9e3779b1);
}

/* The driver keeps both keys at fixed indexes, and has the full one only while the link is up. The
 * SA answers in the partition that it was asked in, unless that is the one for management. */
uint16_t opa_pkey_index(const uint8_t *mad, uint16_t addressed)
{
    uint64_t method = ib_get(mad, IB_MAD_METHOD);
    bool is_local = is_directed(mad) && !ib_get(mad, IB_SMP_HOP_COUNT);
    bool is_from_sa = ib_get(mad, IB_MAD_CLASS) == UMAD_CLASS_SUBN_ADM &&
                      (method & UMAD_METHOD_RESP_MASK || method == UMAD_METHOD_REPORT);

    if (is_from_sa && addressed != OPA_LIMITED_INDEX)
        return addressed;
    return is_local ? OPA_LIMITED_INDEX : OPA_FULL_INDEX;
}
