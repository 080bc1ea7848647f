/* fmsim's command line. */
#include "cs/alloc.h"
#include "fabric/format/dump.h"
#include "sim/tool/remote.h"
#include "sim/tool/server.h"
#include "sim/tool/settings.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    DEFAULT_PAIRS = 2000,
    MOST_OPTIONS = 64,
    FIRST_SETTING = 256, /* getopt's value for the setting with index 0 */
};

struct arguments {
    const char *directory;
    const char *host;
    struct sim_options options;
    double cut;
    bool start_hosts;
    uint64_t pairs;
    unsigned judge_flags;
    cs_time patience;
    char **words;
    int word_count;
    struct cs_error error;
};

static const struct option fixed_options[] = {
    {"dir", required_argument, NULL, 'd'},   {"host", required_argument, NULL, 'n'},
    {"seed", required_argument, NULL, 's'},  {"cut", required_argument, NULL, 'c'},
    {"clean", no_argument, NULL, 'C'},       {"hosts", no_argument, NULL, 'H'},
    {"omni-path", no_argument, NULL, 'O'},   {"paths", required_argument, NULL, 'p'},
    {"switch-lids", no_argument, NULL, 'L'}, {"wait", required_argument, NULL, 'w'},
    {"help", no_argument, NULL, 'h'},
};

static void print_help(void)
{
    puts("fmsim: a strict simulator of InfiniBand and Omni-Path fabrics\n\n"
         "  fmsim serve FABRIC --dir DIR [--omni-path] [--seed N] [--clean] [--hosts]\n"
         "              [--cut PERCENT] [--SETTING VALUE]...\n"
         "  fmsim exec --dir DIR [--host NODE] -- COMMAND...\n"
         "  fmsim ctl --dir DIR COMMAND | SETTING VALUE\n"
         "  fmsim check --dir DIR [--wait TIME] [--paths N|all] [--switch-lids]\n"
         "  fmsim gen FABRIC [--seed N] [--cut PERCENT]\n\n"
         "FABRIC is a file of ibnetdiscover output, or a shape: ft2:36, ft3:24, rails:64,\n"
         "torus:6,6,6, hyperx:12,8, dragonfly:8,4,3 or random:64,8,8. After a shape, +aggregation\n"
         "and +routers put such a node into every switch. NODE is a GUID, a description, or its\n"
         "first word. TIME is such as 250us, 1.5ms or 2s.\n\n"
         "Examples:\n"
         "  fmsim serve ft2:8 --dir /tmp/sim &\n"
         "  fmsim exec --dir /tmp/sim -- fm --state-dir /tmp/sim --run-dir /tmp/sim &\n"
         "  fmsim ctl --dir /tmp/sim unlink leaf001:5\n"
         "  fmsim check --dir /tmp/sim --wait 60s\n\n"
         "Commands:");
    command_print_help(stdout);
    puts("\nSettings:");
    settings_print_help(stdout);
}

static struct fabric *load(struct arguments *arguments)
{
    const char *name = arguments->words[0];

    if (strchr(name, ':') && !strchr(name, '/') && access(name, F_OK) != 0)
        return sim_generate(name, arguments->options.seed, arguments->cut, &arguments->error);
    if (arguments->cut == 0)
        return fabric_dump_load(name, &arguments->error);
    cs_fail(&arguments->error, "--cut is for shapes; to pull a cable, use `fmsim ctl unlink`");
    return NULL;
}

static int run_serve(struct arguments *arguments)
{
    struct fabric *fabric = load(arguments);

    if (!fabric)
        return complain(&arguments->error);

    struct sim *sim = sim_create(fabric, &arguments->options);
    fabric_release(fabric);
    if (arguments->start_hosts)
        sim_start_hosts(sim);

    bool served = server_run(sim, arguments->directory, &arguments->error);
    sim_destroy(sim);
    return served ? EXIT_SUCCESS : complain(&arguments->error);
}

static int run_gen(struct arguments *arguments)
{
    struct fabric *fabric = load(arguments);

    if (!fabric)
        return complain(&arguments->error);
    fabric_dump_write(fabric, stdout);
    fabric_release(fabric);
    return EXIT_SUCCESS;
}

static int run_exec(struct arguments *arguments)
{
    return remote_exec(arguments->directory, arguments->host, arguments->words);
}

static int run_ctl(struct arguments *arguments)
{
    return remote_ctl(arguments->directory, arguments->words);
}

static int run_check(struct arguments *arguments)
{
    return remote_check(arguments->directory, arguments->pairs, arguments->judge_flags,
                        arguments->patience);
}

static const struct subcommand {
    const char *name;
    const char *options; /* the letters that fixed_options gives them */
    const char *wants;
    int least_words, most_words;
    int (*run)(struct arguments *arguments);
} subcommands[] = {
    {"serve", "dscCHOh", "one FABRIC", 1, 1, run_serve},
    {"exec", "dnh", "a COMMAND", 1, INT32_MAX, run_exec},
    {"ctl", "dh", "a COMMAND", 1, INT32_MAX, run_ctl},
    {"check", "dpLwh", "only options", 0, 0, run_check},
    {"gen", "sch", "one FABRIC", 1, 1, run_gen},
};

static bool take_option(struct arguments *arguments, int option)
{
    struct cs_error *error = &arguments->error;

    switch (option) {
    case 'd':
        arguments->directory = optarg;
        return true;
    case 'n':
        arguments->host = optarg;
        return true;
    case 's':
        return parse_count(optarg, UINT64_MAX, &arguments->options.seed, error);
    case 'c':
        return parse_percent(optarg, &arguments->cut, error);
    case 'C':
        arguments->options.junk = false;
        return true;
    case 'H':
        arguments->start_hosts = true;
        return true;
    case 'O':
        arguments->options.omni_path = true;
        return true;
    case 'p':
        arguments->pairs = UINT64_MAX;
        return strcmp(optarg, "all") == 0 ||
               parse_count(optarg, UINT32_MAX, &arguments->pairs, error);
    case 'L':
        arguments->judge_flags |= SIM_JUDGE_SWITCH_LIDS;
        return true;
    case 'w':
        return parse_duration(optarg, &arguments->patience, error);
    case 'h':
        print_help();
        exit(EXIT_SUCCESS);
    default:
        return setting_apply(&arguments->options, option - FIRST_SETTING, optarg, error);
    }
}

static void list_options(const struct subcommand *subcommand, struct option *options)
{
    for (size_t i = 0; i < CS_COUNT(fixed_options); i++) {
        if (strchr(subcommand->options, fixed_options[i].val))
            *options++ = fixed_options[i];
    }
    for (int i = 0; subcommand->run == run_serve && setting_name(i); i++)
        *options++ = (struct option){setting_name(i), required_argument, NULL, FIRST_SETTING + i};
}

static bool parse(const struct subcommand *subcommand, int argc, char **argv,
                  struct arguments *arguments)
{
    struct option options[MOST_OPTIONS] = {0};
    /* What follows the command that `exec` runs is that command's. */
    const char *letters = subcommand->run == run_exec ? "+:h" : ":h";
    struct cs_error *error = &arguments->error;

    list_options(subcommand, options);
    for (int option; (option = getopt_long(argc, argv, letters, options, NULL)) != -1;) {
        if (option == ':')
            return cs_fail(error, "%s needs a value", argv[optind - 1]);
        if (option == '?' && optopt && optopt < FIRST_SETTING && argv[optind - 1][1] != '-')
            return cs_fail(error, "%s has no option -%c", subcommand->name, optopt);
        if (option == '?')
            return cs_fail(error, "%s has no option %s; see fmsim --help", subcommand->name,
                           argv[optind - 1]);
        if (!take_option(arguments, option))
            return false;
    }
    arguments->words = argv + optind;
    arguments->word_count = argc - optind;
    if (arguments->word_count < subcommand->least_words ||
        arguments->word_count > subcommand->most_words)
        return cs_fail(error, "%s takes %s; see fmsim --help", subcommand->name, subcommand->wants);
    if (strchr(subcommand->options, 'd') && !arguments->directory)
        return cs_fail(error, "%s needs --dir DIR", subcommand->name);
    return true;
}

static int run(int argc, char **argv)
{
    struct arguments arguments = {.options = sim_defaults(), .pairs = DEFAULT_PAIRS};
    const char *name = argc > 1 ? argv[1] : "";

    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_help();
        return EXIT_SUCCESS;
    }
    if (strcmp(name, "--version") == 0) {
        puts("fmsim " FM_VERSION);
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; i < CS_COUNT(subcommands); i++) {
        if (strcmp(name, subcommands[i].name) != 0)
            continue;
        if (!parse(&subcommands[i], argc - 1, argv + 1, &arguments))
            return complain(&arguments.error);
        return subcommands[i].run(&arguments);
    }
    cs_fail(&arguments.error, "begin with serve, exec, ctl, check or gen; see fmsim --help");
    return complain(&arguments.error);
}

int main(int argc, char **argv)
{
    int status = run(argc, argv);
    struct cs_error error;

    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    cs_fail(&error, "cannot write the output: %s", strerror(errno));
    return complain(&error);
}
