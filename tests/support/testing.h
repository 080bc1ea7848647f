/* tests/support/testing.h - cmocka, and what every unit test wants beside it. */
#ifndef FM_TESTS_SUPPORT_TESTING_H
#define FM_TESTS_SUPPORT_TESTING_H

/* cmocka.h needs these first. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "cs/alloc.h"
#include "cs/counters.h"

#include <stdlib.h>
#include <string.h>

/* A macro, so that a failure shows the caller's line. */
#define assert_contains(text, part)                                          \
    do {                                                                     \
        if (!strstr(text, part))                                             \
            fail_msg("expected \"%s\" in:\n%s", part, (const char *)(text)); \
    } while (0)

static inline uint64_t counted(struct cs_counters *counters, const char *name)
{
    return *cs_counters_get(counters, "%s", name);
}

struct seeds {
    uint64_t first, last;
};

/* From 1 to 'count', unless FM_TEST_SEEDS gives one seed or FIRST-LAST. */
static inline struct seeds seeds_to_run(uint64_t count)
{
    const char *range = getenv("FM_TEST_SEEDS");
    struct seeds seeds = {1, count};
    char *rest;

    if (range) {
        seeds.first = strtoull(range, &rest, 10);
        seeds.last = *rest ? strtoull(rest + 1, NULL, 10) : seeds.first;
    }
    return seeds;
}

#endif
