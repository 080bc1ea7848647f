/* The line that shows that long work is going on. */
#include "cli/commands.h"

#include "cs/alloc.h"
#include "cs/thread.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define WIPE_LINE "\r\033[K"

enum {
    PERIOD_MS = 1000,
    PATIENCE_SECONDS = 1,
};

struct cli_progress {
    const struct cli_command *command;
    const struct cli_options *options;
    int stopped; /* an eventfd */
    pthread_t thread;
};

static void show(const struct cli_progress *progress, cs_time spent)
{
    struct cs_error ignored;
    struct cli_call call = {progress->options, .patience = PATIENCE_SECONDS, .error = &ignored};
    json_t *status = progress->command->offline ? NULL : cli_ask(&call, (char *[]){"status", NULL});
    const json_t *stage = json_object_get(status, "sweeping");

    fprintf(stderr, WIPE_LINE "%s: %u s so far", progress->command->name,
            (unsigned)(spent / CS_SECOND));
    if (json_is_string(stage))
        fprintf(stderr, ", at the stage \"%s\"", cli_cell(stage).text);
    json_decref(status);
}

static void *keep_showing(void *self)
{
    const struct cli_progress *progress = self;
    struct pollfd stopped = {.fd = progress->stopped, .events = POLLIN};
    cs_time began = cs_now();
    bool is_shown = false;

    while (poll(&stopped, 1, PERIOD_MS) == 0) {
        show(progress, cs_now() - began);
        is_shown = true;
    }
    if (is_shown)
        fputs(WIPE_LINE, stderr);
    return NULL;
}

struct cli_progress *cli_progress_start(const struct cli_command *command,
                                        const struct cli_options *options)
{
    bool may_take_long = command->patience || command->offline;
    int stopped = may_take_long && cli_is_terminal(STDERR_FILENO) ? eventfd(0, EFD_CLOEXEC) : -1;

    if (stopped < 0)
        return NULL;

    struct cli_progress *progress = cs_alloc(1, sizeof(*progress));
    *progress = (struct cli_progress){.command = command, .options = options, .stopped = stopped};
    json_object_seed(0); /* before two threads race to do so */
    progress->thread = cs_thread_start("progress", keep_showing, progress);
    return progress;
}

void cli_progress_stop(struct cli_progress *progress)
{
    if (!progress)
        return;
    eventfd_write(progress->stopped, 1);
    pthread_join(progress->thread, NULL);
    close(progress->stopped);
    free(progress);
}
