/* With no partition in the policy, every port is a full member of the default one and of no other.
 *
 * But a port that was found Active may be in use by a tenant of an earlier SM's partitions. Then no
 * key is removed or moved, and nobody is made a full member, which would merge the tenants. That
 * is remembered, and lasts until the policy names a partition. */
#include "sm/plan/pkeys.h"

#include "cs/text.h"

struct contents {
    int default_index; /* -1 for none, like the next */
    int free_index;
    bool is_full_member;
    bool has_others;
};

static struct contents look_into(const struct sm_plan *plan, fabric_port_id port)
{
    uint16_t keys[SM_MOST_PKEYS];
    struct contents contents = {.default_index = -1, .free_index = -1};

    for (int i = (int)sm_pkeys_held(plan, port, keys) - 1; i >= 0; i--) {
        uint16_t base = keys[i] & FABRIC_PKEY_BASE;

        if (base == FABRIC_PKEY_DEFAULT)
            contents.default_index = i;
        else if (base == 0)
            contents.free_index = i;
        else
            contents.has_others = true;
        contents.is_full_member |= keys[i] == FABRIC_PKEY_FULL_DEFAULT;
    }
    return contents;
}

struct tenants {
    unsigned live_ports; /* with other keys than the plain ones */
    bool are_kept;
    bool are_kept_apart; /* some live host is no full member of the default partition */
};

/* The switch port that faces the SM's own, if it filters. Otherwise FABRIC_NONE. */
static fabric_port_id own_filter(const struct sm_plan *plan)
{
    fabric_port_id gate = fabric_switch_port_of(plan->fabric, plan->fabric->local_port);

    if (gate == FABRIC_NONE || !fabric_port(plan->fabric, gate)->read)
        return FABRIC_NONE;

    const struct fabric_port_settings *settings = &fabric_port(plan->fabric, gate)->info.settings;
    bool filters = settings->enforce_inbound || settings->enforce_outbound;

    return filters && sm_pkeys_capacity(plan->fabric, gate) ? gate : FABRIC_NONE;
}

bool sm_default_partition_needs_table(const struct sm_plan *plan, fabric_port_id port)
{
    const struct fabric *fabric = plan->fabric;
    bool must_filter = plan->env->family->has_management_keys && fabric_on_switch(fabric, port) &&
                       fabric_host_on(fabric, port) != FABRIC_NONE;

    return sm_pkeys_are_writable(fabric, port) || must_filter || port == own_filter(plan);
}

static bool can_plan(const struct sm_plan *plan, fabric_port_id port)
{
    return fabric_port(plan->fabric, port)->read && fabric_pkeys(plan->fabric, port) &&
           sm_default_partition_needs_table(plan, port);
}

static struct tenants find_tenants(const struct sm_plan *plan)
{
    struct tenants tenants = {0};

    FABRIC_EACH_CHANGED_PORT(port, plan->fabric, plan->changes) {
        if (!fabric_port(plan->fabric, port)->found_active ||
            !fabric_is_end_port(plan->fabric, port) || !can_plan(plan, port))
            continue;

        struct contents contents = look_into(plan, port);
        bool is_outsider =
            !contents.is_full_member && (contents.has_others || contents.default_index >= 0);

        tenants.live_ports += contents.has_others || is_outsider;
        tenants.are_kept_apart |= is_outsider && !fabric_on_switch(plan->fabric, port);
    }

    /* A power cut, or a reboot of the SM's leaf, leaves no live port to tell of them. */
    uint64_t known = sm_fact(plan->env->store, SM_FACT_TENANTS);
    tenants.are_kept = tenants.live_ports || known >= SM_TENANTS_KEPT;
    tenants.are_kept_apart |= known >= SM_TENANTS_APART;
    return tenants;
}

/* Every port needs the default key to reach the SA, and the SA's own must be a full member, in
 * its switch's filter too. Puts into 'keys' what the port is then to hold. */
static void keep_keys(const struct sm_plan *plan, fabric_port_id port, struct tenants tenants,
                      uint16_t *keys)
{
    struct contents contents = look_into(plan, port);
    bool is_local = port == plan->fabric->local_port || port == own_filter(plan);
    /* A reboot leaves a full membership that nobody has granted. */
    bool is_fresh = !fabric_port(plan->fabric, port)->found_active && !contents.has_others;
    bool is_full = is_local || !(contents.has_others || tenants.are_kept_apart);
    int index = contents.default_index >= 0 ? contents.default_index : contents.free_index;

    sm_pkeys_held(plan, port, keys);
    if (index < 0)
        fabric_findings_add(plan->findings, FABRIC_FAULT, FINDING_NO_ROOM_FOR_DEFAULT_PKEY,
                            "the P_Key table of %s has no room for the default key",
                            fabric_port_name(plan->fabric, port).text);
    else if (contents.default_index < 0 || is_local || is_fresh)
        keys[index] = is_full ? FABRIC_PKEY_FULL_DEFAULT : FABRIC_PKEY_DEFAULT;
}

static bool is_in_use(const struct sm_plan *plan, fabric_port_id port)
{
    return fabric_port(plan->fabric, port)->found_active && !plan->undoes_partitions;
}

/* Where management has keys of its own, a live port lacks nothing, and the filter at each host's
 * link is what keeps it from using the full one. */
static void plan_filtered(struct sm_plan *plan, struct sm_pkey_plan *pkeys, fabric_port_id port,
                          struct tenants tenants)
{
    if (is_in_use(plan, port) || !fabric_is_end_port(plan->fabric, port) || !can_plan(plan, port))
        return;

    fabric_port_id gate = fabric_switch_port_of(plan->fabric, port);
    uint16_t keys[SM_MOST_PKEYS] = {FABRIC_PKEY_FULL_DEFAULT};

    if (tenants.are_kept)
        keep_keys(plan, port, tenants, keys);
    sm_pkeys_want(plan, pkeys, port, keys);
    if (gate == FABRIC_NONE || !can_plan(plan, gate))
        return;
    sm_pkeys_want(plan, pkeys, gate, keys);
    sm_pkeys_enforce(plan, gate, FABRIC_ENFORCEMENT_ON);
}

static void plan_unfiltered(struct sm_plan *plan, struct sm_pkey_plan *pkeys, fabric_port_id port,
                            struct tenants tenants)
{
    static const uint16_t plain[SM_MOST_PKEYS] = {FABRIC_PKEY_FULL_DEFAULT};
    bool is_kept = is_in_use(plan, port) || tenants.are_kept;
    uint16_t keys[SM_MOST_PKEYS];

    if (!is_kept && fabric_peer(plan->fabric, port) != FABRIC_NONE &&
        fabric_on_switch(plan->fabric, port))
        sm_pkeys_enforce(plan, port, FABRIC_ENFORCEMENT_OFF);
    if (!can_plan(plan, port))
        return;
    if (is_kept)
        keep_keys(plan, port, tenants, keys);
    if (is_kept || fabric_is_end_port(plan->fabric, port))
        sm_pkeys_want(plan, pkeys, port, is_kept ? keys : plain);
}

void sm_plan_default_partition(struct sm_plan *plan, struct sm_pkey_plan *pkeys)
{
    struct tenants tenants = plan->undoes_partitions ? (struct tenants){0} : find_tenants(plan);

    FABRIC_EACH_CHANGED_PORT(port, plan->fabric, plan->changes) {
        if (!fabric_port(plan->fabric, port)->found_active && fabric_is_trunk(plan->fabric, port))
            sm_pkeys_enforce(plan, port, FABRIC_ENFORCEMENT_OFF);
        if (plan->env->family->has_management_keys)
            plan_filtered(plan, pkeys, port, tenants);
        else
            plan_unfiltered(plan, pkeys, port, tenants);
        if (!sm_pkeys_are_writable(plan->fabric, port))
            continue;
        /* Tenants' ports stay among the changes, to be counted again. */
        if (tenants.are_kept)
            sm_revisit(plan, port);
        else
            sm_ports_add(&pkeys->complete, port);
    }
    pkeys->tenants = SM_TENANTS_NONE + tenants.are_kept + tenants.are_kept_apart;
    if (tenants.are_kept)
        fabric_findings_add(
            plan->findings, FABRIC_NOTICE, FINDING_UNKNOWN_PARTITIONS_KEPT,
            "partitions that fm does not know are kept on %u live port%s, so that tenants stay "
            "apart%s; name the partitions in the config, if only the default one, to replace them",
            tenants.live_ports, cs_plural(tenants.live_ports),
            tenants.are_kept_apart
                ? ", and a host that boots can reach only full members of the default partition"
                : "");
}
