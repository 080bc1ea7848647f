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

__attribute__((format(printf, 4, 0))) static void emit(const struct cs_log *log,
                                                       enum cs_log_level level, unsigned suppressed,
                                                       const char *format, va_list args)
{
    char raw[LINE_SIZE];
    char line[LINE_SIZE];

    vsnprintf(raw, sizeof(raw), format, args);
    if (suppressed) {
        size_t used = strlen(raw);

        snprintf(raw + used, sizeof(raw) - used, " (%u earlier line%s left out)", suppressed,
                 cs_plural(suppressed));
    }
    cs_text_clean(line, sizeof(line), raw, sizeof(raw));
    if (level <= log->level)
        log->write(log->sink, level, line);
    if (is_recorded(log, level))
        log->record(log->recorder, level, line);
}

void cs_log(const struct cs_log *log, enum cs_log_level level, const char *format, ...)
{
    va_list args;

    if (level > log->level && !is_recorded(log, level))
        return;
    va_start(args, format);
    emit(log, level, 0, format, args);
    va_end(args);
}

void cs_log_limited(const struct cs_log *log, struct cs_log_limit *limit, cs_time now,
                    enum cs_log_level level, const char *format, ...)
{
    va_list args;

    if (level > log->level && !is_recorded(log, level))
        return;
    if (limit->paid_until >= now + CS_LOG_BURST * CS_SECOND) {
        limit->suppressed++;
        return;
    }
    limit->paid_until = CS_MAX(limit->paid_until, now) + CS_SECOND;
    va_start(args, format);
    emit(log, level, limit->suppressed, format, args);
    va_end(args);
    limit->suppressed = 0;
}
