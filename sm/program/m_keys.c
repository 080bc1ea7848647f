/* Finds the M_Key that each port holds, and gives it the wanted one. */
#include "sm/program/program.h"

#include "sm/admission/admission.h"
#include "sm/tally.h"

/* The call's 'block' is the generation. */
static const struct sm_op try_key = {SM_GET(PORT_INFO), .tries_key = true, .answered = sm_take_port,
                                     .failed = sm_ignore};

static void fill(struct sm_sweep *sweep, struct sm_call call, uint8_t *data)
{
    sm_fill_port(sweep, call.port, &(struct ib_port_change){0}, data);
}

static const struct sm_op set_key = {SM_SET(PORT_INFO), .fill = fill, .answered = sm_take_port,
                                     .failed = sm_report};

static bool is_readable(const struct fabric *fabric, fabric_port_id port)
{
    return fabric_port(fabric, port)->read && fabric_is_end_port(fabric, port);
}

static bool lacks_key(const struct sm_sweep *sweep, fabric_port_id id)
{
    const struct fabric_port *port = fabric_port(sweep->fabric, id);

    return is_readable(sweep->fabric, id) && port->info.settings.lid &&
           sm_lacks_m_key(&sweep->env->config, &sweep->parts.m_keys->wanted, sweep->fabric, id);
}

static bool uses_m_keys(const struct sm_sweep *sweep)
{
    FABRIC_EACH_CHANGED_PORT(port, sweep->fabric, sweep->changes) {
        if (fabric_port(sweep->fabric, port)->info.m_key.value)
            return true;
    }
    return sweep->parts.m_keys->count > 0;
}

static bool leads_to_stranger(const struct fabric *fabric, fabric_port_id port)
{
    return fabric_port(fabric, port)->info.state == FABRIC_INIT && fabric_on_switch(fabric, port) &&
           fabric_port(fabric, port)->peer_unknown;
}

/* Behind a new cable between two switches lies a key that cannot be guessed. Trying those of other
 * nodes would hand them to any host that stays silent, so the switches at such cables answer Gets
 * without a key until their links are known. */
static void open_ends_of_new_cables(struct sm_sweep *sweep)
{
    unsigned ends = 0;

    FABRIC_EACH_CHANGED_PORT(port, sweep->fabric, sweep->changes)
        ends += leads_to_stranger(sweep->fabric, port);
    FABRIC_EACH_CHANGED_PORT(port, sweep->fabric, sweep->changes) {
        if (ends > 1 && leads_to_stranger(sweep->fabric, port))
            fabric_edit_node_of(sweep->fabric, port)->wanted.answers_all = true;
    }
}

static enum sm_step store_keys(struct sm_sweep *sweep)
{
    sm_m_keys_store(sweep->env, sweep->fabric);
    if (sm_m_keys_need_neighbours(&sweep->env->config))
        open_ends_of_new_cables(sweep);
    return SM_DONE;
}

static enum sm_step try_generations(struct sm_sweep *sweep)
{
    uint32_t *generation = sweep->state;

    if (*generation == sweep->parts.m_keys->count)
        return SM_DONE;
    FABRIC_EACH_CHANGED_PORT(port, sweep->fabric, sweep->changes) {
        if (sm_may_hide_m_key(fabric_port(sweep->fabric, port)) && is_readable(sweep->fabric, port))
            sm_ask(sweep, &try_key, port, *generation);
    }
    ++*generation;
    return SM_AGAIN;
}

static enum sm_step write_live_ports(struct sm_sweep *sweep)
{
    bool has_keys = config_m_keys_are_set(&sweep->parts.m_keys->wanted);
    unsigned count = 0;

    if (!sm_has_saved(sweep, STORE_BIT(STORE_KEYS) | STORE_BIT(STORE_NEIGHBOURS)))
        return SM_WAITING;
    FABRIC_EACH_CHANGED_PORT(port, sweep->fabric, sweep->changes) {
        if (fabric_port(sweep->fabric, port)->found_active && lacks_key(sweep, port)) {
            sm_ask(sweep, &set_key, port, 0);
            count++;
        }
    }
    if (count && !sweep->parts.m_keys->settled)
        cs_log(sweep->env->log, has_keys ? CS_LOG_INFO : CS_LOG_WARNING,
               has_keys ? "changing the M_Key or its protection on %u live port%s"
                        : "removing the M_Key from %u live port%s, since Security/MKey is off",
               count, cs_plural(count));
    return SM_DONE;
}

/* Comes before the sweep's first Set. */
const struct sm_stage sm_write_m_keys = {"m-keys", uses_m_keys,
                                         .steps = {store_keys, try_generations, write_live_ports},
                                         sizeof(uint32_t)};

/* For the few that got no other Set. */
static enum sm_step write_new_ports(struct sm_sweep *sweep)
{
    FABRIC_EACH_CHANGED_PORT(id, sweep->fabric, sweep->changes) {
        const struct fabric_port *port = fabric_port(sweep->fabric, id);

        if (!port->found_active && port->confirmed.settings && lacks_key(sweep, id))
            sm_ask(sweep, &set_key, id, 0);
    }
    return SM_DONE;
}

static enum sm_step check_keys(struct sm_sweep *sweep)
{
    struct sm_tally lacking = {0};

    FABRIC_EACH_CHANGED_PORT(id, sweep->fabric, sweep->changes) {
        const struct fabric_port *port = fabric_port(sweep->fabric, id);

        if (!lacks_key(sweep, id))
            continue;
        if ((port->found_active || port->confirmed.settings) &&
            !fabric_node_of(sweep->fabric, id)->doubtful)
            sm_tally_add(&lacking, sweep->fabric, id);
        sm_revisit(sweep->plan, id);
    }
    if (lacking.count)
        fabric_findings_add(&sweep->findings, FABRIC_NOTICE, FINDING_M_KEY_NOT_KEPT,
                            "the M_Key was accepted but not kept by %u port%s, such as %s",
                            SM_TALLIED(sweep->fabric, lacking));
    return SM_DONE;
}

const struct sm_stage sm_finish_m_keys = {"last-m-keys", uses_m_keys,
                                          .steps = {write_new_ports, check_keys}};
