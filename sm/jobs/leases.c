/* The job that keeps M_Key leases from running out. One request with a wrong key starts a port's
 * lease, and one with the right key stops it. The repress of the port's trap does that, but traps
 * can be lost. */
#include "sm/jobs/jobs.h"

#include "sm/discover/traps.h"

enum {
    RENEWALS_PER_LEASE = 3
};

static bool on_renewed(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    const struct fabric_port_info *known = &fabric_port(sweep->fabric, call.port)->info;
    struct fabric_port_info info;

    if (!sweep->env->family->read_port(data, NULL, &info))
        return false;
    if (!sm_same_m_key(info.m_key, known->m_key)) {
        sm_suspects_add(sweep->parts.suspects, known->settings.lid, false);
        sm_sweep_again(sweep, SM_SWEEP_AGAIN);
    }
    return true;
}

static const struct sm_op renew = {SM_GET(PORT_INFO), .most_sends = 1, .answered = on_renewed,
                                   .failed = sm_ignore};

static enum sm_step renew_all(struct sm_sweep *sweep)
{
    sweep->parts.m_keys->renewed_at = sweep->now;
    FABRIC_EACH_END_PORT(port, sweep->fabric) {
        if (fabric_port(sweep->fabric, port)->info.m_key.value)
            sm_ask(sweep, &renew, port, 0);
    }
    return SM_DONE;
}

static const struct sm_stage renew_leases = {"renew-leases", .steps = {renew_all}};

const struct sm_job sm_lease_renewal = {SM_READS_MODEL, {SM_PHASE(&renew_leases)}};

cs_time sm_leases_due(const struct sm_env *env, const struct sm_m_keys *keys)
{
    if (!env->config.m_key_lease || !config_m_keys_are_set(&keys->wanted))
        return CS_NEVER;
    return keys->renewed_at + env->config.m_key_lease / RENEWALS_PER_LEASE;
}
