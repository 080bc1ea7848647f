#include "sm/problems.h"

#include "cs/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static bool is_listed(const struct sm_problems *problems, const char *text)
{
    for (unsigned i = 0; i < problems->listed; i++) {
        if (strcmp(problems->items[i].text, text) == 0)
            return true;
    }
    return false;
}

static void add(struct sm_problems *problems, struct sm_problem *problem, const char *raw)
{
    cs_text_clean(problem->text, sizeof(problem->text), raw, strlen(raw));
    if (is_listed(problems, problem->text))
        return;
    problems->faults += problem->gravity == SM_FAULT;

    unsigned place = problem->inherited ? problems->inherited++ : problems->listed;
    if (problems->listed < SM_MOST_PROBLEMS)
        problems->listed++;
    else
        problems->unlisted++;
    if (place >= problems->listed)
        return;
    memmove(problems->items + place + 1, problems->items + place,
            (problems->listed - place - 1) * sizeof(*problem));
    problems->items[place] = *problem;
}

__attribute__((format(printf, 3, 0))) static void add_formatted(struct sm_problems *problems,
                                                                struct sm_problem problem,
                                                                const char *format, va_list args)
{
    char raw[SM_PROBLEM_SIZE];

    vsnprintf(raw, sizeof(raw), format, args);
    add(problems, &problem, raw);
}

void sm_problems_add(struct sm_problems *problems, enum sm_gravity gravity, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    add_formatted(problems, (struct sm_problem){.gravity = gravity}, format, args);
    va_end(args);
}

void sm_problems_add_advised(struct sm_problems *problems, const char *advice, const char *format,
                             ...)
{
    va_list args;

    va_start(args, format);
    add_formatted(problems, (struct sm_problem){.gravity = SM_FAULT, .advice = advice}, format,
                  args);
    va_end(args);
}

void sm_problems_add_inherited(struct sm_problems *problems, enum sm_gravity gravity,
                               const char *advice, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    add_formatted(problems,
                  (struct sm_problem){.gravity = gravity, .inherited = true, .advice = advice},
                  format, args);
    va_end(args);
}

void sm_problems_add_shown(struct sm_problems *problems, enum sm_gravity gravity, const char *text)
{
    add(problems, &(struct sm_problem){.gravity = gravity, .shown_by_model = true}, text);
}

void sm_problems_log_new(const struct sm_problems *problems, const struct sm_problems *earlier,
                         const struct cs_log *log, struct cs_log_limit *limit, cs_time now)
{
    for (unsigned i = 0; i < problems->listed; i++) {
        const struct sm_problem *problem = &problems->items[i];
        enum cs_log_level level =
            problem->gravity == SM_FAULT || problem->inherited ? CS_LOG_WARNING : CS_LOG_INFO;

        if (!is_listed(earlier, problem->text))
            cs_log_limited(log, limit, now, level, "%s", problem->text);
    }
}
