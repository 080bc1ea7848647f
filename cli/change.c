#include "cli/change.h"

#include "cli/common/client.h"
#include "config/config.h"
#include "cs/alloc.h"
#include "cs/file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* The daemon needs the place too, for the files that this one names. */
static json_t *plan_file(const struct cli_options *options, const char *path,
                         struct cs_error *error)
{
    size_t size;
    char *content = cs_file_read(path, CONFIG_LARGEST_FILE, &size, error);

    if (!content)
        return json_pack("{sb s[s]}", "valid", false, "errors", error->message);

    /* Not realpath(): a link's own folder counts, as it does when fm reads the file. */
    char *here = *path == '/' ? NULL : get_current_dir_name();
    char *place = here ? cs_format("%s/%s", here, path) : NULL;
    struct cli_file file = {place ? place : path, content, size};
    json_t *answer =
        cli_ask_about(options->run_dir, "plan", file, CLI_LONG_PATIENCE_SECONDS, error);

    free(place);
    free(here);
    free(content);
    return answer;
}

json_t *cli_plan(const struct cli_options *options, char *const *arguments, struct cs_error *error)
{
    char *command = "plan";

    if (arguments[0])
        return plan_file(options, arguments[0], error);
    return cli_ask(options->run_dir, &command, 1, CLI_LONG_PATIENCE_SECONDS, error);
}

json_t *cli_reload(const struct cli_options *options, char *const *arguments,
                   struct cs_error *error)
{
    char *words[] = {"reload", cs_format("%" PRIu64, options->confirm_within / CS_MS)};
    json_t *answer = cli_ask(options->run_dir, words, options->confirm_within ? 2 : 1,
                             CLI_LONG_PATIENCE_SECONDS, error);

    (void)arguments;
    free(words[1]);
    return answer;
}
