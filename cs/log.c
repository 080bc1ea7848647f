#include "cs/log.h"

#include "cs/alloc.h"
#include "cs/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    LINE_SIZE = 1024
};

static bool is_recorded(const struct cs_log *log, enum cs_log_level level)
{
    return log->record && level != CS_LOG_DEBUG;
}

struct destinations {
    bool is_written, is_recorded;
    unsigned suppressed;
};

__attribute__((format(printf, 4, 0))) static void emit(const struct cs_log *log,
                                                       enum cs_log_level level,
                                                       struct destinations to, const char *format,
                                                       va_list args)
{
    char raw[LINE_SIZE];
    char line[LINE_SIZE];

    if (!to.is_written && !to.is_recorded)
        return;
    vsnprintf(raw, sizeof(raw), format, args);
    cs_text_clean(line, sizeof(line), raw, sizeof(raw));
    if (to.is_recorded)
        log->record(log->recorder, level, line);
    if (to.suppressed) {
        size_t used = strlen(line);

        snprintf(line + used, sizeof(line) - used, " (%u earlier line%s left out)", to.suppressed,
                 cs_plural(to.suppressed));
    }
    if (to.is_written)
        log->write(log->sink, level, line);
}

void cs_log(const struct cs_log *log, enum cs_log_level level, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    emit(log, level, (struct destinations){level <= log->level, is_recorded(log, level), 0}, format,
         args);
    va_end(args);
}

static bool take_token(cs_time *paid_until, cs_time cost, unsigned burst, cs_time now)
{
    if (*paid_until >= now + burst * cost)
        return false;
    *paid_until = CS_MAX(*paid_until, now) + cost;
    return true;
}

void cs_log_limited(const struct cs_log *log, struct cs_log_limit *limit, cs_time now,
                    enum cs_log_level level, const char *format, ...)
{
    struct destinations to = {.suppressed = limit->suppressed};
    va_list args;

    if (level <= log->level) {
        to.is_written = take_token(&limit->paid_until, CS_SECOND, CS_LOG_BURST, now);
        limit->suppressed = to.is_written ? 0 : limit->suppressed + 1;
    }
    if (is_recorded(log, level)) {
        to.is_recorded =
            take_token(&limit->recorded_until, CS_SECOND / CS_RECORD_RATE, CS_RECORD_BURST, now);
        if (!to.is_recorded)
            log->record(log->recorder, level, NULL);
    }
    va_start(args, format);
    emit(log, level, to, format, args);
    va_end(args);
}
