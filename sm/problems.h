/* sm/problems.h - what a sweep found that a person should know, in words. */
#ifndef FM_SM_PROBLEMS_H
#define FM_SM_PROBLEMS_H

#include "cs/log.h"

#include <stdbool.h>

enum sm_gravity {
    SM_NOTICE, /* the fabric works */
    SM_FAULT,  /* part of it does not, or may not; sweeps go on trying */
};

enum {
    SM_MOST_PROBLEMS = 32,
    SM_PROBLEM_SIZE = 400,
};

struct sm_problem {
    enum sm_gravity gravity;
    bool shown_by_model; /* the snapshot says the same, by a concern or a silent node */
    bool inherited;      /* see sm/discover/inherited.h; these come first */
    const char *advice;  /* a constant; NULL unless only a person can end it */
    char text[SM_PROBLEM_SIZE];
};

/* Starts zeroed. Beyond the limit, problems are only counted. */
struct sm_problems {
    unsigned listed;
    unsigned unlisted;
    unsigned faults;
    unsigned inherited;
    struct sm_problem items[SM_MOST_PROBLEMS];
};

void sm_problems_add(struct sm_problems *problems, enum sm_gravity gravity, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The same for a fault that only a person can end. */
void sm_problems_add_advised(struct sm_problems *problems, const char *advice, const char *format,
                             ...) __attribute__((format(printf, 3, 4)));
/* The same for one that is 'inherited'. */
void sm_problems_add_inherited(struct sm_problems *problems, enum sm_gravity gravity,
                               const char *advice, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
/* The same for one that is 'shown_by_model'. */
void sm_problems_add_shown(struct sm_problems *problems, enum sm_gravity gravity, const char *text);

/* Logs those that are not in 'earlier', so that a lasting problem is said once. */
void sm_problems_log_new(const struct sm_problems *problems, const struct sm_problems *earlier,
                         const struct cs_log *log, struct cs_log_limit *limit, cs_time now);

#endif
