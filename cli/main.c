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

    if (!cli_read_options(argc, argv, without, &options)) {
        fputs("Try 'fmctl --help'.\n", stderr);
        return EX_USAGE;
    }
    if (cli_has(&options, CLI_VERSION)) {
        puts("fmctl " FM_VERSION);
        return EXIT_SUCCESS;
    }

    bool wants_help =
        cli_has(&options, CLI_HELP) || (optind < argc && strcmp(argv[optind], "help") == 0);
    if (wants_help || optind == argc) {
        cli_print_help();
        return wants_help ? EXIT_SUCCESS : EX_USAGE;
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
