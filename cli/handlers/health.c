/* `fmctl health` and `explain`. */
#include "cli/handlers/handlers.h"

#include <stdio.h>
#include <string.h>

#define GIGABIT_BYTES 125e6

enum {
    MOST_SHOWN_OF_A_KIND = 10
};

json_t *cli_health(const struct cli_call *call)
{
    return cli_ask(call,
                   (char *[]){cli_has(call->options, CLI_CLEAR) ? "health-clear" : "health", NULL});
}

json_t *cli_explain(const struct cli_call *call)
{
    char *const *nodes = call->arguments;
    uint16_t pkey = call->options->pkey;
    char digits[sizeof("65535")];

    if (pkey && !nodes[1])
        return cli_refusal("--pkey needs two nodes");
    snprintf(digits, sizeof(digits), "%u", pkey);
    return cli_ask(call, (char *[]){"explain", nodes[0], nodes[1], pkey ? digits : NULL, NULL});
}

static bool say_the_same(const json_t *a, const json_t *b, const char *key)
{
    return a && b && strcmp(cli_string(a, key), cli_string(b, key)) == 0;
}

/* A run of findings that call for the same is followed by its advice once. */
static void show_findings(const json_t *findings)
{
    const json_t *finding;
    unsigned in_run = 0;
    size_t i;

    json_array_foreach(findings, i, finding) {
        const json_t *next = json_array_get(findings, i + 1);
        struct cli_colour colour = cli_colour_of(cli_string(finding, "severity"));

        if (++in_run <= MOST_SHOWN_OF_A_KIND)
            printf("%s" LABEL "%s%s\n", colour.on, cli_string(finding, "severity"), colour.off,
                   cli_string(finding, "text"));
        if (say_the_same(finding, next, "advice") && say_the_same(finding, next, "severity"))
            continue;
        if (in_run > MOST_SHOWN_OF_A_KIND)
            printf(LABEL "and %u more like these, which --json lists\n", "",
                   in_run - MOST_SHOWN_OF_A_KIND);
        printf(LABEL "%s\n\n", "  to do", cli_string(finding, "advice"));
        in_run = 0;
    }
}

void cli_show_health(json_t *answer)
{
    const json_t *findings = json_object_get(answer, "findings");
    const json_t *polling = json_object_get(answer, "polling");

    show_findings(findings);
    if (cli_number(answer, "findings_not_listed"))
        printf("%s more findings are only counted.\n", TEXT(answer, "findings_not_listed"));
    if (!cli_is_true(answer, "fabric_known")) {
        puts("The fabric is not known yet.");
        return;
    }
    if (!json_array_size(findings))
        puts("Nothing needs attention.");
    if (!cli_is_true(polling, "enabled"))
        puts("Port counters are not being read. A master or an observer starts on them soon after "
             "its first sweep, unless Health/Interval is 0.");
    else if (!cli_number(polling, "rounds"))
        puts("Port counters have not all been read yet.");
    else
        printf("The last round read the counters of %s ports, in %.1f s.\n", TEXT(polling, "ports"),
               cli_real(polling, "round_seconds"));
}

static void show_partitions(const json_t *partitions)
{
    const json_t *partition;
    size_t i;

    json_array_foreach(partitions, i, partition) {
        const char *name = cli_string(partition, "name");

        printf("%s%s%s%s (%s)", i ? ", " : "            in ", name, *name ? " " : "",
               TEXT(partition, "pkey"), TEXT(partition, "membership"));
    }
    if (json_array_size(partitions))
        putchar('\n');
}

static void show_subject(const char *label, const json_t *subject)
{
    const json_t *link = json_object_get(subject, "link");
    const json_t *counters = json_object_get(subject, "counters");
    const json_t *sent = json_object_get(counters, "sent_bytes_per_second");

    printf(LABEL "%s, GUID %s, port %s, ", label, TEXT(subject, "name"), TEXT(subject, "guid"),
           TEXT(subject, "port"));
    if (cli_is_true(subject, "present"))
        printf("LID %s\n", TEXT(subject, "lid"));
    else
        puts("not in the fabric");
    if (json_is_object(link))
        printf(LABEL "%s, %sx %s, MTU %s, to %s port %s\n", "", TEXT(link, "state"),
               TEXT(link, "width"), TEXT(link, "speed"), TEXT(link, "mtu"), TEXT(link, "to"),
               TEXT(link, "to_port"));
    show_partitions(json_object_get(subject, "partitions"));
    if (json_is_number(sent))
        printf(LABEL "sends %.1f Gb/s and receives %.1f Gb/s, as of %s s ago\n", "",
               json_number_value(sent) / GIGABIT_BYTES,
               cli_real(counters, "received_bytes_per_second") / GIGABIT_BYTES,
               TEXT(counters, "seconds_ago"));
}

static void show_path(const json_t *path)
{
    const char *rule = cli_string(path, "rule");
    const char *path_rule = cli_string(path, "path_rule");

    printf(LABEL "P_Key %s (%s), SL %s, MTU %s, %s Gb/s\n", "path", TEXT(path, "pkey"),
           TEXT(path, "partition"), TEXT(path, "sl"), TEXT(path, "mtu"), TEXT(path, "gbps"));
    printf(LABEL "%s, with a share of %s%%, ", "class", TEXT(path, "class"), TEXT(path, "share"));
    if (strcmp(rule, "path-rule") == 0)
        puts("by the path rule");
    else
        puts(strcmp(rule, "partition") == 0 ? "by the partition"
                                            : "as no other class takes this path");
    if (*path_rule)
        printf(LABEL "%s\n", "path rule", path_rule);
}

static void show_hops(const char *heading, const json_t *hops)
{
    const struct cli_column columns[] = {
        {heading, "from", false},  {"PORT", "from_port", true}, {"TO", "to", false},
        {"PORT", "to_port", true}, {"STATE", "state", false},   {"Gb/s", "gbps", true},
        {"MTU", "mtu", true},      {"VL", "vl", true},          {0},
    };

    if (!json_array_size(hops))
        return;
    putchar('\n');
    cli_print_table(columns, hops);
}

static void show_verdict(const json_t *answer)
{
    const json_t *from = json_object_get(answer, "from");
    const json_t *to = json_object_get(answer, "to");
    json_t *first = json_object_get(answer, "first_wrong");
    bool works = cli_is_true(answer, "works");
    bool has_path = json_is_object(json_object_get(answer, "path"));
    bool is_of_switch_port =
        strcmp(cli_string(from, "type"), "switch") == 0 && cli_number(from, "port");
    bool is_unknown = json_is_object(first) && strcmp(cli_string(first, "kind"), "inherited") == 0;
    const char *failure = is_unknown ? "may or may not reach"
                          : has_path ? "cannot be relied on to reach"
                                     : "does not reach";
    const char *condition = works ? "is Active" : "is not in working order";
    json_t *findings = json_array();
    json_t *finding;
    size_t i;

    if (to)
        printf("%s %s %s", TEXT(from, "name"), works ? "reaches" : failure, TEXT(to, "name"));
    else if (is_of_switch_port)
        printf("%s port %s %s", TEXT(from, "name"), TEXT(from, "port"), condition);
    else
        printf("%s %s", TEXT(from, "name"), condition);
    if (json_is_object(first))
        puts(works ? ", but:\n" : ":\n");
    else
        puts(", and nothing is wrong.\n");
    json_array_foreach(json_object_get(answer, "findings"), i, finding)
        json_array_insert(findings, json_equal(finding, first) ? 0 : i, finding);
    show_findings(findings);
    json_decref(findings);
}

void cli_show_explanation(json_t *answer)
{
    const json_t *from = json_object_get(answer, "from");
    const json_t *to = json_object_get(answer, "to");

    show_verdict(answer);
    show_subject(to ? "from" : cli_string(from, "type"), from);
    if (to)
        show_subject("to", to);
    if (json_is_object(json_object_get(answer, "path")))
        show_path(json_object_get(answer, "path"));
    show_hops("THERE, FROM", json_object_get(answer, "hops"));
    show_hops("BACK, FROM", json_object_get(answer, "return_hops"));
}
