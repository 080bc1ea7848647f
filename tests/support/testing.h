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

#endif
