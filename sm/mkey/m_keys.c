/* Finds the key that each port holds, gives it the wanted one, and keeps its lease from running
 * out. */
#include "sm/sweep/stages.h"

#include "cs/text.h"

enum {
    RENEWALS_PER_LEASE = 3
};

static struct sm_m_keys *keys_of(const struct sm_pass *pass)
{
    return &pass->memory->guard->keys;
}

static struct fabric_m_key with_protection(const struct sm_pass *pass, fabric_port_id port,
                                           uint64_t value)
{
    const struct config *config = &pass->env->config;
    bool answers_all = pass->nodes[pass->fabric->ports[port].node].answers_all;

    if (!value)
        return (struct fabric_m_key){0};
    return (struct fabric_m_key){
        .value = value,
        .lease = (uint16_t)((config->m_key_lease + CS_SECOND - 1) / CS_SECOND),
        .protection = answers_all ? SM_M_KEY_HIDDEN : (uint8_t)config->m_key_protection,
    };
}

static struct fabric_m_key wanted_for(const struct sm_pass *pass, fabric_port_id port)
{
    return with_protection(
        pass, port, config_m_key_for(&keys_of(pass)->wanted, pass->fabric->ports[port].guid));
}

static bool same_key(struct fabric_m_key a, struct fabric_m_key b)
{
    return a.value == b.value && (!a.value || (a.lease == b.lease && a.protection == b.protection));
}

static bool is_readable(const struct sm_pass *pass, fabric_port_id port)
{
    return pass->ports[port].read && fabric_is_end_port(pass->fabric, port);
}

/* A port without a key looks the same. */
static bool may_hide_key(const struct fabric_port *port)
{
    return !port->info.m_key.value && port->info.m_key.protection == SM_M_KEY_HIDDEN;
}

bool sm_m_key_is_foreign(const struct sm_pass *pass, fabric_port_id port)
{
    return may_hide_key(&pass->fabric->ports[fabric_end_port_of(pass->fabric, port)]);
}

void sm_m_key_fill(struct sm_pass *pass, fabric_port_id port, uint8_t *data)
{
    if (!fabric_is_end_port(pass->fabric, port))
        return;

    struct fabric_m_key wanted = wanted_for(pass, port);
    if (wanted.value || pass->fabric->ports[port].info.m_key.value)
        pass->env->family->write_m_key(data, &wanted);
}

/* The call's 'block' is the generation. */
static const struct sm_op try_key = {
    .method = UMAD_METHOD_GET,
    .attribute = UMAD_SM_ATTR_PORT_INFO,
    .tries_key = true,
    .answered = sm_pass_take_port,
    .failed = sm_pass_ignore,
};

static void fill(struct sm_pass *pass, struct sm_call call, uint8_t *data)
{
    sm_pass_fill_port(pass, call.port, &(struct ib_port_change){0}, data);
}

static const struct sm_op set_key = {
    .method = UMAD_METHOD_SET,
    .attribute = UMAD_SM_ATTR_PORT_INFO,
    .fill = fill,
    .answered = sm_pass_take_port,
    .failed = sm_pass_report,
};

static bool lacks_key(const struct sm_pass *pass, fabric_port_id id)
{
    const struct fabric_m_key *held = &pass->fabric->ports[id].info.m_key;

    if (!is_readable(pass, id))
        return false;
    if (!config_m_keys_are_set(&keys_of(pass)->wanted))
        return held->value != 0;

    /* Deriving each port's key anew would slow every repair. */
    const struct fabric_port *before = sm_pass_port_before(pass, id);
    if (keys_of(pass)->settled && before && held->value && pass->ports[id].found_active &&
        pass->nodes[pass->fabric->ports[id].node].trusted &&
        held->value == before->info.m_key.value)
        return !same_key(*held, with_protection(pass, id, held->value));
    return !same_key(*held, wanted_for(pass, id));
}

unsigned sm_count_m_key_changes(const struct sm_pass *pass)
{
    struct config_m_keys wanted = config_m_keys_wanted(&pass->env->config);
    unsigned count = 0;

    FABRIC_EACH_PORT(id, pass->fabric) {
        const struct fabric_port *port = &pass->fabric->ports[id];

        if (is_readable(pass, id))
            count += !same_key(port->info.m_key,
                               with_protection(pass, id, config_m_key_for(&wanted, port->guid)));
    }
    return count;
}

static unsigned write_keys(struct sm_pass *pass, bool live_ports_only)
{
    unsigned count = 0;

    FABRIC_EACH_PORT(id, pass->fabric) {
        const struct fabric_port *port = &pass->fabric->ports[id];
        bool is_ready = live_ports_only ? pass->ports[id].found_active : port->configured;

        if (!is_ready || pass->ports[id].m_key_sent || !port->info.settings.lid ||
            !lacks_key(pass, id))
            continue;
        pass->ports[id].m_key_sent = true;
        sm_pass_ask(pass, &set_key, id, 0);
        count++;
    }
    return count;
}

bool sm_uses_m_keys(struct sm_pass *pass)
{
    FABRIC_EACH_PORT(port, pass->fabric) {
        if (pass->fabric->ports[port].info.m_key.value)
            return true;
    }
    return keys_of(pass)->count > 0;
}

/* Its probe got no answer, or the one from the far end did not. */
static bool leads_to_stranger(const struct sm_pass *pass, fabric_port_id port)
{
    const struct sm_port_work *work = &pass->ports[port];

    return pass->fabric->ports[port].info.state == FABRIC_INIT &&
           fabric_on_switch(pass->fabric, port) &&
           (work->probe_failed ||
            (work->claim != FABRIC_NONE && pass->ports[work->claim].probe_failed));
}

/* Behind a new cable between two switches lies a key that cannot be guessed. Trying those of other
 * nodes would hand them to any host that stays silent, so the switches at such cables answer Gets
 * without a key until their links are known. */
static void open_ends_of_new_cables(struct sm_pass *pass)
{
    unsigned ends = 0;

    FABRIC_EACH_PORT(port, pass->fabric)
        ends += leads_to_stranger(pass, port);
    FABRIC_EACH_PORT(port, pass->fabric) {
        if (ends > 1 && leads_to_stranger(pass, port))
            pass->nodes[pass->fabric->ports[port].node].answers_all = true;
    }
}

/* Comes before the sweep's first Set. Each of the first rounds tries one generation. */
enum sm_step sm_change_m_keys(struct sm_pass *pass)
{
    const struct sm_m_keys *keys = keys_of(pass);

    if (pass->round == 0)
        sm_m_keys_store(pass);
    if (pass->round == 0 && sm_m_keys_need_neighbours(&pass->env->config))
        open_ends_of_new_cables(pass);
    if (pass->round < keys->count) {
        FABRIC_EACH_PORT(port, pass->fabric) {
            if (may_hide_key(&pass->fabric->ports[port]) && is_readable(pass, port))
                sm_pass_ask(pass, &try_key, port, pass->round);
        }
        return SM_AGAIN;
    }
    if (!sm_guard_has_saved(pass, STORE_BIT(STORE_KEYS) | STORE_BIT(STORE_NEIGHBOURS)))
        return SM_WAITING;

    unsigned count = write_keys(pass, true);
    if (count && !keys->settled)
        cs_log(pass->env->log, config_m_keys_are_set(&keys->wanted) ? CS_LOG_INFO : CS_LOG_WARNING,
               config_m_keys_are_set(&keys->wanted)
                   ? "changing the M_Key or its protection on %u live port%s"
                   : "removing the M_Key from %u live port%s, since Security/MKey is off",
               count, cs_plural(count));
    return SM_DONE;
}

/* For the few that got no other Set, and those that take a key but do not keep it. */
enum sm_step sm_finish_m_keys(struct sm_pass *pass)
{
    fabric_port_id example = FABRIC_NONE;
    unsigned count = 0;

    if (pass->round == 0) {
        write_keys(pass, false);
        return SM_AGAIN;
    }
    FABRIC_EACH_PORT(port, pass->fabric) {
        if (pass->ports[port].m_key_sent && lacks_key(pass, port) &&
            !fabric_node_of(pass->fabric, port)->doubtful && count++ == 0)
            example = port;
    }
    if (count)
        fabric_findings_add(&pass->problems, FABRIC_NOTICE, FINDING_M_KEY_NOT_KEPT,
                            "the M_Key was accepted but not kept by %u port%s, such as %s", count,
                            cs_plural(count), fabric_port_name(pass->fabric, example).text);
    return SM_DONE;
}

static bool on_renewed(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    const struct fabric_port_info *known = &pass->fabric->ports[call.port].info;
    struct fabric_port_info info;

    if (!pass->env->family->read_port(data, NULL, &info))
        return false;
    if (!same_key(info.m_key, known->m_key)) {
        sm_suspects_add(&pass->memory->suspects, known->settings.lid, false);
        pass->sweep_again = true;
    }
    return true;
}

static const struct sm_op renew = {
    .method = UMAD_METHOD_GET,
    .attribute = UMAD_SM_ATTR_PORT_INFO,
    .send_once = true,
    .answered = on_renewed,
    .failed = sm_pass_ignore,
};

bool sm_m_key_leases_need_renewal(struct sm_pass *pass)
{
    cs_time lease = pass->env->config.m_key_lease;

    return pass->term && lease && !pass->hurried && !pass->fabric_moved &&
           config_m_keys_are_set(&keys_of(pass)->wanted) &&
           pass->now >= keys_of(pass)->renewed_at + lease / RENEWALS_PER_LEASE;
}

/* One request with a wrong key starts a port's lease, and one with the right key stops it. The
 * repress of the port's trap does that, but traps can be lost. */
enum sm_step sm_renew_leases(struct sm_pass *pass)
{
    keys_of(pass)->renewed_at = pass->now;
    FABRIC_EACH_PORT(port, pass->fabric) {
        if (pass->fabric->ports[port].info.m_key.value && fabric_is_end_port(pass->fabric, port))
            sm_pass_ask(pass, &renew, port, 0);
    }
    return SM_DONE;
}
