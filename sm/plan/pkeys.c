#include "sm/plan/pkeys.h"

#include "ib/vendor_wire.h"

#include <stdlib.h>
#include <string.h>

enum {
    LIMITED_INDEX = 1,
    FULL_INDEX = 2,
    MANAGEMENT_KEYS = 2,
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

struct fabric_table *sm_pkeys_empty(const struct fabric *fabric, fabric_port_id port)
{
    struct fabric_table *table = NULL;

    fabric_table_edit(&table, 0, sm_pkeys_capacity(fabric, port) * sizeof(uint16_t));
    return table;
}

bool sm_pkeys_are_writable(const struct fabric *fabric, fabric_port_id port)
{
    return sm_lids_of(fabric, port).count && fabric_port(fabric, port)->read;
}

bool sm_pkeys_have_default(const struct sm_plan *plan)
{
    uint16_t key = plan->env->family->application_pkey;

    return key == FABRIC_PKEY_DEFAULT || !policy_find_partition(plan->env->config.policy, key);
}

static bool hides_keys(const struct sm_plan *plan, size_t size)
{
    return plan->env->family->has_management_keys && size > FULL_INDEX;
}

static uint16_t renamed(uint16_t key, uint16_t from, uint16_t to)
{
    return (key & FABRIC_PKEY_BASE) == from ? (key & FABRIC_PKEY_FULL) | to : key;
}

static size_t real_index(size_t seen)
{
    return seen < LIMITED_INDEX ? seen : seen + MANAGEMENT_KEYS;
}

size_t sm_pkeys_view(const struct sm_plan *plan, const uint16_t *table, size_t size, uint16_t *keys)
{
    if (!hides_keys(plan, size)) {
        memcpy(keys, table, size * sizeof(*keys));
        return size;
    }

    bool has_default = sm_pkeys_have_default(plan);
    for (size_t i = 0; i < size - MANAGEMENT_KEYS; i++) {
        keys[i] = renamed(table[real_index(i)], FABRIC_PKEY_DEFAULT, 0);
        if (has_default)
            keys[i] = renamed(keys[i], plan->env->family->application_pkey, FABRIC_PKEY_DEFAULT);
    }
    return size - MANAGEMENT_KEYS;
}

size_t sm_pkeys_held(const struct sm_plan *plan, fabric_port_id port, uint16_t *keys)
{
    return sm_pkeys_view(plan, fabric_pkeys(plan->fabric, port),
                         fabric_pkey_count(plan->fabric, port), keys);
}

/* The switch decides, so a host's own word does not count. */
static bool may_manage(const struct fabric *fabric, fabric_port_id port)
{
    fabric_port_id gate =
        fabric_on_switch(fabric, port) ? port : fabric_switch_port_of(fabric, port);

    return gate == FABRIC_NONE || !fabric_port(fabric, gate)->number ||
           fabric_port(fabric, gate)->info.management_allowed;
}

static void add_change(const struct sm_plan *plan, struct sm_pkey_plan *pkeys, fabric_port_id port,
                       const uint16_t *wanted)
{
    const uint16_t *held = fabric_pkeys(plan->fabric, port);
    size_t size = fabric_pkey_count(plan->fabric, port);
    struct sm_pkey_change change = {.port = port};

    for (size_t i = 0; i < size; i++) {
        bool both_empty = !((wanted[i] | held[i]) & FABRIC_PKEY_BASE);

        if (held[i] == wanted[i] || both_empty)
            continue;
        if (!change.table)
            fabric_table_put(&change.table, 0, held, size * sizeof(*held));
        ((uint16_t *)fabric_table_edit(&change.table, 0, size * sizeof(*held)))[i] = wanted[i];
    }
    if (!change.table)
        return;
    *CS_APPEND(pkeys->changes, pkeys->count, pkeys->room) = change;
}

void sm_pkeys_want(const struct sm_plan *plan, struct sm_pkey_plan *pkeys, fabric_port_id port,
                   const uint16_t *keys)
{
    size_t size = fabric_pkey_count(plan->fabric, port);

    if (!hides_keys(plan, size)) {
        add_change(plan, pkeys, port, keys);
        return;
    }

    uint16_t real[SM_MOST_PKEYS] = {0};
    for (size_t i = 0; real_index(i) < size; i++)
        real[real_index(i)] =
            renamed(keys[i], FABRIC_PKEY_DEFAULT, plan->env->family->application_pkey);
    real[LIMITED_INDEX] = FABRIC_PKEY_DEFAULT;
    real[FULL_INDEX] = may_manage(plan->fabric, port) ? FABRIC_PKEY_FULL_DEFAULT : 0;
    add_change(plan, pkeys, port, real);
}

void sm_pkeys_enforce(struct sm_plan *plan, fabric_port_id id, enum fabric_enforcement enforcement)
{
    struct fabric_port *port = fabric_edit_port(plan->fabric, id);
    bool filters = port->info.settings.enforce_inbound || port->info.settings.enforce_outbound;

    port->wanted.enforcement = enforcement;
    port->confirmed.settings &= filters == (enforcement == FABRIC_ENFORCEMENT_ON);
    fabric_changes_add(plan->changes, port->node);
}

struct sm_ports sm_unknown_pkey_tables(const struct sm_plan *plan)
{
    bool has_partitions = policy_has_partitions(plan->env->config.policy);
    struct sm_ports unknown = {0};

    FABRIC_EACH_CHANGED_PORT(port, plan->fabric, plan->changes) {
        if (fabric_port(plan->fabric, port)->read && !fabric_pkeys(plan->fabric, port) &&
            (has_partitions ? sm_partitions_need_table(plan, port)
                            : sm_default_partition_needs_table(plan, port)))
            sm_ports_add(&unknown, port);
    }
    return unknown;
}

struct sm_pkey_plan sm_plan_pkeys(struct sm_plan *plan)
{
    struct sm_pkey_plan pkeys = {0};

    if (policy_has_partitions(plan->env->config.policy))
        sm_plan_partitions(plan, &pkeys);
    else
        sm_plan_default_partition(plan, &pkeys);
    sm_pkeys_put_in_order(plan->fabric, &pkeys);
    return pkeys;
}

void sm_pkey_plan_free(struct sm_pkey_plan *pkeys)
{
    for (size_t i = 0; i < pkeys->count; i++) {
        fabric_table_release(pkeys->changes[i].table);
        fabric_table_release(pkeys->changes[i].meanwhile);
    }
    free(pkeys->changes);
    free(pkeys->complete.items);
    free(pkeys->vouched.items);
}
