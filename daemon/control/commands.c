#include "daemon/control/commands.h"

#include "cs/alloc.h"
#include "daemon/control/answers.h"
#include "daemon/protocol/socket.h"

#include <string.h>

#define EXAMPLES(...)
#define FMCTL(...)
#define FM(...) .answer = __VA_ARGS__
#define REQUEST(words, synopsis, ...) {.name = (words), .arguments = (synopsis), __VA_ARGS__},
#define COMMAND(words, synopsis, topic, help, ...) REQUEST(words, synopsis, __VA_ARGS__)

static const struct daemon_command commands[] = {
#include "daemon/protocol/commands.def"
};

const struct daemon_command *daemon_find_command(const json_t *request, struct cs_error *error)
{
    size_t words = json_array_size(request);
    bool all_strings = words > 0;

    for (size_t i = 0; i < words; i++)
        all_strings &= json_is_string(json_array_get(request, i));
    if (!all_strings) {
        cs_fail(error, "a request is one line of at most %d bytes, holding a JSON array of strings",
                DAEMON_LONGEST_REQUEST);
        return NULL;
    }

    const char *name = json_string_value(json_array_get(request, 0));
    const char *second = json_string_value(json_array_get(request, 1));
    for (size_t i = 0; i < CS_COUNT(commands); i++) {
        const struct daemon_command *command = &commands[i];
        size_t named = daemon_match_name(command->name, name, second);

        if (named && command->answer &&
            daemon_usage_allows(daemon_usage_of(command->arguments), words - named,
                                command->more_arguments))
            return command;
    }
    cs_fail(error, "fm " FM_VERSION " has no command \"%s\" with %zu arguments", name, words - 1);
    return NULL;
}

const struct daemon_command *daemon_command_at(size_t index)
{
    return index < CS_COUNT(commands) ? &commands[index] : NULL;
}
