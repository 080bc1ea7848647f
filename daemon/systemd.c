#include "daemon/daemon.h"

#include "daemon/control/answers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-journal.h>
#include <time.h>
#include <unistd.h>

#define SD_JOURNAL_SUPPRESS_LOCATION

static const struct {
    int priority;
    const char *label;
} levels[] = {
    [CS_LOG_ERROR] = {LOG_ERR, "error: "},
    [CS_LOG_WARNING] = {LOG_WARNING, "warning: "},
    [CS_LOG_INFO] = {LOG_INFO, ""},
    [CS_LOG_DEBUG] = {LOG_DEBUG, "debug: "},
};

static void write_to_journal(void *sink, enum cs_log_level level, const char *line)
{
    (void)sink;
    sd_journal_print(levels[level].priority, "%s", line);
}

static void write_to_stderr(void *sink, enum cs_log_level level, const char *line)
{
    struct timespec now;
    struct tm local;
    char stamp[32];

    (void)sink;
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(stamp, sizeof(stamp), "%F %T", localtime_r(&now.tv_sec, &local));
    fprintf(stderr, "%s.%03ld %s%s\n", stamp, now.tv_nsec / 1000000, levels[level].label, line);
}

/* The variable is inherited, so it counts only if it names our own stderr. */
static bool stderr_is_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    char own[64];

    if (!stream || fstat(STDERR_FILENO, &status) < 0)
        return false;
    snprintf(own, sizeof(own), "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return strcmp(stream, own) == 0;
}

struct cs_log daemon_open_log(enum cs_log_level level)
{
    tzset();
    return (struct cs_log){
        .level = level,
        .write = stderr_is_journal() ? write_to_journal : write_to_stderr,
    };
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
