/* Puts every end port into the default partition.
 *
 * A port that was found Active may be in use by a tenant of an earlier SM's partitions. It keeps
 * its keys at their indexes, and is not made a full member, which would merge the tenants. */
#include "sm/stages.h"

#include "cs/alloc.h"
#include "cs/text.h"

enum {
    FULL_DEFAULT = FABRIC_PKEY_DEFAULT | FABRIC_PKEY_FULL,
    MOST_PKEYS = 2048, /* far above any adapter's; the rest of a longer table is left alone */
    KEY_BYTES = 2,
};

static unsigned keys_in_block(const struct sm_pass *pass, struct sm_call call)
{
    return CS_MIN(pass->fabric->ports[call.port].pkey_count - call.block * IB_PKEY_BLOCK,
                  IB_PKEY_BLOCK);
}

static uint16_t *block_of(const struct sm_pass *pass, struct sm_call call)
{
    return fabric_pkeys(pass->fabric, call.port) + call.block * IB_PKEY_BLOCK;
}

static bool take_block(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    for (unsigned i = 0; i < keys_in_block(pass, call); i++)
        block_of(pass, call)[i] = ib_get(data, IB_BYTES(i * KEY_BYTES, KEY_BYTES));
    return true;
}

static void fill_block(struct sm_pass *pass, struct sm_call call, uint8_t *data)
{
    for (unsigned i = 0; i < keys_in_block(pass, call); i++)
        ib_put(data, IB_BYTES(i * KEY_BYTES, KEY_BYTES), block_of(pass, call)[i]);
}

static void failed(struct sm_pass *pass, struct sm_call call, uint16_t status)
{
    pass->ports[call.port].pkeys_sound = false;
    pass->ports[call.port].held = true;
    sm_pass_report(pass, call, status);
}

static const struct sm_op get_block = {
    .method = UMAD_METHOD_GET,
    .attribute = UMAD_SM_ATTR_PKEY_TABLE,
    .answered = take_block,
    .failed = failed,
};
static const struct sm_op set_block = {
    .method = UMAD_METHOD_SET,
    .attribute = UMAD_SM_ATTR_PKEY_TABLE,
    .fill = fill_block,
    .answered = take_block,
    .failed = failed,
};

static void read_table(struct sm_pass *pass, fabric_port_id port)
{
    uint16_t capacity = fabric_node_of(pass->fabric, port)->info.pkey_capacity;
    uint16_t count = capacity ? CS_MIN(capacity, MOST_PKEYS) : 1;

    fabric_size_pkeys(pass->fabric, port, count);
    for (uint32_t block = 0; block * IB_PKEY_BLOCK < count; block++)
        sm_pass_ask(pass, &get_block, port, block);
}

static void reset_table(struct sm_pass *pass, fabric_port_id port)
{
    uint16_t *keys = fabric_pkeys(pass->fabric, port);
    uint32_t last_sent = UINT32_MAX;

    for (uint32_t i = 0; i < pass->fabric->ports[port].pkey_count; i++) {
        uint16_t wanted = i == 0 ? FULL_DEFAULT : 0;
        bool both_empty = !wanted && !(keys[i] & FABRIC_PKEY_BASE);

        if (keys[i] == wanted || both_empty)
            continue;
        keys[i] = wanted;
        if (last_sent != i / IB_PKEY_BLOCK) {
            last_sent = i / IB_PKEY_BLOCK;
            sm_pass_ask(pass, &set_block, port, last_sent);
        }
    }
}

struct contents {
    int default_index; /* -1 for none, like the next */
    int free_index;
    bool is_full_member;
    bool has_others;
};

static struct contents look_into(const struct fabric *fabric, fabric_port_id port)
{
    const uint16_t *keys = fabric_pkeys(fabric, port);
    struct contents contents = {.default_index = -1, .free_index = -1};

    for (int i = fabric->ports[port].pkey_count - 1; i >= 0; i--) {
        uint16_t base = keys[i] & FABRIC_PKEY_BASE;

        if (base == FABRIC_PKEY_DEFAULT)
            contents.default_index = i;
        else if (base == 0)
            contents.free_index = i;
        else
            contents.has_others = true;
        contents.is_full_member |= keys[i] == FULL_DEFAULT;
    }
    return contents;
}

/* Every port needs the default key to reach the SA, and the SA's own must be a full member. */
static void complete_table(struct sm_pass *pass, fabric_port_id port, struct contents contents)
{
    bool is_local = port == pass->fabric->local_port;
    int index = contents.default_index >= 0 ? contents.default_index : contents.free_index;

    if (is_local ? contents.is_full_member : contents.default_index >= 0)
        return;
    if (index < 0) {
        sm_problems_add(&pass->problems, SM_FAULT,
                        "the P_Key table of %s has no room for the default key",
                        fabric_port_name(pass->fabric, port).text);
        return;
    }
    fabric_pkeys(pass->fabric, port)[index] =
        is_local || !contents.has_others ? FULL_DEFAULT : FABRIC_PKEY_DEFAULT;
    sm_pass_ask(pass, &set_block, port, (uint32_t)index / IB_PKEY_BLOCK);
}

static bool is_writable(const struct sm_pass *pass, fabric_port_id port)
{
    return fabric_is_end_port(pass->fabric, port) && pass->lids[port].count &&
           pass->ports[port].read;
}

static void write_tables(struct sm_pass *pass)
{
    unsigned partitioned = 0;

    FABRIC_EACH_PORT(port, pass->fabric) {
        if (!pass->ports[port].pkeys_sound)
            continue;
        if (!pass->ports[port].found_active) {
            reset_table(pass, port);
            continue;
        }

        struct contents contents = look_into(pass->fabric, port);
        partitioned +=
            contents.has_others || (contents.default_index >= 0 && !contents.is_full_member);
        complete_table(pass, port, contents);
    }
    if (partitioned)
        sm_problems_add(&pass->problems, SM_NOTICE,
                        "partitions that fm does not know are kept on %u live port%s, so that "
                        "tenants stay apart; a port loses them when its link next goes down",
                        partitioned, cs_plural(partitioned));
}

/* The model's tables are not to be relied on in between, should the sweep be cut short. */
static void read_tables(struct sm_pass *pass)
{
    FABRIC_EACH_PORT(port, pass->fabric) {
        if (!is_writable(pass, port))
            continue;
        if (!pass->fabric->ports[port].pkeys_known)
            read_table(pass, port);
        pass->fabric->ports[port].pkeys_known = false;
        pass->ports[port].pkeys_sound = true;
    }
}

enum sm_step sm_set_partitions(struct sm_pass *pass)
{
    if (pass->round == 0) {
        read_tables(pass);
        return SM_AGAIN;
    }
    if (pass->round == 1) {
        write_tables(pass);
        return SM_AGAIN;
    }
    FABRIC_EACH_PORT(port, pass->fabric)
        pass->fabric->ports[port].pkeys_known |= pass->ports[port].pkeys_sound;
    return SM_DONE;
}
