/* `fmctl job`. */
#include "cli/handlers/handlers.h"
#include "cs/text.h"
#include "sm/workload/records.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A list of scattered hosts may be longer than a request's line, so it goes as a file does. */
json_t *cli_job_add(const struct cli_call *call)
{
    const char *id = call->arguments[0], *list = call->arguments[1];
    char *piped = NULL;

    if (!sm_workload_check_id(id, call->error))
        return cli_refusal(call->error->message);
    if (strcmp(list, "-") == 0)
        list = piped = cs_file_read_text("/dev/stdin", SM_LONGEST_HOSTLIST, call->error);
    if (!list)
        return cli_refusal(call->error->message);

    json_t *answer = cli_ask_about(call, "job-add", (struct cli_file){id, list, strlen(list)});
    free(piped);
    return answer;
}

static void show_names(const json_t *answer, const char *key, const char *label)
{
    const json_t *names = json_object_get(answer, key);
    const json_t *name;
    size_t i;

    json_array_foreach(names, i, name)
        printf("%s %s", i ? "" : label, json_string_value(name));
    if (json_array_size(names))
        putchar('\n');
}

void cli_show_job_added(json_t *answer)
{
    uint64_t servers = cli_number(answer, "servers"), rails = cli_number(answer, "rails");
    uint64_t moved = cli_number(answer, "routes_moved");
    uint64_t sharing = cli_number(answer, "ring_sharing");

    printf("Job %s: %" PRIu64 " server%s on %" PRIu64 " rail%s", cli_string(answer, "id"), servers,
           cs_plural(servers), rails, cs_plural(rails));
    if (!cli_is_true(answer, "routed"))
        printf(". It is stored, but has no routes of its own yet: %s.\n",
               cli_string(answer, "obstacle"));
    else if (cli_is_true(answer, "changed"))
        printf("; %" PRIu64 " route%s moved.\n", moved, cs_plural(moved));
    else
        puts("; it was there already.");
    if (sharing && servers > 1)
        printf("Its rings' busiest link carries %" PRIu64 " flow%s; before, %s.\n", sharing,
               cs_plural(sharing), TEXT(answer, "ring_sharing_before"));
    show_names(answer, "replaced", "It replaces:");
    show_names(answer, "left_out", "Left out, as no server here has these names:");
}

void cli_show_job_removed(json_t *answer)
{
    const char *id = cli_string(answer, "id");
    uint64_t moved = cli_number(answer, "routes_moved");

    if (!cli_is_true(answer, "changed"))
        printf("There is no job %s.\n", id);
    else if (cli_is_true(answer, "routed"))
        printf("Job %s is removed; %" PRIu64 " route%s moved back.\n", id, moved, cs_plural(moved));
    else
        printf("Job %s is removed. Its routes move back later: %s.\n", id,
               cli_string(answer, "obstacle"));
}

void cli_show_jobs(json_t *answer)
{
    static const struct cli_column columns[] = {
        {"JOB", "id", false},
        {"SERVERS", "servers", true},
        {"RAILS", "rails", true},
        {"ROUTED", "routed", false},
        {"SECONDS", "seconds_ago", true},
        {"HOSTS", "hosts", false},
        {0},
    };
    const json_t *rows = json_object_get(answer, "jobs");

    if (json_array_size(rows))
        cli_print_table(columns, rows);
    else
        puts("There is no job.");
}
