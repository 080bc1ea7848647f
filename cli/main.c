#include "cli/commands.h"
#include "cs/alloc.h"
#include "daemon/socket.h"

#include <getopt.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sysexits.h>

static int run(int argc, char **argv, const char **without)
{
    static const struct option known[] = {
        {"run-dir", required_argument, NULL, 'r'}, {"json", no_argument, NULL, 'j'},
        {"without", required_argument, NULL, 'w'}, {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},       {0},
    };
    struct cli_options options = {.run_dir = DAEMON_DEFAULT_RUN_DIR, .without = without};
    int option;

    while ((option = getopt_long(argc, argv, "h", known, NULL)) != -1) {
        switch (option) {
        case 'r':
            options.run_dir = optarg;
            break;
        case 'j':
            options.json = true;
            break;
        case 'w':
            without[options.without_count++] = optarg;
            break;
        case 'h':
            cli_print_help();
            return EXIT_SUCCESS;
        case 'v':
            puts("fmctl " FM_VERSION);
            return EXIT_SUCCESS;
        default:
            fputs("Try 'fmctl --help'.\n", stderr);
            return EX_USAGE;
        }
    }
    if (optind == argc || strcmp(argv[optind], "help") == 0) {
        cli_print_help();
        return optind == argc ? EX_USAGE : EXIT_SUCCESS;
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
