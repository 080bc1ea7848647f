/* The answers about groups, partitions, classes, services and names, as a person reads them. */
#include "cli/handlers/status.h"

#include "cli/answer.h"
#include "cli/common/output.h"

#include <stdio.h>

static void show_members(json_t *answer)
{
    json_t *members = json_object_get(answer, "members");
    bool have_joined = json_object_get(json_array_get(members, 0), "join_states");
    const struct cli_column columns[] = {
        {"MEMBER", "name", false},
        {"PORT", "port", true},
        {"LID", "lid", true},
        {"PORT GUID", "port_guid", false},
        {"MEMBERSHIP", have_joined ? "join_states" : "membership", false},
        {0},
    };

    if (!members)
        return;
    putchar('\n');
    cli_print_table(columns, members);
}

void cli_show_groups(json_t *answer)
{
    static const struct cli_column multicast_columns[] = {
        {"MULTICAST GROUP", "mgid", false},
        {"MLID", "mlid", false},
        {"PARTITION", "partition", false},
        {"SL", "sl", true},
        {"MTU", "mtu", true},
        {"Gb/s", "gbps", true},
        {"MEMBERS", "members", true},
        {"RECEIVERS", "receivers", true},
        {0},
    };
    static const struct cli_column port_columns[] = {
        {"GROUP OF PORTS", "name", false}, {"PORTS", "ports", true}, {0}};
    const json_t *multicast = json_object_get(answer, "multicast_groups");
    const json_t *named = json_object_get(answer, "port_groups");

    if (json_array_size(multicast))
        cli_print_table(multicast_columns, multicast);
    if (json_array_size(multicast) && json_array_size(named))
        putchar('\n');
    if (json_array_size(named))
        cli_print_table(port_columns, named);
    if (json_is_null(multicast) && !json_object_get(answer, "members"))
        puts("\nThis SM is not master, so it knows no multicast groups.");
    show_members(answer);
}

void cli_show_partitions(json_t *answer)
{
    static const struct cli_column columns[] = {
        {"PARTITION", "name", false},
        {"P_KEY", "pkey", false},
        {"FULL", "full", true},
        {"LIMITED", "limited", true},
        {"ENFORCE", "enforce", false},
        {"IPOIB", "ipoib", false},
        {"CLASS", "class", false},
        {"SL", "sl", true},
        {0},
    };

    cli_print_table(columns, json_object_get(answer, "partitions"));
    show_members(answer);
}

static void round_shares(json_t *rows)
{
    json_t *row;
    size_t i;

    json_array_foreach(rows, i, row)
        json_object_set_new(
            row, "share", json_sprintf("%.3g%%", json_number_value(json_object_get(row, "share"))));
}

void cli_show_qos(json_t *answer)
{
    static const struct cli_column class_columns[] = {
        {"CLASS", "name", false},
        {"SL", "sl", true},
        {"VLS", "vls", false},
        {"SHARE", "share", true},
        {"PARTITIONS", "partitions", false},
        {"SERVICE IDS", "service_ids", false},
        {"MGIDS", "mgids", false},
        {0},
    };
    static const struct cli_column pair_columns[] = {
        {"PARTITION", "partition", false},
        {"P_KEY", "pkey", false},
        {"RULE", "rule", false},
        {"CLASS", "class", false},
        {"SL", "sl", true},
        {"SHARE", "share", true},
        {"VL ON EACH LINK", "hop_vls", false},
        {0},
    };
    json_t *pair = json_object_get(answer, "pair");

    round_shares(json_object_get(answer, "classes"));
    round_shares(pair);
    cli_print_table(class_columns, json_object_get(answer, "classes"));
    if (!pair)
        return;
    putchar('\n');
    if (json_array_size(pair))
        cli_print_table(pair_columns, pair);
    else
        puts("the two share no partition in which they can talk");
}

void cli_show_services(json_t *answer)
{
    struct cli_column columns[] = {
        {"SERVICE", "name", false},
        {"ID", "id", false},
        {"GID", "gid", false},
        {"P_KEY", "pkey", false},
        {"LEASE", "lease_seconds", true},
        {"LEFT", "seconds_left", true},
        {"KEY", "has_key", false},
        {"NODE", "node", false},
        {0},
    };
    const json_t *rows = json_object_get(answer, "services");

    /* Only the daemon knows the last three. */
    for (size_t i = 0; json_array_size(rows) && columns[i].key; i++) {
        if (!json_object_get(json_array_get(rows, 0), columns[i].key))
            columns[i].key = NULL;
    }
    cli_print_table(columns, rows);
}

void cli_show_resolve(json_t *answer)
{
    static const struct cli_column columns[] = {
        {"NAME", "name", false}, {"LID", "lid", true},     {"GID", "gid", false},
        {"SL", "sl", true},      {"P_KEY", "pkey", false}, {"MTU", "mtu", true},
        {"Gb/s", "gbps", true},  {"NODE", "node", false},  {0},
    };
    json_t *found = json_array();
    json_t *row;
    size_t i;

    json_array_foreach(json_object_get(answer, "names"), i, row) {
        const char *error = json_string_value(json_object_get(row, "error"));

        if (error)
            fprintf(stderr, "fmctl: %s: %s\n", TEXT(row, "name"), error);
        json_object_update(row, json_object_get(row, "path"));
        if (json_is_integer(json_object_get(row, "lid")))
            json_array_append(found, row);
    }
    if (json_array_size(found))
        cli_print_table(columns, found);
    json_decref(found);
}
