/* daemon/options.h - fm's command line, and the settings that result from it. */
#ifndef FM_DAEMON_OPTIONS_H
#define FM_DAEMON_OPTIONS_H

#include "config/config.h"

enum {
    DAEMON_OVERRIDES = 3
};

struct daemon_options {
    struct config config; /* in force; a reload replaces it */
    const char *overrides[DAEMON_OVERRIDES];
    const char *config_file; /* NULL if the defaults are in force */
    const char *run_dir;
    const char *state_dir;
    bool observe;
};

/* False if fm should exit now with 'status'; the reason has then been printed. */
bool daemon_read_options(int argc, char **argv, struct daemon_options *options, int *status);

/* NULL if there is none to read. Once there has been one, it is that one. */
const char *daemon_choose_config_file(const struct daemon_options *options);
/* 'config' starts as the defaults, and the caller releases it whatever the outcome. 'file' may be
 * NULL. Both apply the command line's overrides. */
bool daemon_read_config(const struct daemon_options *options, const char *file,
                        struct config *config, struct config_errors *errors);
bool daemon_override_config(const struct daemon_options *options, struct config *config,
                            struct config_errors *errors);

#endif
