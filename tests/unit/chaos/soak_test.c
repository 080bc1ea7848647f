/* Seeded scenarios in virtual time, each a test of its own, so that even a crash names its seed.
 * FM_TEST_SEEDS=FIRST-LAST runs other seeds, and FM_TEST_LOG=1 tells what happens in them. */
#include "tests/support/chaos.h"

#include <malloc.h>
#include <stdio.h>

enum {
    SEEDS = 40,
    MISHAPS = 10,
    ROUNDS = 12,
    WARM_UP = 30,
    LASTING_EVERY = 101,
    FIRST_LASTING = 20,
    NAME_SIZE = 48,
    /* For the allocator's caches, and for arrays that have grown once. */
    SLACK_BYTES = 96 << 10,
};

struct totals {
    size_t scenarios;
    size_t claims;
    size_t warm_heap;
};

struct scenario {
    char name[NAME_SIZE];
    uint64_t seed;
    struct chaos *chaos;
    struct totals *totals;
};

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the sanitizers bring their own allocator. */
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

static size_t heap_in_use(void)
{
    if (__sanitizer_get_current_allocated_bytes)
        return __sanitizer_get_current_allocated_bytes();
    return mallinfo2().uordblks + mallinfo2().hblkhd;
}

static int set_up(void **state)
{
    struct scenario *scenario = *state;

    scenario->chaos = chaos_create(scenario->seed);
    return 0;
}

/* Libraries set themselves up during the first scenarios. */
static int tear_down(void **state)
{
    const struct scenario *scenario = *state;
    struct totals *totals = scenario->totals;

    chaos_destroy(scenario->chaos);

    size_t warm = totals->warm_heap;
    size_t heap = heap_in_use();
    if (totals->scenarios++ < WARM_UP || heap > warm + SLACK_BYTES)
        totals->warm_heap = heap;
    if (totals->scenarios > WARM_UP && heap > warm + SLACK_BYTES)
        fail_msg("the heap grew from %zu to %zu bytes", warm, heap);
    return 0;
}

static void ends_sound_with_one_master_and_nothing_lost(void **state)
{
    const struct scenario *scenario = *state;
    struct chaos *chaos = scenario->chaos;

    for (unsigned i = 0; i < MISHAPS; i++)
        chaos_strike_and_assert(chaos);
    scenario->totals->claims += chaos_recover_and_assert(chaos);
}

static size_t heap_after_rounds(struct chaos *chaos)
{
    for (unsigned round = 0; round < ROUNDS; round++) {
        for (unsigned i = 0; i < MISHAPS; i++)
            chaos_strike_and_assert(chaos);
        chaos_recover_and_assert(chaos);
    }
    for (size_t i = 0; i < chaos->seat_count; i++) {
        free(chaos->seats[i].manager->logged);
        chaos->seats[i].manager->logged = cs_strdup("");
    }
    return heap_in_use();
}

static void managers_that_keep_running_do_not_grow(void **state)
{
    const struct scenario *scenario = *state;
    struct chaos *chaos = scenario->chaos;

    chaos->spares_managers = true;

    size_t first = heap_after_rounds(chaos);
    size_t second = heap_after_rounds(chaos);
    size_t third = heap_after_rounds(chaos);
    /* Tables for lanes, keys and holds are made when first needed. That is one step; a leak goes
     * on. */
    if (second > first + SLACK_BYTES && third > second + SLACK_BYTES)
        fail_msg("the heap grew from %zu to %zu and %zu bytes", first, second, third);
}

int main(void)
{
    struct seeds seeds = seeds_to_run(SEEDS);
    size_t count = seeds.last - seeds.first + 1;
    struct totals totals = {0};
    struct scenario *scenarios = cs_alloc(count, sizeof(*scenarios));
    struct CMUnitTest *tests = cs_alloc(count, sizeof(*tests));

    for (size_t i = 0; i < count; i++) {
        scenarios[i] = (struct scenario){.seed = seeds.first + i, .totals = &totals};
        snprintf(scenarios[i].name, NAME_SIZE, "FM_TEST_SEEDS=%" PRIu64, scenarios[i].seed);
        tests[i] = (struct CMUnitTest){.name = scenarios[i].name,
                                       .test_func = ends_sound_with_one_master_and_nothing_lost,
                                       .setup_func = set_up,
                                       .teardown_func = tear_down,
                                       .initial_state = &scenarios[i]};
        if (scenarios[i].seed % LASTING_EVERY == FIRST_LASTING)
            tests[i].test_func = managers_that_keep_running_do_not_grow;
    }

    int failed = _cmocka_run_group_tests("soak", tests, count, NULL, NULL);
    printf("%zu scenarios, %zu registrations checked\n", totals.scenarios, totals.claims);
    free(tests);
    free(scenarios);
    return failed != 0;
}
