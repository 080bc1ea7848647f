/* daemon/daemon.h - puts the parts together, gives each machine a thread, and runs until told. */
#ifndef FM_DAEMON_DAEMON_H
#define FM_DAEMON_DAEMON_H

#include "daemon/options.h"

/* Returns the exit status. */
int daemon_run(const struct daemon_options *options);

#endif
