#include "sim/model/model.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "sim/judge/credit_watch.h"
#include "sim/judge/hosts.h"
#include "sim/judge/ledger.h"
#include "sim/judge/survey.h"
#include "sim/model/client.h"
#include "sim/model/link.h"
#include "sim/model/tables.h"
#include "sim/model/traps.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    CHANCE_STEPS = 1000000
};

struct sim_options sim_defaults(void)
{
    return (struct sim_options){
        .seed = 1,
        .junk = true,
        .armed_turns_active = true,
        .traps_repeat = true,
        .general_info = true,
        .ar_info_readable = true,
        .ar_hides_lft = true,
        .lft_set_ends_ar = true,
        .vendor_set_ends_ar = true,
        .vl15_depth = 8,
        .service_time = 4,
        .reset_time = 20,
        .train_time = 10 * CS_MS,
        .boot_time = 100 * CS_MS,
        .arm_time = 100,
        .managing_hosts = 100,
        .state_info_arms = true,
    };
}

struct sim *sim_create(const struct fabric *fabric, const struct sim_options *options)
{
    struct sim *sim = cs_alloc(1, sizeof(*sim));

    sim->fabric = fabric_copy(fabric);
    sim->nodes = cs_alloc(fabric->node_count, sizeof(*sim->nodes));
    sim->ports = cs_alloc(fabric->port_count, sizeof(*sim->ports));
    sim->options = *options;
    sim->random.state = options->seed;
    sim->ledger = sim_ledger_create();
    sim->family = options->omni_path ? &sim_omni_path : &sim_infiniband;
    sim->family->build(sim);
    FABRIC_EACH_PORT(port, fabric) {
        sim->ports[port].last_peer = FABRIC_NONE;
        if (sim_peer(sim, port) != FABRIC_NONE)
            sim_link_start_trained(sim, port);
    }
    if (options->junk)
        sim->family->leave_junk(sim);
    return sim;
}

void sim_destroy(struct sim *sim)
{
    if (!sim)
        return;
    sim_timers_clear(&sim->timers);
    sim_survey_free(sim);
    sim_hosts_free(sim);
    FABRIC_EACH_PORT(port, sim->fabric) {
        while (sim->ports[port].clients)
            sim_client_free(sim->ports[port].clients);
        sim_traps_forget(sim, port);
    }
    FABRIC_EACH_NODE(node, sim->fabric)
        sim_tables_wipe(sim, node);
    if (sim->family->release)
        sim->family->release(sim);
    sim_credit_watch_end(sim);
    sim_ledger_free(sim->ledger);
    fabric_release(sim->fabric);
    free(sim->ports);
    free(sim->nodes);
    free(sim);
}

struct sim_options *sim_options(struct sim *sim)
{
    return &sim->options;
}

const struct fabric *sim_fabric(const struct sim *sim)
{
    return sim->fabric;
}

cs_time sim_now(const struct sim *sim)
{
    return sim->now;
}

cs_time sim_next_due(const struct sim *sim)
{
    return sim_timers_next_due(&sim->timers);
}

void sim_run(struct sim *sim, cs_time until)
{
    while (sim->timers.count && sim_next_due(sim) <= until) {
        sim->now = sim_next_due(sim);

        struct sim_timer *timer = sim_timers_pop(&sim->timers);
        timer->fire(sim, timer);
    }
    sim->now = CS_MAX(sim->now, until);
}

uint8_t *sim_port_info(struct sim *sim, fabric_port_id port)
{
    return sim->ports[port].info;
}

uint8_t *sim_switch_info(struct sim *sim, fabric_node_id node)
{
    return sim->nodes[node].switch_info;
}

const struct sim_counts *sim_counts(const struct sim *sim)
{
    return &sim->counts;
}

const struct sim_dropped *sim_dropped(const struct sim *sim, size_t age)
{
    if (age >= CS_MIN(sim->drop_count, SIM_DROPS_KEPT))
        return NULL;
    return &sim->drops[(sim->drop_count - 1 - age) % SIM_DROPS_KEPT];
}

static fabric_node_id find_by_guid(const struct fabric *fabric, uint64_t guid)
{
    fabric_node_id node = fabric_find_node(fabric, guid);
    fabric_port_id port = fabric_find_port(fabric, guid);

    return node == FABRIC_NONE && port != FABRIC_NONE ? fabric_port(fabric, port)->node : node;
}

static bool is_called(const struct fabric_node *node, const char *name)
{
    size_t word = strcspn(node->description, " ");

    return strcmp(node->description, name) == 0 ||
           (strlen(name) == word && strncmp(node->description, name, word) == 0);
}

fabric_node_id sim_find_node(const struct sim *sim, const char *name, bool first_will_do,
                             struct cs_error *error)
{
    const struct fabric *fabric = sim->fabric;
    fabric_node_id found = FABRIC_NONE;
    uint64_t guid;

    if (cs_parse_guid(name, &guid) && find_by_guid(fabric, guid) != FABRIC_NONE)
        return find_by_guid(fabric, guid);
    FABRIC_EACH_NODE(node, fabric) {
        if (!is_called(fabric_node(fabric, node), name))
            continue;
        if (first_will_do)
            return node;
        if (found != FABRIC_NONE) {
            cs_fail(error,
                    "several nodes are called '%s'; give a GUID, such as 0x%016" PRIx64
                    " or 0x%016" PRIx64,
                    name, fabric_node(fabric, found)->info.guid,
                    fabric_node(fabric, node)->info.guid);
            return FABRIC_NONE;
        }
        found = node;
    }
    if (found == FABRIC_NONE)
        cs_fail(error, "no node has the GUID or the name '%s'", name);
    return found;
}

void sim_note(const struct sim *sim, struct sim_finding *finding, fabric_port_id port,
              const char *format, ...)
{
    char what[2 * SIM_TEXT_SIZE];
    va_list args;

    if (finding->count++)
        return;

    int used = snprintf(what, sizeof(what), "%s: ", fabric_port_name(sim->fabric, port).text);
    va_start(args, format);
    vsnprintf(what + used, sizeof(what) - used, format, args);
    va_end(args);
    cs_text_clean(finding->first, sizeof(finding->first), what, sizeof(what));
}

bool sim_chance(struct sim *sim, double percent)
{
    return percent > 0 &&
           (double)cs_random_below(&sim->random, CHANCE_STEPS) < percent * CHANCE_STEPS / 100;
}
