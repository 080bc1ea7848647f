#include "sim/tool/remote.h"

#include "cs/alloc.h"
#include "sim/protocol.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    LEAST_PAUSE = 50 * CS_MS,
    LONGEST_PAUSE = 900 * CS_MS,
};

/* From the directory that holds fmsim, in the build tree and once installed. */
#define PRELOAD_PATH "../lib/fm/libfmsim-preload.so"

int complain(const struct cs_error *error)
{
    fprintf(stderr, "fmsim: %s\n", error->message);
    return EXIT_TROUBLE;
}

static bool tell_words(int socket, const char *request, char *const *words)
{
    size_t size = strlen(request) + 1;
    size_t capacity = size;
    char *bytes = cs_strdup(request);

    for (; *words; size += strlen(*words++) + 1) {
        bytes = cs_grow(bytes, &capacity, size + strlen(*words) + 1, 1);
        memcpy(bytes + size, *words, strlen(*words) + 1);
    }

    bool told = sim_tell(socket, SIM_COMMAND, bytes, size);
    free(bytes);
    return told;
}

/* The reply's text, for the caller to free, and its value; or NULL. */
static char *ask(const char *directory, const char *request, char *const *words, int *value,
                 struct cs_error *error)
{
    int socket = sim_dial(directory);
    struct sim_reply reply = {0};

    if (socket < 0) {
        cs_fail(error, "no simulator in %s (%s); start one with `fmsim serve FABRIC --dir %s`",
                directory, strerror(errno), directory);
        return NULL;
    }

    bool heard = tell_words(socket, request, words) && sim_hear(socket, &reply, sizeof(reply));
    char *text = cs_alloc(reply.length + (size_t)1, 1);
    heard = heard && sim_hear(socket, text, reply.length);
    close(socket);
    *value = reply.value;
    if (heard && reply.value >= 0)
        return text;
    cs_fail(error, "%s", heard ? text : "the simulator stopped before it answered");
    free(text);
    return NULL;
}

static int print_answer(char *text, int status, const struct cs_error *error)
{
    if (!text)
        return complain(error);
    fputs(text, stdout);
    free(text);
    return status;
}

int remote_ctl(const char *directory, char *const *words)
{
    struct cs_error error;
    int status = 0;
    char *text = ask(directory, "ctl", words, &status, &error);

    return print_answer(text, status, &error);
}

int remote_check(const char *directory, uint64_t pairs, unsigned flags, cs_time patience)
{
    char *words[] = {cs_format("%" PRIu64, pairs), cs_format("%u", flags), NULL};
    cs_time began = cs_now();
    struct cs_error error;
    int status = 0;
    char *text = ask(directory, "check", words, &status, &error);

    /* A check holds the fabric up, so the pauses grow to leave the subnet manager time. */
    while (text && status == SIM_UNSOUND && cs_now() - began < patience) {
        cs_time pause = CS_MAX((cs_now() - began) / 4, LEAST_PAUSE);

        usleep((useconds_t)CS_MIN(pause, LONGEST_PAUSE));
        free(text);
        text = ask(directory, "check", words, &status, &error);
    }
    free(words[0]);
    free(words[1]);
    return print_answer(text, status == SIM_PASSED ? EXIT_SUCCESS : EXIT_UNSOUND, &error);
}

/* Puts 'value' at the end of a list that the variable may already hold. */
static void append_to_variable(const char *name, const char *value)
{
    const char *old = getenv(name);
    char *joined = old && *old ? cs_format("%s:%s", old, value) : cs_strdup(value);

    if (!old || !strstr(old, value))
        setenv(name, joined, 1);
    free(joined);
}

static bool add_preload(struct cs_error *error)
{
    char *program = realpath("/proc/self/exe", NULL);

    if (!program)
        return cs_fail(error, "cannot tell where fmsim is installed: %s", strerror(errno));

    char *wanted = cs_format("%.*s/" PRELOAD_PATH, (int)(strrchr(program, '/') - program), program);
    char *found = realpath(wanted, NULL);
    bool usable = found && !strpbrk(found, " :");
    if (usable)
        append_to_variable("LD_PRELOAD", found);
    else
        cs_fail(error, "cannot preload %s: %s", wanted,
                found ? "LD_PRELOAD cannot hold a space or a colon" : strerror(errno));
    free(program);
    free(wanted);
    free(found);
    return usable;
}

int remote_exec(const char *directory, const char *host, char *const *command)
{
    struct cs_error error;
    int status;
    char *node = ask(directory, "host", (char *[]){(char *)host, NULL}, &status, &error);

    if (!node)
        return complain(&error);
    setenv(SIM_NODE_VARIABLE, node, 1);
    free(node);

    char *absolute = realpath(directory, NULL);
    setenv(SIM_DIR_VARIABLE, absolute ? absolute : directory, 1);
    free(absolute);
    if (!add_preload(&error))
        return complain(&error);

    /* AddressSanitizer otherwise refuses to come after a preload. */
    append_to_variable("ASAN_OPTIONS", "verify_asan_link_order=0");
    execvp(command[0], command);
    cs_fail(&error, "cannot run %s: %s", command[0], strerror(errno));
    complain(&error);
    return EXIT_CANNOT_RUN;
}
