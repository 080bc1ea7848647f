#include "daemon/options.h"

#include "cs/alloc.h"
#include "daemon/socket.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sysexits.h>

#define DEFAULT_STATE_DIR "/var/lib/fm"

static const char usage[] =
    "Usage: fm [OPTION]...\n"
    "Manages the InfiniBand subnet on one local port. Stays in the foreground.\n"
    "\n"
    "  --config FILE     the settings (default " CONFIG_DEFAULT_FILE ", if it exists)\n"
    "  --port PORT       mlx5_0, mlx5_0:1 or a port GUID (default: the first that can run an SM)\n"
    "  --priority N      0-15; of several SMs, the highest becomes master\n"
    "  --lanes N         the most virtual lanes that routes may use\n"
    "  --observe         only look: never become an SM, never write to the fabric\n"
    "  --run-dir DIR     for the socket that fmctl uses (default " DAEMON_DEFAULT_RUN_DIR ")\n"
    "  --state-dir DIR   for what outlasts a restart (default " DEFAULT_STATE_DIR ")\n"
    "  --help, --version\n";

/* The first three override a setting, and index 'overridden'. */
enum option_id {
    OPTION_PORT,
    OPTION_PRIORITY,
    OPTION_LANES,
    OPTION_CONFIG,
    OPTION_RUN_DIR,
    OPTION_STATE_DIR,
    OPTION_OBSERVE,
    OPTION_VERSION,
    OPTION_HELP,
    OPTIONS,
};

static const char *const overridden[] = {"Port", "Priority", "Routing/Lanes"};

static const struct option known[] = {
    {"port", required_argument, NULL, OPTION_PORT},
    {"priority", required_argument, NULL, OPTION_PRIORITY},
    {"lanes", required_argument, NULL, OPTION_LANES},
    {"config", required_argument, NULL, OPTION_CONFIG},
    {"run-dir", required_argument, NULL, OPTION_RUN_DIR},
    {"state-dir", required_argument, NULL, OPTION_STATE_DIR},
    {"observe", no_argument, NULL, OPTION_OBSERVE},
    {"version", no_argument, NULL, OPTION_VERSION},
    {"help", no_argument, NULL, OPTION_HELP},
    {0},
};

static bool collect(int argc, char **argv, const char *given[OPTIONS])
{
    int id;

    while ((id = getopt_long(argc, argv, "h", known, NULL)) != -1) {
        if (id == 'h')
            id = OPTION_HELP;
        if (id >= OPTIONS)
            return false;
        given[id] = optarg ? optarg : "";
    }
    if (optind < argc)
        fputs("fm: takes only options; commands such as \"status\" belong to fmctl\n", stderr);
    return optind == argc;
}

/* A file that is there but unreadable, or a broken link, is an error, not a wish for defaults. */
static const char *choose_file(const char *given)
{
    struct stat status;

    if (given)
        return given;
    return lstat(CONFIG_DEFAULT_FILE, &status) < 0 && errno == ENOENT ? NULL : CONFIG_DEFAULT_FILE;
}

static int read_settings(const char *const given[OPTIONS], struct daemon_options *options)
{
    struct config_errors errors;
    struct cs_error error;

    options->config = config_defaults();
    options->config_file = choose_file(given[OPTION_CONFIG]);
    if (options->config_file && !config_read(options->config_file, &options->config, &errors)) {
        for (size_t i = 0; i < errors.count; i++)
            fprintf(stderr, "fm: %s\n", errors.items[i].message);
        return EX_CONFIG;
    }
    for (size_t id = 0; id < CS_COUNT(overridden); id++) {
        if (given[id] && !config_set(&options->config, overridden[id], given[id], &error)) {
            fprintf(stderr, "fm: --%s: %s\n", known[id].name, error.message);
            return EX_USAGE;
        }
    }
    if (config_check(&options->config, &error))
        return EXIT_SUCCESS;
    fprintf(stderr, "fm: %s\n", error.message);
    return EX_CONFIG;
}

bool daemon_read_options(int argc, char **argv, struct daemon_options *options, int *status)
{
    const char *given[OPTIONS] = {0};

    *status = collect(argc, argv, given) ? EXIT_SUCCESS : EX_USAGE;
    if (*status != EXIT_SUCCESS) {
        fputs("Try 'fm --help'.\n", stderr);
        return false;
    }
    if (given[OPTION_HELP] || given[OPTION_VERSION]) {
        fputs(given[OPTION_HELP] ? usage : "fm " FM_VERSION "\n", stdout);
        return false;
    }
    options->run_dir = given[OPTION_RUN_DIR] ? given[OPTION_RUN_DIR] : DAEMON_DEFAULT_RUN_DIR;
    options->state_dir = given[OPTION_STATE_DIR] ? given[OPTION_STATE_DIR] : DEFAULT_STATE_DIR;
    options->observe = given[OPTION_OBSERVE] != NULL;
    *status = read_settings(given, options);
    return *status == EXIT_SUCCESS;
}
