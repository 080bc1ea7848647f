/* `fmctl nodes`, `links`, `lft`, `path`, `groups`, `partitions` and `qos`. */
#include "cli/handlers/handlers.h"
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
                                         cli_is_set(node, "runs_sm") ? ", SM" : "",
                                         cli_is_set(node, "silent") ? ", silent" : ""));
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
    if (cli_is_set(answer, "delivered"))
        printf("%zu link%s, MTU %s, %s Gb/s\n", json_array_size(hops),
               cs_plural(json_array_size(hops)), TEXT(answer, "mtu"), TEXT(answer, "gbps"));
    else
        printf("not %s: %s\n", cli_is_set(answer, "adaptive") ? "known" : "delivered",
               cli_string(answer, "obstacle"));
    if (json_array_size(hops))
        cli_print_table(link_columns, hops);
}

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
        json_object_set_new(row, "share", json_sprintf("%.3g%%", cli_real(row, "share")));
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
