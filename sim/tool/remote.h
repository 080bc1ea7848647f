/* sim/tool/remote.h - the fmsim commands that talk to a running server. Each returns the exit
 * status. */
#ifndef FM_SIM_TOOL_REMOTE_H
#define FM_SIM_TOOL_REMOTE_H

#include "cs/clock.h"
#include "cs/error.h"

enum {
    EXIT_UNSOUND = 1,
    EXIT_TROUBLE = 2,
    EXIT_CANNOT_RUN = 127,
};

/* Prints the error, and returns EXIT_TROUBLE. */
int complain(const struct cs_error *error);

/* 'words' and 'command' end in NULL. 'host' may be NULL. */
int remote_ctl(const char *directory, char *const *words);
int remote_exec(const char *directory, const char *host, char *const *command);
/* Asks again until the fabric is sound or 'patience' has run out, and prints the last verdict. */
int remote_check(const char *directory, uint64_t pairs, unsigned flags, cs_time patience);

#endif
