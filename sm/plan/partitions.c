/* Gives every endpoint the P_Keys that the policy does, and the switch port that faces it the same
 * ones to enforce. */
#include "sm/plan/pkeys.h"

#include "cs/text.h"
#include "sm/tally.h"

#include <endian.h>

/* With the SM on the local port of 'fabric'. */
static void keys_by_policy(const struct sm_plan *plan, const struct fabric *fabric,
                           fabric_port_id port, struct policy_port_keys *keys)
{
    size_t count = 0;

    policy_port_keys(plan->env->config.policy, fabric, port, keys);
    if (sm_pkeys_have_default(plan))
        return;
    keys->index_zero_chosen &= (keys->keys[0] & FABRIC_PKEY_BASE) != FABRIC_PKEY_DEFAULT;
    for (size_t i = 0; i < keys->count; i++) {
        if ((keys->keys[i] & FABRIC_PKEY_BASE) != FABRIC_PKEY_DEFAULT)
            keys->keys[count++] = keys->keys[i];
    }
    keys->count = count;
}

/* Whether its keys are to be planned. A switch port that has lost its settings may have lost them.
 */
static bool is_due(const struct fabric *fabric, fabric_port_id port)
{
    fabric_port_id gate = fabric_switch_port_of(fabric, port);

    return sm_pkeys_are_writable(fabric, port) &&
           (!fabric_endpoint_on(fabric, port)->confirmed.pkeys ||
            (gate != FABRIC_NONE && !fabric_port(fabric, gate)->confirmed.settings));
}

static bool is_to_enforce(const struct sm_plan *plan, fabric_port_id gate,
                          const struct policy_port_keys *keys)
{
    return plan->env->family->has_management_keys ||
           (keys->enforce && keys->count <= sm_pkeys_capacity(plan->fabric, gate));
}

bool sm_partitions_need_table(const struct sm_plan *plan, fabric_port_id port)
{
    fabric_port_id host = fabric_host_on(plan->fabric, port);
    struct policy_port_keys keys;

    if (fabric_is_end_port(plan->fabric, port))
        return is_due(plan->fabric, port);
    if (host == FABRIC_NONE || !is_due(plan->fabric, host))
        return false;
    keys_by_policy(plan, plan->fabric, host, &keys);
    return is_to_enforce(plan, port, &keys);
}

/* ---- A policy that may be out of date ---- */

/* How a port's table stands to the policy. */
struct difference {
    bool lacks, has_other;
    bool has_any; /* beyond the limited membership that all have */
};

static bool is_tenants(uint16_t key)
{
    return key & FABRIC_PKEY_BASE && (key & FABRIC_PKEY_BASE) != FABRIC_PKEY_DEFAULT;
}

/* To take a full membership of the default partition away merges nobody, so that does not count. */
static struct difference compare_from(const struct sm_plan *plan, fabric_port_id port,
                                      fabric_port_id master)
{
    struct fabric view = *plan->fabric;
    struct difference difference = {0};
    struct policy_port_keys keys;
    uint16_t wanted[SM_MOST_PKEYS];
    uint16_t held[SM_MOST_PKEYS];
    size_t size = sm_pkeys_held(plan, port, held);

    view.local_port = master;
    keys_by_policy(plan, &view, port, &keys);
    sm_keys_arrange(&keys, held, wanted, size);
    for (size_t i = 0; i < size; i++) {
        bool is_grant = is_tenants(wanted[i]) || wanted[i] == FABRIC_PKEY_FULL_DEFAULT;

        difference.has_any |= is_grant;
        difference.lacks |= is_grant && !sm_keys_have(held, size, wanted[i]);
        difference.has_other |= is_tenants(held[i]) && !sm_keys_have(wanted, size, held[i]);
    }
    return difference;
}

static bool agrees(struct difference difference)
{
    return !difference.lacks && !difference.has_other;
}

/* The group "sm" moves with the master, so the last one's port may still be in it, and this one's
 * not yet. */
static struct difference compare(const struct sm_plan *plan, fabric_port_id port)
{
    const struct fabric_port_settings *settings = &fabric_port(plan->fabric, port)->info.settings;
    struct difference as_any = compare_from(plan, port, FABRIC_NONE);

    if (agrees(as_any) || (port != plan->fabric->local_port && settings->lid != settings->sm_lid))
        return as_any;
    return compare_from(plan, port, port);
}

void sm_vouch_for(struct store *store, uint64_t guid)
{
    uint64_t key = htobe64(guid);

    store_put(store, STORE_VOUCHED, STORE_BYTES(key), (struct store_bytes){"", 0});
}

static bool is_vouched_for(const struct sm_plan *plan, fabric_port_id port)
{
    uint64_t key = htobe64(fabric_port(plan->fabric, port)->guid);

    return store_get(plan->env->store, STORE_VOUCHED, STORE_BYTES(key), NULL, 0);
}

enum sm_doubt sm_doubt_after_check(const struct sm_plan *plan)
{
    bool is_slight = plan->doubt == SM_DOUBT_SLIGHT;
    /* A host that boots is described late, and may have been waiting for the last master. */
    bool may_lack = is_slight && policy_goes_by_description(plan->env->config.policy);

    FABRIC_EACH_CHANGED_PORT(port, plan->fabric, plan->changes) {
        if (!sm_is_live_host(plan->fabric, port) || !is_due(plan->fabric, port) ||
            !fabric_pkeys(plan->fabric, port))
            continue;

        struct difference difference = compare(plan, port);
        if (difference.has_other || (difference.lacks && !may_lack))
            return SM_DOUBT_FIRM;
    }
    return is_slight || !policy_has_tenants(plan->env->config.policy) ? SM_NO_DOUBT
                                                                      : SM_DOUBT_OF_ABSENT;
}

/* A port keeps its tenants' keys, and gains none. A reboot leaves a full membership of the default
 * partition that nobody has granted. */
static void keep_keys(const struct sm_plan *plan, fabric_port_id port,
                      struct policy_port_keys *keys)
{
    uint16_t held[SM_MOST_PKEYS];
    size_t size = sm_pkeys_held(plan, port, held);
    bool is_full =
        sm_keys_have(keys->keys, keys->count, FABRIC_PKEY_FULL_DEFAULT) &&
        (port == plan->fabric->local_port || (fabric_port(plan->fabric, port)->found_active &&
                                              sm_keys_have(held, size, FABRIC_PKEY_FULL_DEFAULT)));

    keys->count = 0;
    keys->index_zero_chosen = false;
    if (sm_pkeys_have_default(plan))
        keys->keys[keys->count++] = is_full ? FABRIC_PKEY_FULL_DEFAULT : FABRIC_PKEY_DEFAULT;
    for (size_t i = 0; i < size; i++) {
        if (is_tenants(held[i]))
            keys->keys[keys->count++] = held[i];
    }
}

enum grant {
    GRANTED,
    AS_WANTED, /* so far: the port has all that the policy gives it */
    WITHHELD,
};

/* Unless they are granted, replaces 'keys' by those that the port may keep. Whoever runs the SM has
 * the say anyway, so its own port is not held back after a reboot. */
static enum grant review(const struct sm_plan *plan, struct sm_pkey_plan *pkeys,
                         fabric_port_id port, struct policy_port_keys *keys)
{
    bool is_live = sm_is_live_host(plan->fabric, port);

    if (!plan->doubt || fabric_on_switch(plan->fabric, port) || is_vouched_for(plan, port))
        return GRANTED;

    struct difference difference = compare(plan, port);
    if (is_live ? agrees(difference) && difference.has_any : port == plan->fabric->local_port) {
        sm_ports_add(&pkeys->vouched, port);
        return GRANTED;
    }
    keep_keys(plan, port, keys);
    return agrees(difference) && (is_live || !difference.has_any) ? AS_WANTED : WITHHELD;
}

/* ---- The tables ---- */

/* Ports whose tables are too small, with the first key that the example has no room for. */
struct full_tables {
    struct sm_tally ports;
    uint16_t key;
};

struct planner {
    struct sm_plan *plan;
    struct sm_pkey_plan *pkeys;
    struct full_tables hosts, switches;
    struct sm_tally unenforced, nameless, withheld;
};

/* Returns the first key that found no room, or 0. Those are taken out of 'keys'. */
static uint16_t lay_out(struct planner *planner, fabric_port_id port, struct policy_port_keys *keys)
{
    uint16_t table[SM_MOST_PKEYS];
    uint16_t held[SM_MOST_PKEYS];
    size_t size = sm_pkeys_held(planner->plan, port, held);
    uint16_t left_out = sm_keys_arrange(keys, held, table, size);

    sm_pkeys_want(planner->plan, planner->pkeys, port, table);
    keys->count = 0;
    keys->index_zero_chosen = false;
    for (size_t i = 0; i < size; i++) {
        if (table[i])
            keys->keys[keys->count++] = table[i];
    }
    return left_out;
}

/* Its NodeDescription was asked for in vain, and the policy may need it. */
static bool is_nameless(const struct sm_plan *plan, fabric_port_id port)
{
    const struct fabric_node *node = fabric_node_of(plan->fabric, port);

    return node->doubtful && !node->description[0] &&
           policy_goes_by_description(plan->env->config.policy);
}

static void plan_endpoint(struct planner *planner, fabric_port_id port)
{
    struct sm_plan *plan = planner->plan;
    struct fabric *fabric = plan->fabric;
    fabric_port_id gate = fabric_switch_port_of(fabric, port);
    bool has_gate = gate != FABRIC_NONE && fabric_port(fabric, gate)->read;
    struct policy_port_keys keys;

    fabric_edit_endpoint_on(fabric, port)->confirmed.pkeys = false;
    keys_by_policy(plan, fabric, port, &keys);

    bool enforces = has_gate && is_to_enforce(plan, gate, &keys);
    bool is_unenforced = has_gate && !enforces && keys.enforce;
    if (has_gate && !enforces)
        sm_pkeys_enforce(plan, gate, FABRIC_ENFORCEMENT_OFF);
    if (!fabric_pkeys(fabric, port))
        return;
    if (is_nameless(plan, port)) {
        sm_tally_add(&planner->nameless, fabric, port);
        /* Taking a key away breaks the connections that use it. */
        if (fabric_port(fabric, port)->found_active && port != fabric->local_port)
            return;
    }

    enum grant grant = review(plan, planner->pkeys, port, &keys);
    uint16_t left_out = lay_out(planner, port, &keys);
    struct full_tables *full =
        fabric_on_switch(fabric, port) ? &planner->switches : &planner->hosts;

    if (grant == WITHHELD)
        sm_tally_add(&planner->withheld, fabric, port);
    if (left_out && grant == GRANTED && sm_tally_add(&full->ports, fabric, port))
        full->key = left_out;
    if (is_unenforced)
        sm_tally_add(&planner->unenforced, fabric, port);
    if (enforces && fabric_pkeys(fabric, gate)) {
        lay_out(planner, gate, &keys);
        sm_pkeys_enforce(plan, gate, FABRIC_ENFORCEMENT_ON);
    }
    if (!left_out && !is_unenforced && grant == GRANTED)
        sm_ports_add(&planner->pkeys->complete, port);
}

static void report_full_tables(const struct sm_plan *plan, enum fabric_severity severity,
                               struct full_tables full, const char *kind)
{
    if (!full.ports.count)
        return;
    fabric_findings_add(
        plan->findings, severity, FINDING_PKEY_TABLE_FULL,
        "partition \"%s\" is refused at %s, whose P_Key table holds only %u; keys are "
        "left out on %u %s port%s",
        policy_find_partition(plan->env->config.policy, full.key)->name,
        fabric_port_name(plan->fabric, full.ports.example).text,
        fabric_pkey_count(plan->fabric, full.ports.example), full.ports.count, kind,
        cs_plural(full.ports.count));
}

static void report(const struct planner *planner)
{
    const struct sm_plan *plan = planner->plan;

    if (planner->withheld.count)
        fabric_findings_add_advised(
            plan->findings, FABRIC_FAULT, FINDING_PKEYS_WITHHELD,
            "Put the right policy in this SM's file, look at `fmctl plan`, and run `fmctl reload`.",
            "another master has run, and may have had a later policy; until a reload, the P_Keys "
            "of %u port%s stay as they are, such as those of %s",
            SM_TALLIED(plan->fabric, planner->withheld));
    else if (plan->doubt)
        fabric_findings_add(plan->findings, FABRIC_NOTICE, FINDING_POLICY_MAY_BE_STALE,
                            "the policy may be older than the last master's; a host that has no "
                            "tenant's key now gets none before `fmctl reload`");
    if (planner->nameless.count)
        fabric_findings_add(
            plan->findings, FABRIC_FAULT, FINDING_DESCRIPTION_UNKNOWN,
            "the description is not known for %u port%s, such as %s; until it is, a "
            "live port keeps the P_Keys that it has",
            SM_TALLIED(plan->fabric, planner->nameless));
    report_full_tables(plan, FABRIC_FAULT, planner->hosts, "host");
    report_full_tables(plan, FABRIC_NOTICE, planner->switches, "switch management");
    if (planner->unenforced.count)
        fabric_findings_add(
            plan->findings, FABRIC_NOTICE, FINDING_PARTITIONS_NOT_ENFORCED,
            "partitions are not enforced for %u port%s, such as %s: the switch cannot "
            "filter by as many keys",
            SM_TALLIED(plan->fabric, planner->unenforced));
}

void sm_plan_partitions(struct sm_plan *plan, struct sm_pkey_plan *pkeys)
{
    struct planner planner = {.plan = plan, .pkeys = pkeys};

    FABRIC_EACH_CHANGED_PORT(port, plan->fabric, plan->changes) {
        if (is_due(plan->fabric, port))
            plan_endpoint(&planner, port);
        else if (fabric_is_trunk(plan->fabric, port))
            sm_pkeys_enforce(plan, port, FABRIC_ENFORCEMENT_OFF);
    }
    report(&planner);
}
