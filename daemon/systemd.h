/* daemon/systemd.h - what systemd is told: the log, readiness, a status line and the watchdog's
 * pings. Outside systemd the log goes to stderr, and the rest does nothing. */
#ifndef FM_DAEMON_SYSTEMD_H
#define FM_DAEMON_SYSTEMD_H

#include "cs/thread.h"
#include "daemon/state/state.h"

struct cs_log daemon_open_log(enum cs_log_level level);

struct daemon_notifier {
    cs_time watchdog; /* systemd's period; 0 if it has no watchdog */
    bool stuck;
    char line[FABRIC_FINDING_SIZE + 128];
};

struct daemon_notifier daemon_notifier_create(void);

void daemon_notify_ready(void);
void daemon_notify_stopping(void);
/* Sends the status line if it has changed. */
void daemon_notify_status(struct daemon_notifier *notifier, const struct daemon_state *state);
/* Pings, unless a thread or the sweep has made no progress for half of the watchdog's period. */
void daemon_notify_alive(struct daemon_notifier *notifier, struct cs_driver *const *drivers,
                         size_t count, const struct sm *sm, const struct cs_log *log);

#endif
