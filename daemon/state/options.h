/* daemon/state/options.h - fm's command line, and the settings that result from it. */
#ifndef FM_DAEMON_STATE_OPTIONS_H
#define FM_DAEMON_STATE_OPTIONS_H

#include "config/config.h"

#include <limits.h>

enum {
    DAEMON_OVERRIDES = 3
};

struct daemon_options {
    struct config config; /* in force; a reload replaces it */
    const char *overrides[DAEMON_OVERRIDES];
    const char *config_file; /* NULL if the defaults are in force */
    char own_file[PATH_MAX]; /* of fm@PORT, there or not; empty for others, and with --config */
    const char *run_dir;
    const char *state_dir;
    bool observe;
};

/* False if fm should exit now with 'status'; the reason has then been printed. */
bool daemon_read_options(int argc, char **argv, struct daemon_options *options, int *status);

/* What a start without --config would read, if it exists: for the run directory fm-PORT, the file
 * fm-PORT.xml, which is then put in 'room'; failing that, the common file. */
const char *daemon_default_config_file(const char *run_dir, char room[PATH_MAX]);
/* NULL if there is none to read. Once there has been one, only fm@PORT's own takes its place. */
const char *daemon_choose_config_file(const struct daemon_options *options);
/* 'config' starts as the defaults, and the caller releases it whatever the outcome. 'file' may be
 * NULL. Both apply the command line's overrides. */
bool daemon_read_config(const struct daemon_options *options, const char *file,
                        struct config *config, struct config_errors *errors);
bool daemon_override_config(const struct daemon_options *options, struct config *config,
                            struct config_errors *errors);

#endif
