#include "daemon/control/commands.h"

#include "cs/alloc.h"
#include "daemon/control/maintenance.h"
#include "daemon/control/managers.h"
#include "daemon/control/plan.h"
#include "daemon/control/server.h"
#include "daemon/drawings.h"
#include "daemon/state/monitor.h"
#include "daemon/state/reload.h"

#include <string.h>

#define ORDER                                                             \
    daemon_answer_order, .needs_port = true, .start = daemon_start_order, \
                         .is_ready = daemon_has_obeyed

static const struct daemon_command commands[] = {
    /* The daemon. */
    {"status", 0, 0, .answer = daemon_answer_status},
    {"counters", 0, 0, .answer = daemon_answer_counters},
    {"sms", 0, 0, daemon_answer_sms, .start = daemon_start_sms, .is_ready = daemon_has_sms},
    {"handover", 0, 1, daemon_answer_handover, .start = daemon_start_handover,
     .is_ready = daemon_has_handed_over},

    /* The config. */
    {"plan", 0, 2, daemon_answer_plan, .takes_file = true, .start = daemon_start_plan,
     .is_ready = daemon_has_planned},
    {"reload", 0, 1, daemon_answer_reload, .start = daemon_start_reload,
     .is_ready = daemon_has_reloaded},
    {"confirm", 0, 0, .answer = daemon_answer_confirm},

    /* The fabric. */
    {"nodes", 0, 1, daemon_answer_nodes, .needs_fabric = true},
    {"links", 0, 1, daemon_answer_links, .needs_fabric = true},
    {"lft", 1, 1, daemon_answer_lft, .needs_fabric = true, .needs_tables = true},
    {"dump", 0, 1, daemon_answer_dump, .needs_fabric = true},
    {"path", 2, 2, daemon_answer_path, .needs_fabric = true, .needs_tables = true},

    /* What is wrong, and what has happened. */
    {"health", 0, 0, .answer = daemon_answer_health, .is_slow = true},
    {"health-clear", 0, 0, .answer = daemon_answer_health_clear},
    {"explain", 1, 3, daemon_answer_explain, .needs_fabric = true, .needs_tables = true},
    {"events", 0, 3, .answer = daemon_answer_events, .is_slow = true},
    {"sweeps", 0, 0, .answer = daemon_answer_sweeps},

    /* The SA. */
    {"resolve", 1, DAEMON_LONGEST_REQUEST, daemon_answer_resolve, .needs_fabric = true,
     .needs_tables = true},
    {"services", 0, 0, .answer = daemon_answer_services, .is_slow = true},
    {"groups", 0, 1, daemon_answer_groups, .needs_fabric = true},
    {"partitions", 0, 1, daemon_answer_partitions, .needs_fabric = true, .needs_tables = true},
    {"qos", 0, 2, daemon_answer_qos, .needs_fabric = true, .needs_tables = true},

    /* Maintenance. */
    {"drain", 1, 1, ORDER},
    {"undrain", 1, 1, ORDER},
    {"port", 2, 2, ORDER},
    {"release", 1, 1, ORDER},
    {"adaptive-routing", 1, 1, ORDER},
    {"holds", 0, 0, daemon_answer_holds, .needs_fabric = true},
    {"cabling", 0, 2, daemon_answer_cabling, .needs_fabric = true, .takes_file = true},

    /* Work for the sweep. */
    {"sweep", 0, 0, daemon_answer_sweep, .needs_port = true, .start = daemon_start_sweep,
     .is_ready = daemon_has_swept},
    {"rebalance", 0, 0, daemon_answer_rebalance, .needs_port = true,
     .start = daemon_start_rebalance, .is_ready = daemon_has_rebalanced},
    {"rebalance-dry-run", 0, 0, daemon_answer_dry_run, .needs_port = true,
     .start = daemon_start_dry_run, .is_ready = daemon_has_dry_run},
};

const struct daemon_command *daemon_find_command(const json_t *request, struct cs_error *error)
{
    size_t words = json_array_size(request);
    bool all_strings = words > 0;

    for (size_t i = 0; i < words; i++)
        all_strings &= json_is_string(json_array_get(request, i));
    if (!all_strings) {
        cs_fail(error, "a request is one line of at most %d bytes, holding a JSON array of strings",
                DAEMON_LONGEST_REQUEST);
        return NULL;
    }

    const char *name = json_string_value(json_array_get(request, 0));
    for (size_t i = 0; i < CS_COUNT(commands); i++) {
        if (strcmp(name, commands[i].name) == 0 && words > commands[i].least_arguments &&
            words <= commands[i].most_arguments + 1)
            return &commands[i];
    }
    cs_fail(error, "fm " FM_VERSION " has no command \"%s\" with %zu arguments", name, words - 1);
    return NULL;
}

const struct daemon_command *daemon_command_at(size_t index)
{
    return index < CS_COUNT(commands) ? &commands[index] : NULL;
}
