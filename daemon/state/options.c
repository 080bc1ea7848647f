#include "daemon/state/options.h"

#include "cs/alloc.h"
#include "daemon/protocol/socket.h"

#include <errno.h>
#include <getopt.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sysexits.h>

#define DEFAULT_STATE_DIR "/var/lib/fm"
#define INSTANCE_PREFIX "fm-"

static const char usage[] =
    "Usage: fm [OPTION]...\n"
    "Manages the InfiniBand or Omni-Path subnet on one local port. Stays in the foreground.\n"
    "\n"
    "  --config FILE     the settings (default " CONFIG_DEFAULT_FILE ", if it exists)\n"
    "  --port PORT       mlx5_0, mlx5_0:1 or a port GUID (default: the last, or one with a link)\n"
    "  --priority N      0-15; of several SMs, the highest becomes master\n"
    "  --lanes N         the most virtual lanes that routes may use\n"
    "  --observe         only look: never become an SM, never write to the fabric\n"
    "  --run-dir DIR     for the socket that fmctl uses (default " DAEMON_DEFAULT_RUN_DIR ")\n"
    "  --state-dir DIR   for what outlasts a restart (default " DEFAULT_STATE_DIR ")\n"
    "  --help, --version\n"
    "\n"
    "With --run-dir /run/fm-PORT, as in the service fm@PORT, /etc/fm/fm-PORT.xml is tried first.\n"
    "\n"
    "Examples:\n"
    "  fm --port mlx5_1:1 --priority 10\n"
    "      Manage the subnet on that port, ahead of SMs with a lower priority.\n"
    "  fm --observe --run-dir /tmp/fm\n"
    "      Look at a fabric that another SM manages; ask with fmctl --run-dir /tmp/fm.\n"
    "\n"
    "Exit status: 0 told to stop; 1 cannot run; 64 bad command line; 78 bad config.\n";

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

static const char *const overridden[DAEMON_OVERRIDES] = {"Port", "Priority", "Routing/Lanes"};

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
static bool is_there(const char *file)
{
    struct stat status;

    return *file && (lstat(file, &status) == 0 || errno != ENOENT);
}

/* By the run directory, since that is all that fmctl is told of an instance. */
static void name_own_file(const char *run_dir, char file[PATH_MAX])
{
    char common[] = CONFIG_DEFAULT_FILE;
    char *copy = cs_strdup(run_dir);
    const char *name = basename(copy);

    *file = '\0';
    if (strncmp(name, INSTANCE_PREFIX, strlen(INSTANCE_PREFIX)) == 0)
        snprintf(file, PATH_MAX, "%s/%s.xml", dirname(common), name);
    free(copy);
}

const char *daemon_default_config_file(const char *run_dir, char room[PATH_MAX])
{
    name_own_file(run_dir, room);
    return is_there(room) ? room : CONFIG_DEFAULT_FILE;
}

const char *daemon_choose_config_file(const struct daemon_options *options)
{
    if (is_there(options->own_file))
        return options->own_file;
    if (options->config_file)
        return options->config_file;
    return is_there(CONFIG_DEFAULT_FILE) ? CONFIG_DEFAULT_FILE : NULL;
}

static bool apply_overrides(const struct daemon_options *options, struct config *config,
                            struct cs_error *error)
{
    struct cs_error cause;

    for (size_t id = 0; id < DAEMON_OVERRIDES; id++) {
        if (options->overrides[id] &&
            !config_set(config, overridden[id], options->overrides[id], &cause))
            return cs_fail(error, "--%s: %s", known[id].name, cause.message);
    }
    return true;
}

bool daemon_override_config(const struct daemon_options *options, struct config *config,
                            struct config_errors *errors)
{
    struct cs_error *error = &errors->items[0];

    errors->count = !apply_overrides(options, config, error) || !config_check(config, error);
    return !errors->count;
}

bool daemon_read_config(const struct daemon_options *options, const char *file,
                        struct config *config, struct config_errors *errors)
{
    /* With no file there may still be a credential. */
    if (!file)
        errors->count = !config_load_keys(config, &errors->items[0]);
    else if (file == options->own_file && !is_there(file))
        errors->count = !cs_fail(&errors->items[0],
                                 "%s has gone; put it back, or restart fm if " CONFIG_DEFAULT_FILE
                                 " is meant for this subnet",
                                 file);
    else if (!config_can_reread(file, &errors->items[0]))
        errors->count = 1;
    else
        config_read(file, config, errors);
    return !errors->count && daemon_override_config(options, config, errors);
}

static int read_settings(struct daemon_options *options)
{
    struct config trial = config_defaults();
    struct config_errors errors;

    if (!apply_overrides(options, &trial, &errors.items[0])) {
        fprintf(stderr, "fm: %s\n", errors.items[0].message);
        return EX_USAGE;
    }
    options->config = config_defaults();
    options->config_file = daemon_choose_config_file(options);
    if (daemon_read_config(options, options->config_file, &options->config, &errors))
        return EXIT_SUCCESS;
    for (size_t i = 0; i < errors.count; i++)
        fprintf(stderr, "fm: %s\n", errors.items[i].message);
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
    options->config_file = given[OPTION_CONFIG];
    *options->own_file = '\0';
    if (!options->config_file)
        name_own_file(options->run_dir, options->own_file);
    memcpy(options->overrides, given, sizeof(options->overrides));
    *status = read_settings(options);
    return *status == EXIT_SUCCESS;
}
