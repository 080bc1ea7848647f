/* Reads the P_Key tables that planning needs, and writes the blocks that differ from the plan.
 * Enforcement is switched on later, with the port's other settings. */
#include "sm/program/program.h"

#include "fabric/access.h"
#include "sm/plan/pkeys.h"
#include "sm/policy/in_force.h"

#include <stdlib.h>
#include <string.h>

enum {
    KEY_BYTES = 2
};

/* A table on its way from or to a port. The model takes it for unknown until all replies are in. */
struct transfer {
    fabric_port_id port;
    struct fabric_table *table;
    bool has_failed, was_resent;
    bool is_lost; /* the port does not store what it is sent */
};

struct transfers {
    struct transfer *items;
    size_t count, room;
    struct cs_map by_port;
    struct sm_pkey_plan plan;
};

/* NULL if the port has none. */
static struct transfer *transfer_of(const struct sm_sweep *sweep, fabric_port_id port)
{
    const struct transfers *transfers = sweep->state;
    uint32_t index = cs_map_get(&transfers->by_port, port);

    return index == CS_MAP_NONE ? NULL : &transfers->items[index];
}

/* Takes over 'table'. */
static void begin_transfer(struct sm_sweep *sweep, fabric_port_id port, struct fabric_table *table)
{
    struct transfers *transfers = sweep->state;
    struct transfer *transfer = transfer_of(sweep, port);

    if (!transfer) {
        cs_map_put(&transfers->by_port, port, (uint32_t)transfers->count);
        transfer = CS_APPEND(transfers->items, transfers->count, transfers->room);
        transfer->table = NULL;
    }
    fabric_table_release(transfer->table);
    *transfer = (struct transfer){.port = port, .table = table};
    fabric_set_pkeys(sweep->fabric, port, NULL);
}

static void drop_transfers(struct transfers *transfers)
{
    for (size_t i = 0; i < transfers->count; i++)
        fabric_table_release(transfers->items[i].table);
    transfers->count = 0;
    cs_map_clear(&transfers->by_port);
}

static void free_transfers(void *state)
{
    struct transfers *transfers = state;

    drop_transfers(transfers);
    free(transfers->items);
    sm_pkey_plan_free(&transfers->plan);
}

static bool has_same_keys(const struct fabric_table *a, const struct fabric_table *b)
{
    size_t size = fabric_table_block_size(a);

    return size && size == fabric_table_block_size(b) &&
           memcmp(fabric_table_get(a, 0), fabric_table_get(b, 0), size) == 0;
}

/* Most ports hold the same keys as the one before, and then share its table. */
static enum sm_step put_into_model(struct sm_sweep *sweep)
{
    const struct transfers *transfers = sweep->state;
    struct fabric_table *table = NULL;

    for (size_t i = 0; i < transfers->count; i++) {
        if (transfers->items[i].has_failed)
            continue;
        if (!has_same_keys(table, transfers->items[i].table))
            table = transfers->items[i].table;
        fabric_set_pkeys(sweep->fabric, transfers->items[i].port, fabric_table_share(table));
    }
    return SM_DONE;
}

/* ---- Blocks ---- */

struct block {
    uint16_t *keys;
    unsigned count;
};

static struct block block_of(const struct sm_sweep *sweep, struct sm_call call)
{
    struct fabric_table **table = &transfer_of(sweep, call.port)->table;
    size_t size = fabric_table_block_size(*table);
    uint16_t *keys = fabric_table_edit(table, 0, size);
    unsigned first = call.block * IB_PKEY_BLOCK;

    return (struct block){keys + first,
                          CS_MIN((unsigned)(size / KEY_BYTES) - first, IB_PKEY_BLOCK)};
}

static bool take_block(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    struct block block = block_of(sweep, call);

    for (unsigned i = 0; i < block.count; i++)
        block.keys[i] = ib_get(data, IB_BYTES(i * KEY_BYTES, KEY_BYTES));
    return true;
}

static void fill_block(struct sm_sweep *sweep, struct sm_call call, uint8_t *data)
{
    struct block block = block_of(sweep, call);

    for (unsigned i = 0; i < block.count; i++)
        ib_put(data, IB_BYTES(i * KEY_BYTES, KEY_BYTES), block.keys[i]);
}

static void failed(struct sm_sweep *sweep, struct sm_call call, uint16_t status)
{
    transfer_of(sweep, call.port)->has_failed = true;
    sm_hold_port(sweep->plan, call.port);
    sm_report(sweep, call, status);
}

/* qib stores 0, with status 0, while any entry has the key's other membership. A second Set mends
 * that where the key only moves. */
static bool on_written(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    struct transfer *transfer = transfer_of(sweep, call.port);
    struct block block = block_of(sweep, call);
    bool lost = false, has_stray = false;

    for (unsigned i = 0; i < block.count; i++) {
        uint16_t stored = ib_get(data, IB_BYTES(i * KEY_BYTES, KEY_BYTES));

        lost |= block.keys[i] != stored && block.keys[i] & FABRIC_PKEY_BASE;
        has_stray |= block.keys[i] != stored && stored & FABRIC_PKEY_BASE;
    }
    if (!lost && !has_stray)
        return true;
    if (!transfer->was_resent) {
        transfer->was_resent = true;
        sm_ask(sweep, call.op, call.port, call.block);
        return true;
    }
    transfer->is_lost = true;
    (has_stray ? sm_hold_port : sm_revisit)(sweep->plan, call.port);
    fabric_findings_add(
        &sweep->findings, FABRIC_FAULT, FINDING_PKEYS_NOT_KEPT, "%s accepts its P_Keys, but %s",
        fabric_port_name(sweep->fabric, call.port).text,
        has_stray
            ? "keeps others"
            : "does not store all; some adapters cannot hold both memberships of a partition");
    return take_block(sweep, call, data);
}

static const struct sm_op get_block = {SM_GET(PKEY_TABLE), .answered = take_block,
                                       .failed = failed};
static const struct sm_op set_block = {SM_SET(PKEY_TABLE), .fill = fill_block,
                                       .answered = on_written, .failed = failed};

static void read_table(struct sm_sweep *sweep, fabric_port_id port)
{
    begin_transfer(sweep, port, sm_pkeys_empty(sweep->fabric, port));
    for (uint32_t block = 0; block * IB_PKEY_BLOCK < sm_pkeys_capacity(sweep->fabric, port);
         block++)
        sm_ask(sweep, &get_block, port, block);
}

/* Takes the table away. */
static void write_table(struct sm_sweep *sweep, fabric_port_id port, struct fabric_table **table)
{
    const uint16_t *held = fabric_pkeys(sweep->fabric, port);
    const uint16_t *wanted = fabric_table_get(*table, 0);
    unsigned size = fabric_pkey_count(sweep->fabric, port);

    for (unsigned first = 0; first < size; first += IB_PKEY_BLOCK) {
        if (memcmp(held + first, wanted + first,
                   CS_MIN(size - first, IB_PKEY_BLOCK) * sizeof(*held)) != 0)
            sm_ask(sweep, &set_block, port, first / IB_PKEY_BLOCK);
    }
    begin_transfer(sweep, port, *table);
    *table = NULL;
}

/* ---- The log of memberships, for hosts that are in use ---- */

static void tell(struct sm_sweep *sweep, fabric_port_id port, uint16_t base,
                 enum fabric_membership was, enum fabric_membership is)
{
    const struct policy_partition *partition =
        policy_find_partition(sweep->env->config.policy, base);
    const char *as = is == FABRIC_FULL_MEMBER ? " as a full member" : " as a limited member";

    if (was != is)
        cs_log_limited(sweep->env->log, sweep->parts.membership_limit, sweep->now, CS_LOG_INFO,
                       "%s %s the partition %s%s0x%04x%s",
                       fabric_port_name(sweep->fabric, port).text,
                       !was ? "joined"
                       : is ? "stays in"
                            : "left",
                       partition ? partition->name : "", partition ? ", " : "", base, is ? as : "");
}

static void tell_of_change(struct sm_sweep *sweep, const struct sm_pkey_change *change)
{
    uint16_t held[SM_MOST_PKEYS], wanted[SM_MOST_PKEYS];
    size_t count = sm_pkeys_held(sweep->plan, change->port, held);

    sm_pkeys_view(sweep->plan, fabric_table_get(change->table, 0),
                  fabric_pkey_count(sweep->fabric, change->port), wanted);
    for (size_t i = 0; i < count; i++) {
        uint16_t before = held[i] & FABRIC_PKEY_BASE;
        uint16_t after = wanted[i] & FABRIC_PKEY_BASE;

        if (held[i] == wanted[i])
            continue;
        if (before)
            tell(sweep, change->port, before, fabric_membership_in(held, count, before),
                 fabric_membership_in(wanted, count, before));
        if (after && after != before && !fabric_membership_in(held, count, after) &&
            !fabric_membership_in(wanted, i, after))
            tell(sweep, change->port, after, FABRIC_NO_MEMBER,
                 fabric_membership_in(wanted, count, after));
    }
}

/* ---- The stages ---- */

static enum sm_step read_unknown(struct sm_sweep *sweep)
{
    struct sm_ports unknown = sm_unknown_pkey_tables(sweep->plan);

    sm_begin_configuring(sweep);
    for (size_t i = 0; i < unknown.count; i++)
        read_table(sweep, unknown.items[i]);
    free(unknown.items);
    return SM_DONE;
}

static enum sm_step settle_doubt(struct sm_sweep *sweep)
{
    struct sm_plan *plan = sweep->plan;
    struct store *store = sweep->env->store;

    if (!policy_has_partitions(sweep->env->config.policy) || plan->doubt >= SM_DOUBT_OF_ABSENT)
        return SM_DONE;
    store_remove_older(store, STORE_BIT(STORE_VOUCHED), store_mark(store));
    if (!plan->doubt)
        return SM_DONE;
    plan->doubt = sm_doubt_after_check(plan);
    sm_policy_settle(sweep->parts.policy, plan->doubt);
    FABRIC_EACH_END_PORT(port, sweep->fabric) {
        if (plan->doubt && sm_is_live_host(sweep->fabric, port) &&
            fabric_endpoint_on(sweep->fabric, port)->confirmed.pkeys)
            sm_vouch_for(store, fabric_port(sweep->fabric, port)->guid);
    }
    return SM_DONE;
}

static enum sm_step write_differences(struct sm_sweep *sweep)
{
    struct transfers *transfers = sweep->state;
    struct sm_pkey_plan *pkeys = &transfers->plan;

    drop_transfers(transfers);
    *pkeys = sm_plan_pkeys(sweep->plan);
    sm_fact_set(sweep->env->store, SM_FACT_TENANTS, pkeys->tenants);
    for (size_t i = 0; i < pkeys->vouched.count; i++)
        sm_vouch_for(sweep->env->store, fabric_port(sweep->fabric, pkeys->vouched.items[i])->guid);
    for (size_t i = 0; i < pkeys->count; i++) {
        struct sm_pkey_change *change = &pkeys->changes[i];

        if (sm_is_live_host(sweep->fabric, change->port))
            tell_of_change(sweep, change);
        if (!change->waits || change->meanwhile)
            write_table(sweep, change->port, change->waits ? &change->meanwhile : &change->table);
    }
    return SM_DONE;
}

static enum sm_step write_those_that_waited(struct sm_sweep *sweep)
{
    struct sm_pkey_plan *pkeys = &((struct transfers *)sweep->state)->plan;

    for (size_t i = 0; i < pkeys->count; i++) {
        struct sm_pkey_change *change = &pkeys->changes[i];
        const struct transfer *first = change->waits ? transfer_of(sweep, change->port) : NULL;

        if (!change->waits || (first && (first->has_failed || first->is_lost)))
            continue;
        if (first)
            fabric_set_pkeys(sweep->fabric, change->port, fabric_table_share(first->table));
        write_table(sweep, change->port, &change->table);
    }
    return SM_DONE;
}

static enum sm_step confirm(struct sm_sweep *sweep)
{
    const struct transfers *transfers = sweep->state;
    struct fabric *fabric = sweep->fabric;

    put_into_model(sweep);
    /* A filter that is not known to be right would shut its host out. */
    for (size_t i = 0; i < transfers->count; i++) {
        if (transfers->items[i].has_failed)
            fabric_edit_port(fabric, transfers->items[i].port)->wanted.enforcement =
                FABRIC_ENFORCEMENT_AS_IS;
    }
    for (size_t i = 0; i < transfers->plan.complete.count; i++) {
        fabric_port_id port = transfers->plan.complete.items[i];
        fabric_port_id gate = fabric_switch_port_of(fabric, port);
        const struct transfer *transfer = transfer_of(sweep, port);

        fabric_edit_endpoint_on(fabric, port)->confirmed.pkeys =
            fabric_pkeys(fabric, port) && !(transfer && transfer->is_lost) &&
            (gate == FABRIC_NONE ||
             (fabric_port(fabric, gate)->read && !fabric_port(fabric, gate)->wanted.held));
    }
    return SM_DONE;
}

const struct sm_stage sm_write_pkeys = {"pkeys",
                                        .steps = {read_unknown, put_into_model, settle_doubt,
                                                  write_differences, write_those_that_waited,
                                                  confirm},
                                        sizeof(struct transfers), free_transfers};

static bool is_observer(const struct sm_sweep *sweep)
{
    return sweep->env->observe;
}

static enum sm_step read_end_ports(struct sm_sweep *sweep)
{
    FABRIC_EACH_END_PORT(port, sweep->fabric) {
        if (fabric_port(sweep->fabric, port)->read)
            read_table(sweep, port);
    }
    return SM_DONE;
}

const struct sm_stage sm_read_pkeys = {"read-pkeys", is_observer,
                                       .steps = {read_end_ports, put_into_model},
                                       sizeof(struct transfers), free_transfers};
