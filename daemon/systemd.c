#include "daemon/systemd.h"

#include <stdio.h>
#include <string.h>
#include <systemd/sd-daemon.h>

struct daemon_notifier daemon_notifier_create(void)
{
    uint64_t period;

    return (struct daemon_notifier){.watchdog = sd_watchdog_enabled(0, &period) > 0 ? period : 0};
}

void daemon_notify_ready(void)
{
    sd_notify(0, "READY=1");
}

void daemon_notify_stopping(void)
{
    sd_notify(0, "STOPPING=1\nSTATUS=stopping");
}

static void summarise(json_t *status, char *line, size_t size)
{
    const char *state = "";
    const char *health = "";
    const char *problem = NULL;
    int switches = 0;
    int hosts = 0;

    json_unpack(status, "{ss ss si si}", "state", &state, "health", &health, "switches", &switches,
                "hosts", &hosts);
    json_unpack(status, "{s[{ss}]}", "problems", "text", &problem);
    snprintf(line, size, "%s, %s; switches %d, hosts %d%s%s", state, health, switches, hosts,
             problem ? "; " : "", problem ? problem : "");
}

void daemon_notify_status(struct daemon_notifier *notifier, const struct daemon_state *state)
{
    struct sm_report report;
    char line[sizeof(notifier->line)];

    sm_read_report(state->sm, &report);

    json_t *status =
        daemon_answer_status(&(struct daemon_request){.state = state, .report = &report});
    summarise(status, line, sizeof(line));
    json_decref(status);
    fabric_release(report.fabric);
    if (strcmp(line, notifier->line) != 0) {
        memcpy(notifier->line, line, sizeof(line));
        sd_notifyf(0, "STATUS=%s", line);
    }
}

void daemon_notify_alive(struct daemon_notifier *notifier, struct cs_driver *const *drivers,
                         size_t count, const struct sm *sm, const struct cs_log *log)
{
    cs_time patience = notifier->watchdog / 2;
    cs_time now = cs_now();
    const char *stuck = sm_stalled_for(sm, now) > patience ? "sweep" : NULL;

    if (!notifier->watchdog)
        return;
    for (size_t i = 0; i < count; i++) {
        if (cs_driver_busy_for(drivers[i], now) > patience)
            stuck = cs_driver_name(drivers[i]);
    }
    if (!stuck)
        sd_notify(0, "WATCHDOG=1");
    else if (!notifier->stuck)
        cs_log(log, CS_LOG_ERROR,
               "the %s thread is stuck; unless it goes on, systemd will restart fm", stuck);
    notifier->stuck = stuck != NULL;
}
