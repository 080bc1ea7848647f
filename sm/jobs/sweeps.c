/* The sweeps, as lists of phases. A full sweep observes, plans, and only then writes. */
#include "sm/jobs/jobs.h"

#include "sm/admission/admission.h"
#include "sm/discover/discover.h"
#include "sm/jobs/repair.h"
#include "sm/policy/in_force.h"
#include "sm/program/program.h"

static bool has_new_policy(const struct sm_sweep *sweep)
{
    return sm_policy_serial(sweep->parts.policy) != sweep->parts.mastership->policy_serial;
}

static enum sm_step start_over(struct sm_sweep *sweep)
{
    sm_sweep_again(sweep, SM_SWEEP_AGAIN);
    return SM_STOP;
}

static enum sm_step plan_lids(struct sm_sweep *sweep)
{
    return sm_plan_lids(sweep->plan) ? SM_DONE : SM_STOP;
}

static enum sm_step plan_routes(struct sm_sweep *sweep)
{
    enum sm_step step = sm_route_unless_disturbed(sweep);

    sm_balance_remember(sweep);
    /* Other lanes need other SL2VL tables, which a repair does not write. */
    if (sweep->cause.repairs_only && sweep->plan->routes.lanes != sweep->plan->routing.lanes)
        return SM_STOP;
    return step;
}

static bool has_unverified_routes(const struct sm_sweep *sweep)
{
    return sweep->plan->routes.state == SM_ROUTES_PLANNED;
}

static enum sm_step verify_routes(struct sm_sweep *sweep)
{
    return sm_verify_routes(sweep->plan) ? SM_DONE : SM_STOP;
}

static bool has_lost_lanes(const struct sm_sweep *sweep)
{
    return sm_lanes_have_changed(sweep->plan);
}

static enum sm_step plan_again(struct sm_sweep *sweep)
{
    sm_plan_routes_again(sweep->plan);
    return SM_DONE;
}

/* Links are routed over only once they carry traffic, and get their share by balancing. */
static enum sm_step plan_over_new_links(struct sm_sweep *sweep)
{
    sm_plan_routes_over_new_links(sweep->plan, !sm_is_same_term(sweep));
    sm_balance_remember(sweep);
    return SM_DONE;
}

static bool has_routes(const struct sm_sweep *sweep)
{
    return sweep->plan->routes.state != SM_NO_ROUTES;
}

static const struct sm_stage policy = {"policy", has_new_policy, .steps = {start_over}};
static const struct sm_stage lids = {"lids", .steps = {plan_lids}};
static const struct sm_stage route = {"route", .steps = {plan_routes}};
static const struct sm_stage verify = {"verify", has_unverified_routes, .steps = {verify_routes}};
static const struct sm_stage one_lane = {"one-lane", has_lost_lanes, .steps = {plan_again}};
static const struct sm_stage reroute = {"reroute", .steps = {plan_over_new_links}};

static const struct sm_phase observe = {.stages = {&sm_discover, &sm_read_vendor, &sm_admit,
                                                   &sm_elect, &sm_pause_adaptive_routing,
                                                   &sm_invalidate, &sm_read_pkeys, &sm_take_over,
                                                   &sm_read_mfts, &sm_read_lfts, &policy}};

static const struct sm_phase plan = {.stages = {&lids, &route, &verify}};

static const struct sm_phase configure = {
    .stages = {&sm_write_m_keys, &sm_write_switches, &sm_write_pkeys, &sm_read_channels,
               &sm_write_ports, &sm_finish_m_keys, &sm_write_channels, &sm_sample_sl2vl,
               &sm_write_vl_tables, &sm_admit_sls, &one_lane, &sm_inherit_groups}};

const struct sm_phase sm_commit = {
    has_routes, {&verify, &sm_write_lfts, &sm_write_mfts, &sm_write_late_sl2vl, &sm_write_aliases}};

static const struct sm_phase activate = {
    .stages = {&sm_reregister, &sm_recheck, &sm_arm, &sm_activate, &reroute}};

static const struct sm_phase confirm = {.stages = {&sm_confirm, &sm_reread_vendor}};

const struct sm_job sm_full_sweep = {
    SM_DISCOVERS, {&observe, &plan, &configure, &sm_commit, &activate, &sm_commit, &confirm}};

const struct sm_job sm_repair_sweep = {
    SM_DISCOVERS,
    {&observe, &plan, SM_PHASE(&sm_write_switches, &sm_write_lfts, &sm_write_mfts, &sm_confirm)}};

const struct sm_job sm_light_sweep = {
    SM_READS_MODEL,
    {SM_PHASE(&sm_check_local_port, &sm_check_switches, &sm_check_hosts, &sm_elect)}};
const struct sm_job sm_pulse = {SM_READS_MODEL, {SM_PHASE(&sm_check_local_port)}};
const struct sm_job sm_group_sweep = {
    SM_AMENDS_MODEL, {SM_PHASE(&sm_write_mfts, &sm_write_aliases, &sm_reregister)}};
