/* `fmctl status`, `counters`, `sweep`, `sweeps`, `rebalance`, `sms` and `handover`. */
#include "cli/handlers/handlers.h"
#include "cs/alloc.h"
#include "cs/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void show_problems(const json_t *answer, bool inherited)
{
    const json_t *problem;
    size_t i;

    json_array_foreach(json_object_get(answer, "problems"), i, problem) {
        struct cli_colour colour = cli_colour_of(cli_string(problem, "severity"));

        if (cli_is_true(problem, "inherited") != inherited)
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

    show_problems(answer, false);
    if (cli_number(answer, "problems_not_listed"))
        printf(LABEL "and %s more\n", "", TEXT(answer, "problems_not_listed"));
}

void cli_show_problems(const json_t *answer)
{
    cli_show_inherited_problems(answer);
    cli_show_other_problems(answer);
}

static void show_sweep_line(const char *label, const json_t *sweep)
{
    printf(LABEL "number %s, %s s ago (%s): %.1f ms, %s SMPs, %s resent, %s LFT blocks written\n",
           label, TEXT(sweep, "number"), TEXT(sweep, "seconds_ago"), TEXT(sweep, "reason"),
           cli_real(sweep, "ms"), TEXT(sweep, "smps"), TEXT(sweep, "retries"),
           TEXT(sweep, "lft_blocks_written"));
}

void cli_show_census(const json_t *answer)
{

    printf(LABEL "%s switch%s, %s host%s, ", "fabric", TEXT(answer, "switches"),
           cli_number(answer, "switches") == 1 ? "" : "es", TEXT(answer, "hosts"),
           cs_plural(cli_number(answer, "hosts")));
}

void cli_show_status(json_t *answer)
{
    const json_t *port = json_object_get(answer, "port");
    const json_t *other = json_object_get(answer, "other_master");
    struct cli_colour colour = cli_colour_of(cli_string(answer, "health"));

    printf(LABEL "%s%s, %s%s%s\n", "state", TEXT(answer, "state"),
           cli_is_set(answer, "observing") ? " (observing)" : "", colour.on, TEXT(answer, "health"),
           colour.off);
    cli_show_inherited_problems(answer);
    if (cli_is_set(answer, "port"))
        printf(LABEL "%s, GUID %s, LID %s, priority %s\n", "port", TEXT(port, "name"),
               TEXT(port, "port_guid"), TEXT(port, "lid"), TEXT(answer, "priority"));
    if (cli_is_set(answer, "other_master"))
        printf(LABEL "%s, GUID %s, priority %s\n", "master", TEXT(other, "name"),
               TEXT(other, "port_guid"), TEXT(other, "priority"));
    cli_show_census(answer);
    printf("%s of %s links Active\n", TEXT(answer, "active_links"), TEXT(answer, "links"));
    if (cli_is_set(answer, "routing"))
        printf(LABEL "%s\n", "routing", cli_string(answer, "routing"));
    if (cli_is_set(answer, "drifting"))
        printf(LABEL "routes are moving back to balance\n", "");
    if (cli_is_set(answer, "last_sweep"))
        show_sweep_line("last sweep", json_object_get(answer, "last_sweep"));
    if (cli_is_set(answer, "sweeping"))
        printf(LABEL "now at the stage \"%s\"\n", "sweeping", TEXT(answer, "sweeping"));
    printf(LABEL "%s, SHA-256 %.12s\n", "settings",
           cli_is_set(answer, "config_file") ? cli_string(answer, "config_file") : "no file",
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
        json_object_set_new(stage, "ms", json_sprintf("%.1f", cli_real(stage, "ms")));
    cli_print_table(columns, stages);
    putchar('\n');
    show_sweep_line("sweep", answer);
    cli_show_problems(answer);
}

void cli_show_counters(json_t *answer)
{
    static const struct cli_column columns[] = {
        {"COUNTER", "name", false}, {"VALUE", "value", true}, {0}};

    cli_print_members(columns, json_object_get(answer, "counters"));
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
        {"  its slowest flow", "shift_slowest"},
        {"bandwidth for random traffic", "random_bw"},
        {"  its slowest flow", "random_slowest"},
        {"switches passed, on average", "mean_hops"},
    };
    static const struct cli_column columns[] = {
        {"", "label", false}, {"BEFORE", "before", true}, {"AFTER", "after", true}, {0}};
    bool is_dry_run = cli_is_set(answer, "dry_run");
    json_t *rows = json_array();

    for (size_t i = 0; i < CS_COUNT(figures); i++)
        json_array_append_new(
            rows,
            json_pack("{ss sO? sO?}", "label", figures[i].label, "before",
                      json_object_get(json_object_get(answer, "before"), figures[i].key), "after",
                      json_object_get(json_object_get(answer, "after"), figures[i].key)));
    cli_print_table(columns, rows);
    json_decref(rows);
    if (cli_number(answer, "destinations_moved"))
        printf("%s %s destination%s and %s route%s, with %s LFT block%s\n",
               is_dry_run ? "would move" : "moved", TEXT(answer, "destinations_moved"),
               cs_plural(cli_number(answer, "destinations_moved")), TEXT(answer, "routes_moved"),
               cs_plural(cli_number(answer, "routes_moved")), TEXT(answer, "lft_blocks_written"),
               cs_plural(cli_number(answer, "lft_blocks_written")));
    else
        puts(cli_is_set(answer, "afresh") ? "these are the routes of a cold start already"
                                          : "already balanced");
    if (cli_number(answer, "routes_paused"))
        printf("%s route%s %s while the LFTs %s written\n", TEXT(answer, "routes_paused"),
               cs_plural(cli_number(answer, "routes_paused")),
               is_dry_run ? "would pause" : "paused", is_dry_run ? "are" : "were");
    else if (cli_number(answer, "destinations_moved"))
        puts(is_dry_run ? "no route would pause" : "no route paused");
}

static json_t *name_longest_stage(const json_t *stages)
{
    const json_t *longest = json_array_get(stages, 0);
    const json_t *stage;
    size_t i;

    json_array_foreach(stages, i, stage) {
        if (cli_real(stage, "ms") > cli_real(longest, "ms"))
            longest = stage;
    }
    return json_sprintf("%s %.1f", cli_string(longest, "name"), cli_real(longest, "ms"));
}

void cli_show_sweeps(json_t *answer)
{
    static const struct cli_column columns[] = {
        {"SWEEP", "number", true},
        {"SECONDS AGO", "seconds_ago", true},
        {"MS", "ms", true},
        {"LONGEST STAGE", "longest", false},
        {"SMPS", "smps", true},
        {"RESENT", "retries", true},
        {"BLOCKS", "lft_blocks_written", true},
        {"REASON", "reason", false},
        {0},
    };
    json_t *sweeps = json_object_get(answer, "sweeps");
    json_t *sweep;
    size_t i;

    json_array_foreach(sweeps, i, sweep) {
        json_object_set_new(sweep, "longest", name_longest_stage(json_object_get(sweep, "stages")));
        json_object_set_new(sweep, "ms", json_sprintf("%.1f", cli_real(sweep, "ms")));
    }
    cli_print_table(columns, sweeps);
}

json_t *cli_rebalance(const struct cli_call *call)
{
    static char *const requests[2][2] = {{"rebalance", "rebalance-dry-run"},
                                         {"rebalance-afresh", "rebalance-afresh-dry-run"}};
    char *request =
        requests[cli_has(call->options, CLI_AFRESH)][cli_has(call->options, CLI_DRY_RUN)];

    return cli_ask(call, (char *[]){request, NULL});
}

static void add_remark(struct cli_cell *remarks, const char *lead, const char *text)
{
    size_t used = strlen(remarks->text);
    char *remark = cs_format("%s%s%s", used ? ", " : "", lead, text);

    snprintf(remarks->text + used, sizeof(remarks->text) - used, "%s", remark);
    free(remark);
}

static json_t *remarks_on(const json_t *row)
{
    struct cli_cell remarks = {0};
    const json_t *section;
    size_t i;

    if (cli_is_true(row, "self"))
        add_remark(&remarks, "", "this one");
    if (json_is_false(json_object_get(row, "allowed")))
        add_remark(&remarks, "", "not allowed");
    if (cli_is_true(row, "key_differs"))
        add_remark(&remarks, "", "another SM_Key");
    json_array_foreach(json_object_get(row, "differs_in"), i, section)
        add_remark(&remarks, i ? "" : "differs in ", cli_cell(section).text);
    return json_string(remarks.text);
}

void cli_show_sms(json_t *answer)
{
    static const struct cli_column columns[] = {
        {"NODE", "name", false},        {"PORT GUID", "port_guid", false},
        {"LID", "lid", true},           {"STATE", "state", false},
        {"PRIORITY", "priority", true}, {"COPY", "copy", false},
        {"REMARKS", "remarks", false},  {0},
    };
    json_t *row;
    size_t i;

    json_array_foreach(json_object_get(answer, "sms"), i, row)
        json_object_set_new(row, "remarks", remarks_on(row));
    cli_print_table(columns, json_object_get(answer, "sms"));
}

void cli_show_handover(json_t *answer)
{
    const json_t *master = json_object_get(answer, "master");

    printf("%s (%s) is master now; this SM stands by\n", TEXT(master, "name"),
           TEXT(master, "port_guid"));
}

enum cli_exit_status cli_judge_status(const json_t *answer)
{
    if (strcmp(cli_string(answer, "health"), "healthy") == 0)
        return CLI_EXIT_OK;
    return strcmp(cli_string(answer, "health"), "degraded") == 0 ? CLI_EXIT_PROBLEM
                                                                 : CLI_EXIT_NOT_MANAGING;
}

enum cli_exit_status cli_judge_sweep(const json_t *answer)
{
    const json_t *problem;
    size_t i;

    json_array_foreach(json_object_get(answer, "problems"), i, problem) {
        if (strcmp(cli_string(problem, "severity"), "fault") == 0)
            return CLI_EXIT_PROBLEM;
    }
    return CLI_EXIT_OK;
}
