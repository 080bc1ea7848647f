#include "sm/stored_model/records.h"

#include "cs/alloc.h"
#include "fabric/changes.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

enum field {
    NODE_TYPE = IB_BYTES(0, 1),
    NODE_PORTS = IB_BYTES(1, 1),
    NODE_SYSTEM_GUID = IB_BYTES(2, 8),
    NODE_VENDOR = IB_BYTES(10, 4),
    NODE_REVISION = IB_BYTES(14, 4),
    NODE_DEVICE = IB_BYTES(18, 2),
    NODE_PKEY_CAPACITY = IB_BYTES(20, 2),
    NODE_SILENT = IB_BYTES(22, 1),
    NODE_LIDS = IB_BYTES(23, 2), /* in its LFT; 0 if that is not known */

    PORT_GUID = IB_BYTES(0, 8),
    PORT_FAR_NODE = IB_BYTES(8, 8),
    PORT_FAR_NUMBER = IB_BYTES(16, 1), /* 0 for no cable */
    PORT_SPEED = IB_BYTES(17, 1),      /* PortInfo does not tell FDR10 from QDR */
    PORT_BEST_SPEED = IB_BYTES(18, 1),
    PORT_UNSEEN = IB_BYTES(19, 1),
    PORT_PKEYS = IB_BYTES(20, 2),

    BLOCK_NUMBER = IB_BYTES(0, 4), /* its index plus one; 0 ends a table */
};

enum {
    DESCRIPTION_AT = 25,
    NODE_SIZE = DESCRIPTION_AT + FABRIC_DESCRIPTION_SIZE,
    PORT_SIZE = 22,
    BLOCK_NUMBER_SIZE = 4,
};

/* Those that the SA shows, in the order of the format. */
static const enum fabric_table_kind kinds[] = {FABRIC_PORT_IMAGES, FABRIC_SWITCH_IMAGE,
                                               FABRIC_SL2VL, FABRIC_VL_ARB, FABRIC_MFT};

static size_t block_size(const struct ib_family *family, enum fabric_table_kind kind)
{
    if (kind == FABRIC_PORT_IMAGES)
        return family->image_size;
    return kind == FABRIC_SWITCH_IMAGE ? family->switch_image_size : fabric_block_size(kind);
}

static uint32_t most_blocks(const struct fabric_node *node, enum fabric_table_kind kind)
{
    uint32_t slots = node->info.port_count + 1U;

    switch (kind) {
    case FABRIC_PORT_IMAGES:
        return slots;
    case FABRIC_SL2VL:
        return slots * slots;
    case FABRIC_VL_ARB:
        return slots * FABRIC_VL_ARB_BLOCKS;
    case FABRIC_MFT:
        return fabric_mft_index(node, FABRIC_MLIDS / FABRIC_MFT_BLOCK + 1, 0);
    default:
        return 1;
    }
}

/* Between the host's byte order and the stored one, either way. */
static void copy_words(void *to, const void *from, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint16_t)) {
        uint16_t word;

        memcpy(&word, (const uint8_t *)from + at, sizeof(word));
        word = htobe16(word);
        memcpy((uint8_t *)to + at, &word, sizeof(word));
    }
}

static void copy_block(enum fabric_table_kind kind, void *to, const void *from, size_t size)
{
    if (kind == FABRIC_MFT)
        copy_words(to, from, size);
    else
        memcpy(to, from, size);
}

static uint64_t far_node(const struct fabric *fabric, fabric_port_id port)
{
    fabric_port_id peer = fabric_peer(fabric, port);

    return peer == FABRIC_NONE ? 0 : fabric_node_of(fabric, peer)->info.guid;
}

static uint32_t lids_in_lft(const struct fabric_node *node)
{
    return node->lft ? CS_MIN(node->lft->top, FABRIC_MAX_UNICAST_LID) + 1 : 0;
}

/* ---- Writing ---- */

struct output {
    uint8_t *bytes;
    size_t size, room;
};

/* Zeroed, and good until the next call. */
static uint8_t *extend(struct output *output, size_t size)
{
    output->size += size;
    output->bytes = cs_grow(output->bytes, &output->room, output->size, 1);
    return output->bytes + output->size - size;
}

static void put_node(uint8_t *data, const struct fabric_node *node)
{
    ib_put(data, NODE_TYPE, node->info.type);
    ib_put(data, NODE_PORTS, node->info.port_count);
    ib_put(data, NODE_SYSTEM_GUID, node->info.system_guid);
    ib_put(data, NODE_VENDOR, node->info.vendor_id);
    ib_put(data, NODE_REVISION, node->info.revision);
    ib_put(data, NODE_DEVICE, node->info.device_id);
    ib_put(data, NODE_PKEY_CAPACITY, node->info.pkey_capacity);
    ib_put(data, NODE_SILENT, node->silent);
    ib_put(data, NODE_LIDS, lids_in_lft(node));
    memcpy(data + DESCRIPTION_AT, node->description, strlen(node->description));
}

static void put_port(struct output *output, const struct fabric *fabric, fabric_port_id id)
{
    const struct fabric_port *port = fabric_port(fabric, id);
    size_t pkeys = fabric_pkeys(fabric, id) ? fabric_pkey_count(fabric, id) : 0;
    uint8_t *data = extend(output, PORT_SIZE + pkeys * sizeof(uint16_t));

    ib_put(data, PORT_GUID, port->guid);
    ib_put(data, PORT_FAR_NODE, far_node(fabric, id));
    if (port->peer != FABRIC_NONE)
        ib_put(data, PORT_FAR_NUMBER, fabric_port(fabric, port->peer)->number);
    ib_put(data, PORT_SPEED, port->info.speed);
    ib_put(data, PORT_BEST_SPEED, port->info.best_speed);
    ib_put(data, PORT_UNSEEN, port->unseen);
    ib_put(data, PORT_PKEYS, pkeys);
    copy_words(data + PORT_SIZE, fabric_pkeys(fabric, id), pkeys * sizeof(uint16_t));
}

static void put_table(struct output *output, const struct ib_family *family,
                      const struct fabric *fabric, const struct fabric_node *node,
                      enum fabric_table_kind kind)
{
    size_t size = block_size(family, kind);

    for (uint32_t index = 0; index < fabric_table_length(node->tables[kind]); index++) {
        const void *block = fabric_table_get(node->tables[kind], index);

        if (!block)
            continue;

        uint8_t *data = extend(output, BLOCK_NUMBER_SIZE + size);
        ib_put(data, BLOCK_NUMBER, index + 1);
        copy_block(kind, data + BLOCK_NUMBER_SIZE, block, size);
        if (kind == FABRIC_PORT_IMAGES) {
            struct fabric_m_key m_key = fabric_port(fabric, node->first_port + index)->info.m_key;

            m_key.value = 0;
            family->write_m_key(data + BLOCK_NUMBER_SIZE, &m_key);
        }
    }
    extend(output, BLOCK_NUMBER_SIZE);
}

void sm_node_put(struct sm_frames *frames, const struct ib_family *family,
                 const struct fabric *fabric, fabric_node_id id)
{
    const struct fabric_node *node = fabric_node(fabric, id);
    struct output output = {0};

    put_node(extend(&output, NODE_SIZE), node);
    FABRIC_EACH_SLOT_OF(port, node)
        put_port(&output, fabric, port);
    for (size_t i = 0; i < CS_COUNT(kinds); i++)
        put_table(&output, family, fabric, node, kinds[i]);
    sm_frame_put(frames, STORE_NODE, node->info.guid,
                 (struct store_bytes){output.bytes, output.size});
    free(output.bytes);
}

static bool port_is_unchanged(const struct fabric *before, const struct fabric *fabric,
                              fabric_port_id id)
{
    const struct fabric_port *was = fabric_port(before, id);
    const struct fabric_port *port = fabric_port(fabric, id);

    return was->guid == port->guid && was->peer == port->peer && was->unseen == port->unseen &&
           was->info.speed == port->info.speed && was->info.best_speed == port->info.best_speed &&
           fabric_pkeys(before, id) == fabric_pkeys(fabric, id);
}

/* A table that was written is another, since 'before' shared it. */
bool sm_node_is_unchanged(const struct fabric *before, const struct fabric *fabric,
                          fabric_node_id id)
{
    const struct fabric_node *was = fabric_node_before(before, fabric, id);
    const struct fabric_node *node = fabric_node(fabric, id);
    bool is_same = was && fabric_same_node_info(&was->info, &node->info) &&
                   was->silent == node->silent && lids_in_lft(was) == lids_in_lft(node) &&
                   strcmp(was->description, node->description) == 0;

    for (size_t i = 0; is_same && i < CS_COUNT(kinds); i++)
        is_same = was->tables[kinds[i]] == node->tables[kinds[i]];
    FABRIC_EACH_SLOT_OF(port, node)
        is_same = is_same && port_is_unchanged(before, fabric, port);
    return is_same;
}

/* ---- Reading ---- */

struct far_end {
    uint64_t node;
    uint8_t number;
};

struct reader {
    const struct ib_family *family;
    struct fabric *fabric;
    struct far_end *far_ends; /* for each port */
    size_t far_end_room;
    struct store_bytes rest; /* of the node's frame */
};

/* NULL if the frame is too short. */
static const uint8_t *take(struct reader *reader, size_t size)
{
    const uint8_t *data = reader->rest.data;

    if (reader->rest.size < size)
        return NULL;
    reader->rest = (struct store_bytes){data + size, reader->rest.size - size};
    return data;
}

static fabric_node_id take_node(struct reader *reader, uint64_t guid)
{
    const uint8_t *data = take(reader, NODE_SIZE);

    if (!data || ib_get(data, NODE_TYPE) < FABRIC_HOST || ib_get(data, NODE_TYPE) > FABRIC_ROUTER ||
        ib_get(data, NODE_PORTS) > FABRIC_MAX_PORTS ||
        ib_get(data, NODE_LIDS) > FABRIC_MAX_UNICAST_LID + 1 ||
        reader->fabric->node_count == FABRIC_MAX_UNICAST_LID)
        return FABRIC_NONE;

    struct fabric_node_info info = {
        .guid = guid,
        .system_guid = ib_get(data, NODE_SYSTEM_GUID),
        .vendor_id = ib_get(data, NODE_VENDOR),
        .revision = ib_get(data, NODE_REVISION),
        .device_id = ib_get(data, NODE_DEVICE),
        .pkey_capacity = ib_get(data, NODE_PKEY_CAPACITY),
        .type = ib_get(data, NODE_TYPE),
        .port_count = ib_get(data, NODE_PORTS),
    };
    fabric_node_id id = fabric_add_node(reader->fabric, &info);
    struct fabric_node *node = fabric_edit_node(reader->fabric, id);

    fabric_describe(node, (const char *)data + DESCRIPTION_AT, FABRIC_DESCRIPTION_SIZE);
    node->silent = ib_get(data, NODE_SILENT);
    if (fabric_is_switch(node) && ib_get(data, NODE_LIDS))
        node->lft = fabric_lft_create(ib_get(data, NODE_LIDS) - 1);
    reader->far_ends = cs_grow(reader->far_ends, &reader->far_end_room, reader->fabric->port_count,
                               sizeof(struct far_end));
    return id;
}

static bool take_port(struct reader *reader, fabric_port_id id)
{
    const uint8_t *data = take(reader, PORT_SIZE);
    size_t size = data ? ib_get(data, PORT_PKEYS) * sizeof(uint16_t) : 0;
    const uint8_t *pkeys = take(reader, size);
    struct fabric_port *port = fabric_edit_port(reader->fabric, id);
    struct fabric_table *table = NULL;

    if (!data || !pkeys || ib_get(data, PORT_SPEED) >= FABRIC_SPEED_COUNT ||
        ib_get(data, PORT_BEST_SPEED) >= FABRIC_SPEED_COUNT)
        return false;
    reader->far_ends[id] =
        (struct far_end){ib_get(data, PORT_FAR_NODE), ib_get(data, PORT_FAR_NUMBER)};
    port->info.speed = ib_get(data, PORT_SPEED);
    port->info.best_speed = ib_get(data, PORT_BEST_SPEED);
    port->unseen = ib_get(data, PORT_UNSEEN);
    if (port->on_switch ? !port->number : port->number && ib_get(data, PORT_GUID))
        fabric_set_port_guid(reader->fabric, id, ib_get(data, PORT_GUID));
    if (size)
        copy_words(fabric_table_edit(&table, 0, size), pkeys, size);
    fabric_set_pkeys(reader->fabric, id, table);
    return true;
}

static bool take_table(struct reader *reader, struct fabric_node *node, enum fabric_table_kind kind)
{
    size_t size = block_size(reader->family, kind);
    const uint8_t *number;

    while ((number = take(reader, BLOCK_NUMBER_SIZE)) && ib_get(number, BLOCK_NUMBER)) {
        uint32_t index = ib_get(number, BLOCK_NUMBER) - 1;
        const uint8_t *block = take(reader, size);

        if (!block || index >= most_blocks(node, kind))
            return false;
        copy_block(kind, fabric_table_edit(&node->tables[kind], index, size), block, size);
    }
    return number;
}

static void read_images(struct reader *reader, struct fabric_node *node)
{
    struct fabric *fabric = reader->fabric;

    if (fabric_switch_image(node))
        reader->family->read_switch(fabric_switch_image(node), &node->switch_info);
    FABRIC_EACH_SLOT_OF(id, node) {
        struct fabric_port *port = fabric_edit_port(fabric, id);
        fabric_port_id end = fabric_end_port_of(fabric, id);
        struct fabric_port_info info;

        port->read =
            fabric_port_image(fabric, id) &&
            reader->family->read_port(fabric_port_image(fabric, id),
                                      end == id ? NULL : &fabric_port(fabric, end)->info, &info);
        if (!port->read)
            continue;
        info.speed = port->info.speed;
        info.best_speed = port->info.best_speed;
        port->info = info;
    }
}

static bool read_node(void *context, uint64_t guid, struct store_bytes value)
{
    struct reader *reader = context;

    reader->rest = value;

    fabric_node_id id = take_node(reader, guid);
    if (id == FABRIC_NONE)
        return false;

    struct fabric_node *node = fabric_edit_node(reader->fabric, id);
    bool is_sound = true;
    FABRIC_EACH_SLOT_OF(port, node)
        is_sound = is_sound && take_port(reader, port);
    for (size_t i = 0; is_sound && i < CS_COUNT(kinds); i++)
        is_sound = take_table(reader, node, kinds[i]);
    read_images(reader, node);
    return is_sound;
}

static fabric_port_id far_end_of(const struct reader *reader, fabric_port_id port)
{
    const struct fabric *fabric = reader->fabric;
    struct far_end far = reader->far_ends[port];

    if (!far.number || (!fabric_on_switch(fabric, port) && !fabric_port(fabric, port)->guid))
        return FABRIC_NONE;
    return fabric_port_at(fabric, fabric_find_node(fabric, far.node), far.number);
}

/* A master may have died between the two frames of a cable. */
static void link_ports(struct reader *reader)
{
    FABRIC_EACH_PORT(port, reader->fabric) {
        fabric_port_id far = far_end_of(reader, port);

        if (far < port && far_end_of(reader, far) == port)
            fabric_link(reader->fabric, port, far);
    }
}

struct fabric *sm_nodes_read(struct store *store, const struct ib_family *family)
{
    struct reader reader = {.family = family, .fabric = fabric_create()};

    if (sm_frames_each(store, STORE_NODE, read_node, &reader)) {
        link_ports(&reader);
    } else {
        fabric_release(reader.fabric);
        reader.fabric = NULL;
    }
    free(reader.far_ends);
    return reader.fabric;
}
