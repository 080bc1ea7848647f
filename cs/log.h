/* cs/log.h - log lines, always one line of printable text each. */
#ifndef FM_CS_LOG_H
#define FM_CS_LOG_H

#include "cs/clock.h"

enum cs_log_level {
    CS_LOG_ERROR,
    CS_LOG_WARNING,
    CS_LOG_INFO,
    CS_LOG_DEBUG,
};

struct cs_log {
    _Atomic enum cs_log_level level; /* a reload changes it */
    /* Called from any thread. */
    void (*write)(void *sink, enum cs_log_level level, const char *line);
    void *sink;
    /* May be NULL. Gets every line but those for debugging, whatever 'level' is. The line is NULL
     * for each that a flood has left out. */
    void (*record)(void *recorder, enum cs_log_level level, const char *line);
    void *recorder;
};

enum {
    CS_LOG_BURST = 20,
    CS_RECORD_BURST = 4096,
    CS_RECORD_RATE = 4,
};

/* Lets a burst of CS_LOG_BURST lines through, then one a second. The recorder gets a
 * burst of CS_RECORD_BURST, then CS_RECORD_RATE a second. Starts zeroed; one owner. */
struct cs_log_limit {
    cs_time paid_until, recorded_until;
    unsigned suppressed;
};

void cs_log(const struct cs_log *log, enum cs_log_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* For lines that the fabric can cause at will. The next line through counts those left out. */
void cs_log_limited(const struct cs_log *log, struct cs_log_limit *limit, cs_time now,
                    enum cs_log_level level, const char *format, ...)
    __attribute__((format(printf, 5, 6)));

#endif
