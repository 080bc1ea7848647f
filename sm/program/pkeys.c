#include "sm/program/pkeys.h"

#include "cs/alloc.h"
#include "fabric/access.h"
#include "fabric/names.h"
#include "ib/vendor_wire.h"
#include "policy/policy.h"

#include <string.h>

enum {
    KEY_BYTES = 2,
    LIMITED_INDEX = 1,
    FULL_INDEX = 2,
    MANAGEMENT_KEYS = 2,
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

/* qib stores 0, with status 0, while any entry has the key's other membership. A second Set mends
 * that where the key only moves. */
static bool on_written(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    struct sm_port_work *work = &pass->ports[call.port];
    bool lost = false;
    bool has_stray = false;

    for (unsigned i = 0; i < keys_in_block(pass, call); i++) {
        uint16_t sent = block_of(pass, call)[i];
        uint16_t stored = ib_get(data, IB_BYTES(i * KEY_BYTES, KEY_BYTES));

        lost |= sent != stored && sent & FABRIC_PKEY_BASE;
        has_stray |= sent != stored && stored & FABRIC_PKEY_BASE;
    }
    if (!lost && !has_stray)
        return true;
    if (!work->pkeys_resent) {
        work->pkeys_resent = true;
        sm_pass_ask(pass, call.op, call.port, call.block);
        return true;
    }
    work->pkeys_lost = true;
    work->held |= has_stray;
    fabric_findings_add(
        &pass->problems, FABRIC_FAULT, FINDING_PKEYS_NOT_KEPT, "%s accepts its P_Keys, but %s",
        fabric_port_name(pass->fabric, call.port).text,
        has_stray
            ? "keeps others"
            : "does not store all; some adapters cannot hold both memberships of a partition");
    return take_block(pass, call, data);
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
    .answered = on_written,
    .failed = failed,
};

uint16_t sm_pkeys_capacity(const struct fabric *fabric, fabric_port_id port)
{
    const struct fabric_node *node = fabric_node_of(fabric, port);

    if (fabric_is_end_port(fabric, port))
        return CS_MAX(CS_MIN(node->info.pkey_capacity, SM_MOST_PKEYS), 1);
    /* The switch inside IBM's adapters announces a table that it does not have. */
    if (node->info.vendor_id == IB_VENDOR_IBM ||
        (!node->switch_info.can_enforce_inbound && !node->switch_info.can_enforce_outbound))
        return 0;
    return CS_MIN(node->switch_info.enforcement_capacity, SM_MOST_PKEYS);
}

fabric_port_id sm_pkeys_gate(const struct fabric *fabric, fabric_port_id port)
{
    fabric_port_id peer = fabric->ports[port].peer;

    return peer != FABRIC_NONE && fabric_on_switch(fabric, peer) ? peer : FABRIC_NONE;
}

void sm_pkeys_open(struct sm_pass *pass, fabric_port_id id)
{
    struct fabric_port *port = &pass->fabric->ports[id];

    if (!port->pkeys_known) {
        fabric_size_pkeys(pass->fabric, id, sm_pkeys_capacity(pass->fabric, id));
        for (uint32_t block = 0; block * IB_PKEY_BLOCK < port->pkey_count; block++)
            sm_pass_ask(pass, &get_block, id, block);
    }
    port->pkeys_known = false;
    pass->ports[id].pkeys_sound = true;
}

bool sm_pkeys_have_default(const struct sm_pass *pass)
{
    uint16_t key = pass->env->family->application_pkey;

    return key == FABRIC_PKEY_DEFAULT || !policy_find_partition(pass->env->config.policy, key);
}

static bool hides_keys(const struct sm_pass *pass, fabric_port_id port)
{
    return pass->env->family->has_management_keys &&
           pass->fabric->ports[port].pkey_count > FULL_INDEX;
}

static uint16_t renamed(uint16_t key, uint16_t from, uint16_t to)
{
    return (key & FABRIC_PKEY_BASE) == from ? (key & FABRIC_PKEY_FULL) | to : key;
}

static size_t real_index(size_t seen)
{
    return seen < LIMITED_INDEX ? seen : seen + MANAGEMENT_KEYS;
}

size_t sm_pkeys_held(const struct sm_pass *pass, fabric_port_id port, uint16_t *keys)
{
    const uint16_t *real = fabric_pkeys(pass->fabric, port);
    size_t count = pass->fabric->ports[port].pkey_count;

    if (!hides_keys(pass, port)) {
        memcpy(keys, real, count * sizeof(*keys));
        return count;
    }

    bool has_default = sm_pkeys_have_default(pass);
    for (size_t i = 0; i < count - MANAGEMENT_KEYS; i++) {
        keys[i] = renamed(real[real_index(i)], FABRIC_PKEY_DEFAULT, 0);
        if (has_default)
            keys[i] = renamed(keys[i], pass->env->family->application_pkey, FABRIC_PKEY_DEFAULT);
    }
    return count - MANAGEMENT_KEYS;
}

/* The switch decides, so a host's own word does not count. */
static bool may_manage(const struct fabric *fabric, fabric_port_id port)
{
    fabric_port_id gate = fabric_on_switch(fabric, port) ? port : sm_pkeys_gate(fabric, port);

    return gate == FABRIC_NONE || !fabric->ports[gate].number ||
           fabric->ports[gate].info.management_allowed;
}

static void write_real(struct sm_pass *pass, fabric_port_id port, const uint16_t *wanted)
{
    uint16_t *keys = fabric_pkeys(pass->fabric, port);
    uint32_t last_sent = UINT32_MAX;

    for (uint32_t i = 0; i < pass->fabric->ports[port].pkey_count; i++) {
        bool both_empty = !((wanted[i] | keys[i]) & FABRIC_PKEY_BASE);

        if (keys[i] == wanted[i] || both_empty)
            continue;
        keys[i] = wanted[i];
        if (last_sent != i / IB_PKEY_BLOCK) {
            last_sent = i / IB_PKEY_BLOCK;
            sm_pass_ask(pass, &set_block, port, last_sent);
        }
    }
}

static void write_with_management_keys(struct sm_pass *pass, fabric_port_id port,
                                       const uint16_t *wanted)
{
    uint16_t real[SM_MOST_PKEYS] = {0};

    for (size_t i = 0; real_index(i) < pass->fabric->ports[port].pkey_count; i++)
        real[real_index(i)] =
            renamed(wanted[i], FABRIC_PKEY_DEFAULT, pass->env->family->application_pkey);
    real[LIMITED_INDEX] = FABRIC_PKEY_DEFAULT;
    real[FULL_INDEX] = may_manage(pass->fabric, port) ? FABRIC_PKEY_FULL_DEFAULT : 0;
    write_real(pass, port, real);
}

static void tell(struct sm_pass *pass, fabric_port_id port, uint16_t base,
                 enum fabric_membership was, enum fabric_membership is)
{
    const struct policy_partition *partition =
        policy_find_partition(pass->env->config.policy, base);
    const char *as = is == FABRIC_FULL_MEMBER ? " as a full member" : " as a limited member";

    if (was != is)
        cs_log_limited(pass->env->log, &pass->memory->membership_limit, pass->now, CS_LOG_INFO,
                       "%s %s the partition %s%s0x%04x%s",
                       fabric_port_name(pass->fabric, port).text,
                       !was ? "joined"
                       : is ? "stays in"
                            : "left",
                       partition ? partition->name : "", partition ? ", " : "", base, is ? as : "");
}

/* For a host that is in use. */
static void tell_of_changes(struct sm_pass *pass, fabric_port_id port, const uint16_t *wanted)
{
    uint16_t held[SM_MOST_PKEYS];
    size_t count = sm_pkeys_held(pass, port, held);

    for (size_t i = 0; i < count; i++) {
        uint16_t before = held[i] & FABRIC_PKEY_BASE;
        uint16_t after = wanted[i] & FABRIC_PKEY_BASE;

        if (held[i] == wanted[i])
            continue;
        if (before)
            tell(pass, port, before, fabric_membership_in(held, count, before),
                 fabric_membership_in(wanted, count, before));
        if (after && after != before && !fabric_membership_in(held, count, after) &&
            !fabric_membership_in(wanted, i, after))
            tell(pass, port, after, FABRIC_NO_MEMBER, fabric_membership_in(wanted, count, after));
    }
}

void sm_pkeys_write(struct sm_pass *pass, fabric_port_id port, const uint16_t *wanted)
{
    if (pass->term && pass->ports[port].found_active && !fabric_on_switch(pass->fabric, port))
        tell_of_changes(pass, port, wanted);
    if (hides_keys(pass, port))
        write_with_management_keys(pass, port, wanted);
    else
        write_real(pass, port, wanted);
}

bool sm_pkeys_are_writable(const struct sm_pass *pass, fabric_port_id port)
{
    return fabric_is_end_port(pass->fabric, port) && pass->lids[port].count &&
           pass->ports[port].read;
}

void sm_pkeys_close(struct sm_pass *pass)
{
    FABRIC_EACH_PORT(port, pass->fabric)
        pass->fabric->ports[port].pkeys_known |= pass->ports[port].pkeys_sound;
}

void sm_pkeys_wanted(const struct sm_pass *pass, const struct fabric *fabric, fabric_port_id port,
                     struct policy_port_keys *keys)
{
    size_t count = 0;

    policy_port_keys(pass->env->config.policy, fabric, port, keys);
    if (sm_pkeys_have_default(pass))
        return;
    keys->index_zero_chosen &= (keys->keys[0] & FABRIC_PKEY_BASE) != FABRIC_PKEY_DEFAULT;
    for (size_t i = 0; i < keys->count; i++) {
        if ((keys->keys[i] & FABRIC_PKEY_BASE) != FABRIC_PKEY_DEFAULT)
            keys->keys[count++] = keys->keys[i];
    }
    keys->count = count;
}
