#include "cli/show.h"

#include "cli/answer.h"
#include "cli/colour.h"
#include "cli/table.h"
#include "cs/alloc.h"
#include "cs/text.h"

#include <stdio.h>

static const struct cli_column link_columns[] = {
    {"FROM", "from", false},
    {"PORT", "from_port", true},
    {"TO", "to", false},
    {"PORT", "to_port", true},
    {"STATE", "state", false},
    {"WIDTH", "width", true},
    {"SPEED", "speed", false},
    {"Gb/s", "gbps", true},
    {"MTU", "mtu", true},
    {"VLS", "vls", true},
    {0},
};

static bool has(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);

    return value && !json_is_null(value) && !json_is_false(value);
}

static void show_problems(const json_t *answer, bool inherited)
{
    const json_t *problem;
    size_t i;

    json_array_foreach(json_object_get(answer, "problems"), i, problem) {
        struct cli_colour colour = cli_colour_of(cli_string(problem, "severity"));

        if (json_is_true(json_object_get(problem, "inherited")) != inherited)
            continue;
        printf("%s" LABEL "%s%s\n", colour.on, TEXT(problem, "severity"), colour.off,
               cli_string(problem, "text"));
        if (inherited)
            printf(LABEL "%s\n", "to do", cli_string(problem, "advice"));
    }
}

void cli_show_inherited_problems(const json_t *answer)
{
    show_problems(answer, true);
}

void cli_show_other_problems(const json_t *answer)
{
    json_int_t more = json_integer_value(json_object_get(answer, "problems_not_listed"));

    show_problems(answer, false);
    if (more)
        printf(LABEL "and %" JSON_INTEGER_FORMAT " more\n", "", more);
}

void cli_show_problems(const json_t *answer)
{
    cli_show_inherited_problems(answer);
    cli_show_other_problems(answer);
}

static void show_sweep_line(const char *label, const json_t *sweep)
{
    printf(LABEL "number %s, %s s ago (%s): %.1f ms, %s SMPs, %s resent, %s table blocks written\n",
           label, TEXT(sweep, "number"), TEXT(sweep, "seconds_ago"), TEXT(sweep, "reason"),
           json_number_value(json_object_get(sweep, "ms")), TEXT(sweep, "smps"),
           TEXT(sweep, "retries"), TEXT(sweep, "lft_blocks_written"));
}

static const char *plural(const json_t *answer, const char *key)
{
    return cs_plural((uint64_t)json_integer_value(json_object_get(answer, key)));
}

/* Leaves the line open. */
static void show_nodes_count(const json_t *answer)
{
    json_int_t switches = json_integer_value(json_object_get(answer, "switches"));

    printf(LABEL "%s switch%s, %s host%s, ", "fabric", TEXT(answer, "switches"),
           switches == 1 ? "" : "es", TEXT(answer, "hosts"), plural(answer, "hosts"));
}

void cli_show_status(json_t *answer)
{
    const json_t *port = json_object_get(answer, "port");
    const json_t *other = json_object_get(answer, "other_master");
    struct cli_colour colour = cli_colour_of(cli_string(answer, "health"));

    printf(LABEL "%s%s, %s%s%s\n", "state", TEXT(answer, "state"),
           has(answer, "observing") ? " (observing)" : "", colour.on, TEXT(answer, "health"),
           colour.off);
    cli_show_inherited_problems(answer);
    if (has(answer, "port"))
        printf(LABEL "%s, GUID %s, LID %s, priority %s\n", "port", TEXT(port, "name"),
               TEXT(port, "port_guid"), TEXT(port, "lid"), TEXT(answer, "priority"));
    if (has(answer, "other_master"))
        printf(LABEL "%s, GUID %s, priority %s\n", "master", TEXT(other, "name"),
               TEXT(other, "port_guid"), TEXT(other, "priority"));
    show_nodes_count(answer);
    printf("%s of %s links Active\n", TEXT(answer, "active_links"), TEXT(answer, "links"));
    if (has(answer, "routing"))
        printf(LABEL "%s\n", "routing", cli_string(answer, "routing"));
    if (has(answer, "drifting"))
        printf(LABEL "routes are moving back to balance\n", "");
    if (has(answer, "last_sweep"))
        show_sweep_line("last sweep", json_object_get(answer, "last_sweep"));
    if (has(answer, "sweeping"))
        printf(LABEL "now at the stage \"%s\"\n", "sweeping", TEXT(answer, "sweeping"));
    printf(LABEL "%s, SHA-256 %.12s\n", "settings",
           has(answer, "config_file") ? cli_string(answer, "config_file") : "no file",
           TEXT(answer, "config_sha256"));
    cli_show_other_problems(answer);
}

void cli_show_sweep(json_t *answer)
{
    static const struct cli_column columns[] = {
        {"STAGE", "name", false},
        {"MS", "ms", true},
        {"SMPS", "smps", true},
        {"RESENT", "retries", true},
        {0},
    };
    json_t *stages = json_object_get(answer, "stages");
    json_t *stage;
    size_t i;

    json_array_foreach(stages, i, stage)
        json_object_set_new(stage, "ms",
                            json_sprintf("%.1f", json_number_value(json_object_get(stage, "ms"))));
    cli_print_table(columns, stages);
    putchar('\n');
    show_sweep_line("sweep", answer);
    cli_show_problems(answer);
}

/* Prints an object's members as the rows of a table with the keys "name" and "value". */
static void show_members(const struct cli_column *columns, json_t *object)
{
    json_t *rows = json_array();
    const char *name;
    json_t *value;

    json_object_foreach(object, name, value)
        json_array_append_new(rows, json_pack("{ss sO}", "name", name, "value", value));
    cli_print_table(columns, rows);
    json_decref(rows);
}

void cli_show_counters(json_t *answer)
{
    static const struct cli_column columns[] = {
        {"COUNTER", "name", false}, {"VALUE", "value", true}, {0}};

    show_members(columns, json_object_get(answer, "counters"));
}

void cli_show_nodes(json_t *answer)
{
    static const struct cli_column columns[] = {
        {"NAME", "name", false},   {"TYPE", "type", false},
        {"PORT", "port", true},    {"LID", "lid", true},
        {"LMC", "lmc", true},      {"PORT GUID", "port_guid", false},
        {"STATE", "state", false}, {0},
    };
    json_t *nodes = json_object_get(answer, "nodes");
    json_t *node;
    size_t i;

    json_array_foreach(nodes, i, node) {
        json_object_set_new(node, "state",
                            json_sprintf("%s%s%s", TEXT(node, "state"),
                                         has(node, "runs_sm") ? ", SM" : "",
                                         has(node, "silent") ? ", silent" : ""));
    }
    cli_print_table(columns, nodes);
}

void cli_show_links(json_t *answer)
{
    cli_print_table(link_columns, json_object_get(answer, "links"));
}

void cli_show_lft(json_t *answer)
{
    static const struct cli_column columns[] = {
        {"LID", "lid", true},    {"DESTINATION", "destination", false}, {"PORT", "port", true},
        {"NEXT", "next", false}, {"CONFIRMED", "confirmed", false},     {0},
    };

    cli_print_table(columns, json_object_get(answer, "entries"));
}

void cli_show_path(json_t *answer)
{
    const json_t *from = json_object_get(answer, "from");
    const json_t *to = json_object_get(answer, "to");
    const json_t *hops = json_object_get(answer, "hops");

    printf("%s (LID %s) to %s (LID %s): ", TEXT(from, "name"), TEXT(from, "lid"), TEXT(to, "name"),
           TEXT(to, "lid"));
    if (has(answer, "delivered"))
        printf("%zu link%s, MTU %s, %s Gb/s\n", json_array_size(hops),
               cs_plural(json_array_size(hops)), TEXT(answer, "mtu"), TEXT(answer, "gbps"));
    else
        printf("not %s: %s\n", has(answer, "adaptive") ? "known" : "delivered",
               cli_string(answer, "obstacle"));
    if (json_array_size(hops))
        cli_print_table(link_columns, hops);
}

void cli_show_check(json_t *answer)
{
    static const struct cli_column columns[] = {
        {"SETTING", "name", false}, {"VALUE", "value", false}, {0}};
    const json_t *line;
    size_t i;

    json_array_foreach(json_object_get(answer, "errors"), i, line)
        fprintf(stderr, "%s\n", json_string_value(line));
    if (!has(answer, "valid"))
        return;
    printf("valid; SHA-256 %s\n", TEXT(answer, "config_sha256"));
    json_array_foreach(json_object_get(answer, "warnings"), i, line)
        printf("warning: %s\n", json_string_value(line));
    if (json_array_size(json_object_get(answer, "open")))
        puts("left open (see docs/operate/security.md):");
    json_array_foreach(json_object_get(answer, "open"), i, line)
        printf("  %s\n", json_string_value(line));
    if (json_object_size(json_object_get(answer, "changed")))
        show_members(columns, json_object_get(answer, "changed"));
    else
        puts("every setting has its default");
}

void cli_show_route(json_t *answer)
{
    show_nodes_count(answer);
    printf("%s link%s\n", TEXT(answer, "links"), plural(answer, "links"));
    if (has(answer, "finding")) {
        printf(LABEL "failed: %s\n", "check", cli_string(answer, "finding"));
        return;
    }
    printf(LABEL "%s\n", "routing",
           has(answer, "routing") ? cli_string(answer, "routing") : TEXT(answer, "root"));
    if (json_object_get(answer, "routes_moved"))
        printf(LABEL "%s working routes moved\n", "repair", TEXT(answer, "routes_moved"));
    printf(LABEL "no credit loop; %s of %s host pairs unreachable\n", "check",
           TEXT(answer, "unreachable_pairs"), TEXT(answer, "pairs"));
    printf(LABEL "%s switches on average, %s at most\n", "hops", TEXT(answer, "mean_hops"),
           TEXT(answer, "max_hops"));
    if (has(answer, "busiest_link"))
        printf(LABEL "%s host pairs at %s; no routing can have fewer than %s\n", "busiest",
               TEXT(answer, "max_link_load"), TEXT(answer, "busiest_link"),
               TEXT(answer, "load_bound"));
    printf(LABEL "%s of a link for shift traffic, %s for random traffic\n", "bandwidth",
           TEXT(answer, "shift_bw"), TEXT(answer, "random_bw"));
}

void cli_show_rebalance(json_t *answer)
{
    static const struct {
        const char *label;
        const char *key;
    } figures[] = {
        {"host pairs on the busiest link", "max_link_load"},
        {"  the least that is possible", "load_bound"},
        {"bandwidth for shift traffic", "shift_bw"},
        {"bandwidth for random traffic", "random_bw"},
        {"switches passed, on average", "mean_hops"},
    };
    static const struct cli_column columns[] = {
        {"", "label", false}, {"BEFORE", "before", true}, {"AFTER", "after", true}, {0}};
    json_t *rows = json_array();

    for (size_t i = 0; i < CS_COUNT(figures); i++)
        json_array_append_new(
            rows,
            json_pack("{ss sO? sO?}", "label", figures[i].label, "before",
                      json_object_get(json_object_get(answer, "before"), figures[i].key), "after",
                      json_object_get(json_object_get(answer, "after"), figures[i].key)));
    cli_print_table(columns, rows);
    json_decref(rows);
    if (json_integer_value(json_object_get(answer, "destinations_moved")))
        printf("%s %s destination%s and %s route%s, with %s table block%s\n",
               has(answer, "dry_run") ? "would move" : "moved", TEXT(answer, "destinations_moved"),
               plural(answer, "destinations_moved"), TEXT(answer, "routes_moved"),
               plural(answer, "routes_moved"), TEXT(answer, "lft_blocks_written"),
               plural(answer, "lft_blocks_written"));
    else
        puts("already balanced");
}
