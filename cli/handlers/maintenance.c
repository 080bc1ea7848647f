/* `fmctl drain`, `undrain`, `port`, `release`, `adaptive-routing`, `holds` and `cabling`. */
#include "cli/handlers/handlers.h"
#include "config/config.h"
#include "cs/text.h"
#include "fabric/format/dump.h"

#include <inttypes.h>
#include <stdlib.h>

json_t *cli_cabling(const struct cli_call *call)
{
    const char *path = call->arguments[0];
    size_t size;

    if (!path)
        return cli_ask(call, (char *[]){"cabling", NULL});

    char *content = cs_file_read(path, FABRIC_DUMP_MAX_BYTES, &size, call->error);
    if (!content)
        return cli_refusal(call->error->message);

    json_t *answer = cli_ask_about(call, "cabling", (struct cli_file){path, content, size});
    free(content);
    return answer;
}

void cli_show_order(json_t *answer)
{
    puts(cli_string_or(answer, "text", "done"));
}

void cli_show_holds(json_t *answer)
{
    static const struct cli_column columns[] = {
        {"REASON", "reason", false},
        {"AT", "from", false},
        {"PORT", "from_port", true},
        {"TO", "to", false},
        {"PORT", "to_port", true},
        {"EFFECT", "effect", false},
        {0},
    };
    const json_t *rows = json_object_get(answer, "holds");

    if (json_array_size(rows))
        cli_print_table(columns, rows);
    else
        puts("Nothing is held out.");
}

void cli_show_cabling(json_t *answer)
{
    static const struct cli_column columns[] = {
        {"CABLE", "reason", false},
        {"FROM", "from", false},
        {"PORT", "from_port", true},
        {"TO", "to", false},
        {"PORT", "to_port", true},
        {"PLANNED", "planned", false},
        {"PORT", "planned_port", true},
        {"EFFECT", "effect", false},
        {0},
    };
    const json_t *rows = json_object_get(answer, "differences");
    uint64_t right = cli_number(answer, "as_planned");

    if (json_array_size(rows)) {
        cli_print_table(columns, rows);
        putchar('\n');
    }
    printf("%" PRIu64 " cable%s as planned, %s missing, %s extra, %s swapped%s\n", right,
           cs_plural(right), TEXT(answer, "missing"), TEXT(answer, "extra"),
           TEXT(answer, "swapped"),
           cli_is_true(answer, "enforced") ? "; the plan is enforced" : "");
}
