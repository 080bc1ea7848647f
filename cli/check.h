/* cli/check.h - `fmctl check`: reads a config file as the daemon would, without one. */
#ifndef FM_CLI_CHECK_H
#define FM_CLI_CHECK_H

#include <jansson.h>

/* NULL stands for the default file. */
json_t *cli_check(const char *path);

#endif
