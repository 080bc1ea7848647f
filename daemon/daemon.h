/* daemon/daemon.h - the main thread: signals, timers and the control socket, until told to stop. */
#ifndef FM_DAEMON_DAEMON_H
#define FM_DAEMON_DAEMON_H

#include "daemon/state/options.h"

/* Returns the exit status. */
int daemon_run(struct daemon_options *options);

#endif
