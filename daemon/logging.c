#include "daemon/logging.h"

#define SD_JOURNAL_SUPPRESS_LOCATION

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <systemd/sd-journal.h>
#include <time.h>
#include <unistd.h>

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
