/* `fmctl drain`, `undrain`, `port`, `release`, `adaptive-routing`, `holds` and `cabling`. */
#include "cli/handlers/handlers.h"
#include "config/config.h"
#include "cs/file.h"
#include "cs/text.h"

#include <stdlib.h>

json_t *cli_cabling(const struct cli_options *options, char *const *arguments,
                    struct cs_error *error)
{
    char *command = "cabling";
    size_t size;

    if (!arguments[0])
        return cli_ask(options->run_dir, &command, 1, CLI_PATIENCE_SECONDS, error);

    char *content = cs_file_read(arguments[0], CONFIG_LARGEST_FILE, &size, error);
    if (!content)
        return cli_refusal(error->message);

    struct cli_file file = {arguments[0], content, size};
    json_t *answer = cli_ask_about(options->run_dir, command, file, CLI_PATIENCE_SECONDS, error);

    free(content);
    return answer;
}

void cli_show_order(json_t *answer)
{
    puts(cli_string_or(answer, "text", "done"));
}

#define PLACE(heading, key)       \
    {heading, key, false},        \
    {                             \
        "PORT", key "_port", true \
    }

void cli_show_holds(json_t *answer)
{
    static const struct cli_column columns[] = {
        {"REASON", "reason", false},
        PLACE("AT", "from"),
        PLACE("TO", "to"),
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
        {"CABLE", "reason", false},  PLACE("FROM", "from"),       PLACE("TO", "to"),
        PLACE("PLANNED", "planned"), {"EFFECT", "effect", false}, {0},
    };
    const json_t *rows = json_object_get(answer, "differences");
    json_int_t right = json_integer_value(json_object_get(answer, "as_planned"));

    if (json_array_size(rows)) {
        cli_print_table(columns, rows);
        putchar('\n');
    }
    printf("%lld cable%s as planned, %s missing, %s extra, %s swapped%s\n", right,
           cs_plural((uint64_t)right), TEXT(answer, "missing"), TEXT(answer, "extra"),
           TEXT(answer, "swapped"),
           cli_is_true(answer, "enforced") ? "; the plan is enforced" : "");
}
