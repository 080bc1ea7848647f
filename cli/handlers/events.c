/* `fmctl events`. */
#include "daemon/state/events.h"
#include "cli/handlers/handlers.h"
#include "cs/alloc.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sysexits.h>
#include <time.h>
#include <unistd.h>

enum {
    FOLLOW_PERIOD_MS = 200,
    NUMBER_SIZE = 24,
};

static void show_event(const json_t *event)
{
    const char *level = cli_string(event, "level");
    struct tm parts = {0};
    char stamp[NUMBER_SIZE];

    strptime(cli_string(event, "time"), "%FT%T", &parts);

    time_t moment = timegm(&parts);
    struct cli_colour colour = cli_colour_of(level);
    strftime(stamp, sizeof(stamp), "%F %T", localtime_r(&moment, &parts));
    printf("%s  %s%-7s%s  %s\n", stamp, colour.on, level, colour.off, cli_string(event, "text"));
}

static void show_all(const json_t *answer, bool as_json)
{
    const json_t *event;
    size_t i;

    json_array_foreach(json_object_get(answer, "events"), i, event) {
        if (!as_json) {
            show_event(event);
            continue;
        }
        json_dumpf(event, stdout, JSON_COMPACT);
        putchar('\n');
    }
}

void cli_show_events(json_t *answer)
{
    uint64_t earlier = cli_number(answer, "earlier_not_listed");

    if (earlier)
        printf("(%" PRIu64 " earlier events are left out; --since shows them)\n", earlier);
    show_all(answer, false);
}

static json_t *ask(const struct cli_call *call, uint64_t after, unsigned most)
{
    uint64_t numbers[] = {after, call->options->since_ms, most};
    char words[CS_COUNT(numbers)][NUMBER_SIZE];

    for (size_t i = 0; i < CS_COUNT(numbers); i++)
        snprintf(words[i], sizeof(words[i]), "%" PRIu64, numbers[i]);
    return cli_ask(call, (char *[]){"events", words[0], words[1], words[2], NULL});
}

/* False once nobody reads the output. */
static bool pause_between_requests(void)
{
    struct pollfd output = {.fd = STDOUT_FILENO};

    return fflush(stdout) == 0 && poll(&output, 1, FOLLOW_PERIOD_MS) <= 0;
}

/* It outlasts a restart of the daemon. */
_Noreturn static void follow(const struct cli_call *call, json_t *answer)
{
    uint64_t after = 0;

    for (;;) {
        bool was_there = answer != NULL;
        const json_t *last = json_object_get(answer, "last_id");

        show_all(answer, cli_has(call->options, CLI_JSON));
        /* A daemon that has lost its state counts from 1 again. */
        if (last)
            after = (uint64_t)json_integer_value(last) < after ? 0 : json_integer_value(last);
        json_decref(answer);
        if (!pause_between_requests())
            exit(EX_IOERR);
        answer = ask(call, after, DAEMON_MOST_EVENTS);
        if (was_there && !answer)
            fprintf(stderr, "fmctl: waiting for fm: %s\n", call->error->message);
    }
}

/* With --follow it prints the events itself, and returns only if the first request fails. */
json_t *cli_events(const struct cli_call *call)
{
    json_t *answer =
        ask(call, 0, cli_has(call->options, CLI_SINCE) ? DAEMON_MOST_EVENTS : DAEMON_USUAL_EVENTS);

    if (cli_has(call->options, CLI_FOLLOW) && json_object_get(answer, "events"))
        follow(call, answer);
    return answer;
}
