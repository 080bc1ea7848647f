/* Gives every end port the P_Keys that the config does, and the switch port that faces it the same
 * ones to filter by. The filter is switched on later, with the port's other settings. */
#include "sm/sweep/stages.h"

#include "cs/text.h"
#include "sm/facts.h"
#include "sm/plan/pkey_layout.h"
#include "sm/program/doubt.h"
#include "sm/program/pkeys.h"
#include "sm/program/ports.h"

/* Ports at which something does not fit, and the first of them. */
struct misfits {
    unsigned count;
    fabric_port_id port;
    uint16_t key;
};

struct refusals {
    struct misfits hosts, switches, filters, nameless, withheld;
};

static void note(struct misfits *misfits, fabric_port_id port, uint16_t key,
                 const struct fabric *fabric)
{
    if (misfits->count++ == 0 || fabric_compare_nodes(fabric_node_of(fabric, port),
                                                      fabric_node_of(fabric, misfits->port)) < 0) {
        misfits->port = port;
        misfits->key = key;
    }
}

static void open_tables(struct sm_pass *pass, fabric_port_id id)
{
    struct fabric_port *port = &pass->fabric->ports[id];
    fabric_port_id gate = sm_pkeys_gate(pass->fabric, id);
    struct policy_port_keys keys;

    port->pkeys_settled &= gate == FABRIC_NONE || pass->fabric->ports[gate].configured;
    if (port->pkeys_settled)
        return;
    sm_pkeys_open(pass, id);
    if (gate == FABRIC_NONE || !pass->ports[gate].read)
        return;
    sm_pkeys_wanted(pass, pass->fabric, id, &keys);
    if (pass->env->family->has_management_keys ||
        (keys.enforce && keys.count <= sm_pkeys_capacity(pass->fabric, gate)))
        sm_pkeys_open(pass, gate);
    else
        pass->ports[gate].enforcement = SM_ENFORCEMENT_OFF;
}

/* Returns the first key that found no room, or 0. Those are taken out of 'keys'. */
static uint16_t write_keys(struct sm_pass *pass, fabric_port_id port, struct policy_port_keys *keys)
{
    uint16_t table[SM_MOST_PKEYS];
    uint16_t held[SM_MOST_PKEYS];
    size_t size = sm_pkeys_held(pass, port, held);
    uint16_t left_out = sm_keys_arrange(keys, held, table, size);

    sm_pkeys_write(pass, port, table);
    keys->count = 0;
    keys->index_zero_chosen = false;
    for (size_t i = 0; i < size; i++) {
        if (table[i])
            keys->keys[keys->count++] = table[i];
    }
    return left_out;
}

static void write_tables(struct sm_pass *pass, fabric_port_id port, struct refusals *refusals)
{
    const struct fabric *fabric = pass->fabric;
    fabric_port_id gate = sm_pkeys_gate(fabric, port);
    struct policy_port_keys keys;

    sm_pkeys_wanted(pass, pass->fabric, port, &keys);

    enum sm_grant grant = sm_doubt_review(pass, port, &keys);
    if (grant == SM_WITHHELD)
        note(&refusals->withheld, port, 0, fabric);

    uint16_t left_out = write_keys(pass, port, &keys);
    bool is_unfiltered =
        keys.enforce && gate != FABRIC_NONE && pass->ports[gate].enforcement == SM_ENFORCEMENT_OFF;

    if (left_out && grant == SM_GRANTED)
        note(fabric_on_switch(fabric, port) ? &refusals->switches : &refusals->hosts, port,
             left_out, fabric);
    if (is_unfiltered)
        note(&refusals->filters, port, 0, fabric);
    if (gate != FABRIC_NONE && pass->ports[gate].pkeys_sound) {
        write_keys(pass, gate, &keys);
        pass->ports[gate].enforcement = SM_ENFORCEMENT_ON;
    }
    pass->ports[port].pkeys_fit = !left_out && !is_unfiltered && grant == SM_GRANTED;
}

static void report_keys(struct sm_pass *pass, enum fabric_severity severity, struct misfits misfits,
                        const char *kind)
{
    if (!misfits.count)
        return;
    fabric_findings_add(
        &pass->problems, severity, FINDING_PKEY_TABLE_FULL,
        "partition \"%s\" is refused at %s, whose P_Key table holds only %u; keys are "
        "left out on %u %s port%s",
        policy_find_partition(pass->env->config.policy, misfits.key)->name,
        fabric_port_name(pass->fabric, misfits.port).text,
        pass->fabric->ports[misfits.port].pkey_count, misfits.count, kind,
        cs_plural(misfits.count));
}

/* Its description was asked for in vain, and the config may need it. */
static bool is_nameless(const struct sm_pass *pass, fabric_port_id port)
{
    const struct fabric_node *node = fabric_node_of(pass->fabric, port);

    return node->doubtful && !node->description[0] &&
           policy_goes_by_description(pass->env->config.policy);
}

static void write_all(struct sm_pass *pass)
{
    struct refusals refusals = {0};

    sm_doubt_check(pass);
    if (pass->term)
        sm_fact_set(pass->env->store, SM_FACT_TENANTS, SM_TENANTS_UNKNOWN);
    FABRIC_EACH_PORT(port, pass->fabric) {
        if (!pass->ports[port].pkeys_sound || !fabric_is_end_port(pass->fabric, port))
            continue;

        bool nameless = is_nameless(pass, port);
        if (nameless)
            note(&refusals.nameless, port, 0, pass->fabric);
        /* Taking a key away breaks the connections that use it. */
        if (!nameless || !pass->ports[port].found_active || port == pass->fabric->local_port)
            write_tables(pass, port, &refusals);
    }
    sm_doubt_report(pass, refusals.withheld.count, refusals.withheld.port);
    if (refusals.nameless.count)
        fabric_findings_add(
            &pass->problems, FABRIC_FAULT, FINDING_DESCRIPTION_UNKNOWN,
            "the description is not known for %u port%s, such as %s; until it is, a "
            "live port keeps the P_Keys that it has",
            refusals.nameless.count, cs_plural(refusals.nameless.count),
            fabric_port_name(pass->fabric, refusals.nameless.port).text);
    report_keys(pass, FABRIC_FAULT, refusals.hosts, "host");
    report_keys(pass, FABRIC_NOTICE, refusals.switches, "switch management");
    if (refusals.filters.count)
        fabric_findings_add(
            &pass->problems, FABRIC_NOTICE, FINDING_PARTITIONS_NOT_ENFORCED,
            "partitions are not enforced for %u port%s, such as %s: the switch cannot "
            "filter by as many keys",
            refusals.filters.count, cs_plural(refusals.filters.count),
            fabric_port_name(pass->fabric, refusals.filters.port).text);
}

static void conclude(struct sm_pass *pass, fabric_port_id id)
{
    struct fabric_port *port = &pass->fabric->ports[id];
    struct sm_port_work *work = &pass->ports[id];
    bool filters = port->info.settings.enforce_inbound || port->info.settings.enforce_outbound;

    if (work->pkeys_fit) {
        fabric_port_id gate = sm_pkeys_gate(pass->fabric, id);

        port->pkeys_settled =
            work->pkeys_sound && !work->pkeys_lost &&
            (gate == FABRIC_NONE || (pass->ports[gate].read && !pass->ports[gate].held));
    }
    if (fabric_is_trunk(pass->fabric, id))
        work->enforcement = SM_ENFORCEMENT_OFF;
    if (work->enforcement == SM_ENFORCEMENT_ON && !work->pkeys_sound)
        work->enforcement = SM_ENFORCEMENT_AS_IS;
    if (work->enforcement != SM_ENFORCEMENT_AS_IS &&
        filters != (work->enforcement == SM_ENFORCEMENT_ON))
        port->configured = false;
}

bool sm_has_partitions(struct sm_pass *pass)
{
    return policy_has_partitions(pass->env->config.policy);
}

enum sm_step sm_set_partitions(struct sm_pass *pass)
{
    if (pass->round == 0) {
        sm_ports_begin(pass);
        FABRIC_EACH_PORT(port, pass->fabric) {
            if (sm_pkeys_are_writable(pass, port))
                open_tables(pass, port);
        }
        return SM_AGAIN;
    }
    if (pass->round == 1) {
        write_all(pass);
        return SM_AGAIN;
    }
    FABRIC_EACH_PORT(port, pass->fabric)
        conclude(pass, port);
    sm_pkeys_close(pass);
    return SM_DONE;
}
