/* `fmctl check`, `plan`, `reload` and `confirm`. */
#include "config/config.h"
#include "cli/handlers/handlers.h"
#include "cs/alloc.h"
#include "cs/text.h"
#include "daemon/state/options.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_NAMES = 5,
    MOST_LOSERS = 10,
    LONGEST_VALUE = 60,
};

static void show_lines(FILE *out, const json_t *answer, const char *key, const char *label)
{
    const json_t *line;
    size_t i;

    json_array_foreach(json_object_get(answer, key), i, line)
        fprintf(out, LABEL "%s\n", label, json_string_value(line));
}

static void show_value(const char *value)
{
    char start[LONGEST_VALUE + 1];

    cs_text_clean(start, sizeof(start), value, strlen(value));
    printf("%s%s", *value ? start : "(none)", strlen(value) > strlen(start) ? "..." : "");
}

static void show_changes(const json_t *answer)
{
    const json_t *changes = json_object_get(answer, "changes");
    const json_t *change;
    size_t i;

    if (!json_array_size(changes))
        printf(LABEL "unchanged; the files that they name are read again\n", "settings");
    json_array_foreach(changes, i, change) {
        printf(LABEL "%s: ", i ? "" : "settings", cli_string(change, "setting"));
        show_value(cli_string_or(change, "from", "(not set)"));
        fputs(" -> ", stdout);
        show_value(cli_string_or(change, "to", "(not set)"));
        putchar('\n');
    }
    show_lines(stdout, answer, "warnings", "warning");
}

static void show_count(const json_t *ports, const char *key, const char *what)
{
    if (cli_number(ports, key))
        printf(LABEL "%s: %" PRIu64 "\n", "ports", what, cli_number(ports, key));
}

static void show_ports(const json_t *ports)
{
    const json_t *moves = json_object_get(ports, "lids_moved");

    printf(LABEL "%zu move\n", "LIDs", json_array_size(moves));
    for (size_t i = 0; i < CS_MIN(json_array_size(moves), MOST_NAMES); i++) {
        const json_t *move = json_array_get(moves, i);

        printf(LABEL "%s: %" PRIu64 " -> %" PRIu64 "\n", "", cli_string(move, "name"),
               cli_number(move, "from"), cli_number(move, "to"));
    }
    show_count(ports, "prefix", "get another subnet prefix, and so other GIDs");
    show_count(ports, "m_key", "get another M_Key, protection or lease");
    show_count(ports, "timers", "get other timers");
    show_count(ports, "switch_lifetime", "switches that get another lifetime");
    show_count(ports, "mtu_or_vls", "get another MTU or other VLs when their link next comes up");
}

static void show_members(const json_t *partition, const char *from, const char *to,
                         const char *verb)
{
    const json_t *port;
    size_t count = 0;
    size_t i;

    json_array_foreach(json_object_get(partition, "ports"), i, port) {
        if ((from && strcmp(cli_string(port, "from"), from) != 0) ||
            strcmp(cli_string(port, "to"), to) != 0)
            continue;
        if (count == 0)
            printf(LABEL "  %s: ", "", verb);
        if (count++ < MOST_NAMES)
            printf("%s%s", count > 1 ? ", " : "", cli_string(port, "name"));
    }
    if (count > MOST_NAMES)
        printf(" and %zu more", count - MOST_NAMES);
    if (count)
        putchar('\n');
}

static void show_partitions(const json_t *partitions)
{
    const json_t *partition;
    size_t i;

    if (!json_array_size(partitions))
        printf(LABEL "every port keeps its P_Keys\n", "partitions");
    json_array_foreach(partitions, i, partition) {
        printf(LABEL "%s (%s)\n", i ? "" : "partitions",
               cli_string_or(partition, "name", "unnamed"), cli_string(partition, "pkey"));
        show_members(partition, NULL, "none", "leave");
        show_members(partition, "full", "limited", "become limited");
        show_members(partition, "limited", "full", "become full");
        show_members(partition, "none", "full", "join");
        show_members(partition, "none", "limited", "join as limited");
    }
}

static void show_access(const json_t *access)
{
    const json_t *losers = json_object_get(access, "losers");
    uint64_t lost = cli_number(access, "pairs_lost");

    printf(LABEL "%" PRIu64 " pair%s of hosts would lose it, and %" PRIu64 " gain it\n", "access",
           lost, cs_plural(lost), cli_number(access, "pairs_gained"));
    for (size_t i = 0; i < CS_MIN(json_array_size(losers), MOST_LOSERS); i++) {
        const json_t *loser = json_array_get(losers, i);

        printf(LABEL "%s loses %" PRIu64 ", such as %s\n", "", cli_string(loser, "name"),
               cli_number(loser, "peers"), cli_string(json_object_get(loser, "example"), "name"));
    }
    if (json_array_size(losers) > MOST_LOSERS)
        printf(LABEL "and %zu more; --json lists all\n", "", json_array_size(losers) - MOST_LOSERS);
}

static void show_forecast(const json_t *fabric)
{
    const json_t *routes = json_object_get(fabric, "routes");

    show_ports(json_object_get(fabric, "ports"));
    show_partitions(json_object_get(fabric, "partitions"));
    show_access(json_object_get(fabric, "access"));
    if (json_is_object(routes))
        printf(LABEL "%" PRIu64 " that work would move; %" PRIu64 " LFT blocks to write\n" LABEL
                     "%s\n",
               "routes", cli_number(routes, "routes_moved"), cli_number(routes, "lft_blocks"), "",
               cli_string(routes, "routing"));
    if (cli_number(routes, "vl_blocks"))
        printf(LABEL "%" PRIu64 " SL2VL and VLArb blocks to write, at most\n", "VLs",
               cli_number(routes, "vl_blocks"));
    if (cli_number(routes, "adaptive_switches"))
        printf(LABEL "also all routes of the %" PRIu64
                     " switches that route adaptively would be replaced\n",
               "", cli_number(routes, "adaptive_switches"));
    cli_show_other_problems(fabric);
}

void cli_show_plan(json_t *answer)
{
    const json_t *fabric = json_object_get(answer, "fabric");

    show_lines(stderr, answer, "errors", "error");
    if (!cli_is_true(answer, "valid"))
        return;
    cli_show_inherited_problems(fabric);
    show_changes(answer);
    show_lines(stdout, answer, "needs_restart", "restart for");
    if (json_is_object(fabric))
        show_forecast(fabric);
    else
        printf(LABEL "no forecast: %s\n", "fabric", cli_string(answer, "no_forecast"));
    puts("Nothing was written.");
}

static void show_effect(const json_t *answer)
{
    const json_t *sweep = json_object_get(answer, "sweep");

    if (!cli_is_true(answer, "master"))
        printf(LABEL "not written: this SM is not master\n", "fabric");
    else if (!json_is_object(sweep))
        printf(LABEL "still being written; see fmctl status\n", "fabric");
    else
        printf(LABEL "up to date; the last sweep took %.1f ms and %" PRIu64 " SMPs\n", "fabric",
               cli_real(sweep, "ms"), cli_number(sweep, "smps"));
    cli_show_problems(sweep);
}

void cli_show_reload(json_t *answer)
{
    show_lines(stderr, answer, "errors", "error");
    if (!cli_is_true(answer, "applied")) {
        fputs("The file is refused; the running settings stay in force.\n", stderr);
        return;
    }
    show_changes(answer);
    show_effect(answer);
    if (json_is_integer(json_object_get(answer, "confirm_within_seconds")))
        printf("Run `fmctl confirm` within %" PRIu64 " s, or the change is rolled back.\n",
               cli_number(answer, "confirm_within_seconds"));
}

void cli_show_confirm(json_t *answer)
{
    printf("The settings with SHA-256 %.12s stay in force.\n", cli_string(answer, "config_sha256"));
}

static void add_setting(void *answer, const char *path, const char *value, bool is_default)
{
    json_object_set_new(json_object_get(answer, "settings"), path, json_string(value));
    if (!is_default)
        json_object_set_new(json_object_get(answer, "changed"), path, json_string(value));
}

static void append_text(void *list, const char *text)
{
    json_array_append_new(list, json_string(text));
}

/* Reads the file as the daemon would, without one. */
json_t *cli_check(const struct cli_call *call)
{
    struct config config;
    struct config_errors errors;
    char hash[CONFIG_HASH_SIZE];
    char room[PATH_MAX];
    char shown[PATH_MAX];
    const char *file = call->arguments[0]
                           ? call->arguments[0]
                           : daemon_default_config_file(call->options->given[CLI_RUN_DIR], room);
    bool valid = config_read(file, &config, &errors);

    /* A path need not be UTF-8, but JSON must. */
    cs_text_clean(shown, sizeof(shown), file, sizeof(shown));

    json_t *answer =
        json_pack("{sb ss s[] s[]}", "valid", valid, "config_file", shown, "errors", "warnings");
    for (size_t i = 0; i < errors.count; i++)
        append_text(json_object_get(answer, "errors"), errors.items[i].message);
    if (!valid)
        return answer;
    config_hash(&config, hash);
    json_object_update_new(answer, json_pack("{ss s{} s{} s[]}", "config_sha256", hash, "changed",
                                             "settings", "open"));
    config_each(&config, add_setting, answer);
    config_each_warning(&config, append_text, json_object_get(answer, "warnings"));
    config_each_exposure(&config, append_text, json_object_get(answer, "open"));
    config_release(&config);
    return answer;
}

void cli_show_check(json_t *answer)
{
    static const struct cli_column columns[] = {
        {"SETTING", "name", false}, {"VALUE", "value", false}, {0}};
    const json_t *line;
    size_t i;

    json_array_foreach(json_object_get(answer, "errors"), i, line)
        fprintf(stderr, "%s\n", json_string_value(line));
    if (!cli_is_set(answer, "valid"))
        return;
    printf("valid; SHA-256 %s\n", TEXT(answer, "config_sha256"));
    json_array_foreach(json_object_get(answer, "warnings"), i, line)
        printf("warning: %s\n", json_string_value(line));
    if (json_array_size(json_object_get(answer, "open")))
        puts("left open (see docs/operate/security.md):");
    json_array_foreach(json_object_get(answer, "open"), i, line)
        printf("  %s\n", json_string_value(line));
    if (json_object_size(json_object_get(answer, "changed")))
        cli_print_members(columns, json_object_get(answer, "changed"));
    else
        puts("every setting has its default");
}

json_t *cli_plan(const struct cli_call *call)
{
    const char *path = call->arguments[0];
    size_t size;

    if (!path)
        return cli_ask(call, (char *[]){"plan", NULL});

    char *content = cs_file_read(path, CONFIG_LARGEST_FILE, &size, call->error);
    if (!content)
        return json_pack("{sb s[s]}", "valid", false, "errors", call->error->message);

    /* The daemon needs the place too, for the files that this one names. Not realpath(): a link's
     * own folder counts, as it does when fm reads the file. */
    char *here = *path == '/' ? NULL : get_current_dir_name();
    char *place = here ? cs_format("%s/%s", here, path) : NULL;
    json_t *answer =
        cli_ask_about(call, "plan", (struct cli_file){place ? place : path, content, size});
    free(place);
    free(here);
    free(content);
    return answer;
}

json_t *cli_reload(const struct cli_call *call)
{
    cs_time trial = call->options->confirm_within;
    char ms[CONFIG_TEXT_SIZE];

    snprintf(ms, sizeof(ms), "%" PRIu64, trial / CS_MS);
    return cli_ask(call, (char *[]){"reload", trial ? ms : NULL, NULL});
}
