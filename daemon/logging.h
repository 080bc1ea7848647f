/* daemon/logging.h - sends the log to the journal under systemd, and to stderr otherwise. */
#ifndef FM_DAEMON_LOGGING_H
#define FM_DAEMON_LOGGING_H

#include "cs/log.h"

struct cs_log daemon_open_log(enum cs_log_level level);

#endif
