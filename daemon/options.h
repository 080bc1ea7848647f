/* daemon/options.h - fm's command line, and the settings that result from it. */
#ifndef FM_DAEMON_OPTIONS_H
#define FM_DAEMON_OPTIONS_H

#include "config/config.h"

struct daemon_options {
    struct config config;
    const char *config_file; /* NULL if the defaults are in force */
    const char *run_dir;
    const char *state_dir;
    bool observe;
};

/* False if fm should exit now with 'status'; the reason has then been printed. */
bool daemon_read_options(int argc, char **argv, struct daemon_options *options, int *status);

#endif
