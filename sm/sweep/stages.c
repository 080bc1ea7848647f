#include "sm/sweep/stages.h"

#include "cs/alloc.h"
#include "sm/discover/observe.h"

static bool has_links_to_bounce(struct sm_pass *pass)
{
    FABRIC_EACH_PORT(port, pass->fabric) {
        if (pass->ports[port].needs_bounce)
            return true;
    }
    return false;
}

static bool was_rerouted(struct sm_pass *pass)
{
    return pass->rerouted;
}

static bool needs_one_lane(struct sm_pass *pass)
{
    return pass->lanes_failed || (pass->lanes_pending && pass->lanes > 1);
}

static bool lanes_were_deferred(struct sm_pass *pass)
{
    return pass->lanes_deferred;
}

/* Observe, plan, verify, and only then write. Links are routed over only once they carry traffic,
 * so new ones are looked at in a second round, and get their share by balancing.
 *
 * The SA gets its snapshot once both tables and lane maps are written: on an earlier SM's maps,
 * even routes that are kept may loop. */
static const struct sm_stage full[] = {
    {"discover", sm_discover, NULL},
    {"cabling", sm_settle_links, NULL},
    {"vendor", sm_read_vendor, sm_has_vendor_attributes},
    {"admit", sm_admit, NULL},
    {"elect", sm_elect, NULL},
    {"read-pkeys", sm_read_pkeys, sm_is_observer},
    {"pause-adaptive", sm_pause_adaptive_routing, sm_has_routing_to_pause},
    {"read-tables", sm_recall, NULL},

    {"lids", sm_assign_lids, NULL},
    {"route", sm_route, NULL},
    {"verify", sm_verify, NULL},

    {"m-keys", sm_change_m_keys, sm_uses_m_keys},
    {"switches", sm_set_switches, NULL},
    {"partitions", sm_set_partitions, sm_has_partitions},
    {"partitions", sm_keep_tenants, sm_lacks_partitions},
    {"read-channels", sm_read_channels, sm_has_channels},
    {"ports", sm_set_ports, NULL},
    {"last-m-keys", sm_finish_m_keys, sm_uses_m_keys},
    {"channels", sm_set_channels, sm_has_channels},
    {"sample-lanes", sm_sample_lanes, sm_may_inherit_lanes},
    {"lanes", sm_set_lanes, sm_needs_arbitration},
    {"admit-sls", sm_admit_sls, sm_has_channels},
    {"one-lane", sm_route_on_one_lane, needs_one_lane},
    {"read-groups", sm_read_groups, NULL},
    {"tables", sm_write_tables, NULL},
    {"late-lanes", sm_set_late_lanes, lanes_were_deferred},
    {"groups", sm_write_groups, NULL},
    {"aliases", sm_write_aliases, NULL},
    {"reregister", sm_reregister, NULL},
    {"recheck", sm_recheck, sm_may_have_missed_a_reset},
    {"arm", sm_arm, NULL},
    {"activate", sm_activate, NULL},

    {"reroute", sm_reroute, sm_links_differ_from_plan},
    {"reverify", sm_verify, was_rerouted},
    {"rewrite-tables", sm_write_tables, was_rerouted},
    {"rewrite-groups", sm_write_groups, was_rerouted},

    {"confirm", sm_confirm, NULL},
    {"reread-vendor", sm_reread_vendor, sm_has_leftovers},

    {"balance", sm_balance, sm_wants_balance},
    {"verify-balance", sm_verify, was_rerouted},
    {"write-balance", sm_write_tables, was_rerouted},
    {"balance-groups", sm_write_groups, was_rerouted},
    {"dry-run", sm_dry_run, sm_wants_dry_run},

    {"renew-leases", sm_renew_leases, sm_m_key_leases_need_renewal},
    {"maintain", sm_maintain, sm_has_maintenance},
    {"bounce", sm_bounce, has_links_to_bounce},
};

static const struct sm_stage light[] = {
    {"check-port", sm_check_local_port, NULL},
    {"check-switches", sm_check_switches, NULL},
    {"check-hosts", sm_check_hosts, NULL},
    {"elect", sm_elect, NULL},
    {"renew-leases", sm_renew_leases, sm_m_key_leases_need_renewal},
};

static const struct sm_stage groups[] = {
    {"groups", sm_write_groups, NULL},
    {"aliases", sm_write_aliases, NULL},
    {"reregister", sm_reregister, NULL},
};

_Static_assert(CS_COUNT(full) <= SM_MOST_STAGES, "a sweep's record must hold every stage");

const struct sm_plan sm_full_sweep = {full, CS_COUNT(full), SM_NEW_MODEL};
const struct sm_plan sm_light_sweep = {light, CS_COUNT(light), SM_READ_MODEL};
const struct sm_plan sm_pulse = {light, 1, SM_READ_MODEL};
const struct sm_plan sm_group_sweep = {groups, CS_COUNT(groups), SM_AMEND_MODEL};
