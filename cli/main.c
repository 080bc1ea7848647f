#include "cli/commands.h"
#include "cs/alloc.h"

#include <getopt.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sysexits.h>

static int run(int argc, char **argv, const char **without)
{
    struct cli_options options;
    struct cs_error error;

    if (!cli_read_options(argc, argv, without, &options, &error)) {
        cli_fail(&options, error.message, EX_USAGE);
        cli_help_with_options(argv + 1);
        return EX_USAGE;
    }
    if (cli_has(&options, CLI_VERSION)) {
        puts("fmctl " FM_VERSION);
        return EXIT_SUCCESS;
    }
    if (optind < argc && strcmp(argv[optind], "help") == 0)
        return cli_help(argv + optind + 1);
    if (cli_has(&options, CLI_HELP))
        return cli_help(argv + optind);
    if (optind == argc) {
        cli_help(argv + optind);
        return EX_USAGE;
    }
    return cli_run(&options, argv + optind, (size_t)(argc - optind));
}

int main(int argc, char **argv)
{
    /* Names are UTF-8, whatever the user's locale; this only serves to align them. */
    setlocale(LC_CTYPE, "C.UTF-8");

    const char **without = cs_alloc((size_t)argc, sizeof(*without));
    int status = run(argc, argv, without);
    free(without);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    perror("fmctl: cannot write the output");
    return EX_IOERR;
}
